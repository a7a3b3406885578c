"""Writing a new dataset. All the work is done inside its folder, and no file of it shows until all are whole."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path, PurePosixPath
from typing import Any

from seamask.coco import write_coco
from seamask.terminal import progress
from seamask_training.data.aside import UNFINISHED, writing_aside
from seamask_training.data.dataset import Outline, Photo, Splits
from seamask_training.errors import DatasetError


@dataclass(frozen=True)
class Draft:
    folder: Path  # what is in here becomes the dataset
    scratch: Path

    def write(self, splits: Splits) -> None:
        """A class has the same id in every split."""
        classes = list(dict.fromkeys(name for split in splits.values() for name in split.classes))
        ids = {name: id_ for id_, name in enumerate(classes, start=1)}
        for name, split in splits.items():
            if not split.photos:
                continue
            images, rows = [], []
            for id_, (photo, file) in enumerate(zip(split.photos, self.copy(name, split.photos), strict=True), start=1):
                assert photo.labelled_size
                height, width = photo.labelled_size
                images.append({"id": id_, "file_name": str(file), "height": height, "width": width})
                rows += [
                    {"image_id": id_, "category_id": ids[each.class_name], **_row(each)} for each in photo.outlines
                ]
            write_coco(self.folder / f"{name}.json", split.description, images, rows, classes)

    def copy(self, split: str, photos: Sequence[Photo]) -> list[PurePosixPath]:
        """The photos' names in the split's folder. They differ by more than case or suffix, as labelling tools need."""
        taken: dict[str, Iterator[int]] = {}
        names = []
        for photo in progress(photos, f"Copying {split}", len(photos)):
            text = photo.name.encode(errors="replace").decode()  # JSON cannot hold a name that is not UTF-8
            parts = [part for part in text.replace("\\", "/").split("/") if part.strip(".")]
            name = wanted = PurePosixPath(*parts or [photo.path.name])
            while (key := str(name.with_suffix("")).casefold()) in taken:
                name = wanted.with_stem(f"{wanted.stem}~{next(taken[key])}")
            taken[key] = count(2)
            (self.folder / split / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(photo.path, self.folder / split / name)
            names.append(name)
        return names


def _row(outline: Outline) -> dict[str, Any]:
    row: dict[str, Any] = {"segmentation": outline.mask, "iscrowd": int(outline.crowd)}
    if outline.box_only and outline.bbox:
        row |= {"segmentation": [], "bbox": outline.bbox, "area": outline.area or outline.bbox[2] * outline.bbox[3]}
    return row | {mark: True for mark in ("box_only", "model_labelled") if getattr(outline, mark)}


@contextmanager
def new_dataset(target: Path, *sources: Path, resumable: bool = False) -> Iterator[Draft]:
    """If `resumable`, the scratch folder outlives a failure, for the next try."""
    for source in sources:
        if target.resolve().is_relative_to(source.resolve()):
            raise DatasetError(f"{target} would change {source}, which it is made from; choose another --out")
    taken = DatasetError(f"{target} exists and is not empty; choose another --out")
    if target.exists() and not target.is_dir():
        raise taken
    with writing_aside(target, resumable) as aside:
        if any(path.name != UNFINISHED for path in target.iterdir()):
            raise taken
        yield Draft(aside.new, aside.scratch)
        entries = sorted(aside.new.iterdir(), key=lambda path: (path.is_file(), path.name == "train.json"))
        aside.move_in([entry.name for entry in entries])
