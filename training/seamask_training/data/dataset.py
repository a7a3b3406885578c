"""A dataset is a folder with `<split>/` photos and `<split>.json` in COCO form."""

import hashlib
import os
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

from seamask import images
from seamask.errors import BadImageError
from seamask.images import Size
from seamask.rle import Rle
from seamask.terminal import progress
from seamask_serving import frames
from seamask_serving.frames import Frame, Pixels
from seamask_training.data import coco
from seamask_training.errors import DatasetError

VALIDATION_SPLITS = ("val", "valid", "validation")
HELD_OUT_SHARE = 0.1


class Outline(NamedTuple):
    class_name: str
    mask: Rle
    crowd: bool = False
    # As the label file states them, if it does. Scoring uses these, as pycocotools would.
    area: float | None = None
    bbox: list[float] | None = None
    box_only: bool = False  # the mask is just the object's box
    model_labelled: bool = False

    @classmethod
    def of_annotation(cls, row: coco.CocoAnnotation, class_name: str, size: Size) -> "Outline":
        box_only = row.box_only or not row.has_outline
        return cls(class_name, row.mask(size), row.iscrowd, row.area, row.bbox, box_only, row.model_labelled)


@dataclass(frozen=True, eq=False)
class Photo:
    path: Path
    outlines: list[Outline] = field(default_factory=list)
    labelled_size: Size | None = None
    name: str = ""  # its path within its split

    def decode(self, within: Size) -> tuple[Pixels, Size]:
        """As `frames.decode`, with errors that name the file."""
        try:
            pixels, size = frames.decode(images.encode(self.path), within)
        except BadImageError as error:
            raise DatasetError(f"{self.path}: {error}") from error
        self.check_size(size)
        return pixels, size

    def check_size(self, size: Size) -> None:
        if self.labelled_size not in (None, size):
            raise DatasetError(
                f"{self.path}: its height and width as displayed are {size}, but its labels say {self.labelled_size}"
            )

    def frame(self, input_size: Size) -> Frame:
        return frames.letterbox(*self.decode(input_size), input_size)


@dataclass(frozen=True)
class Split:
    classes: tuple[str, ...]
    photos: list[Photo]
    description: str = ""

    @property
    def boxes(self) -> int:
        """How many objects have a box and no mask."""
        return sum(outline.box_only for photo in self.photos for outline in photo.outlines)


Splits = dict[str, Split]


def read_splits(dataset: Path) -> Splits:
    """Every split, with the validation split named `val` however it is spelt."""
    paths = sorted(dataset.glob("[!.]*.json"))
    if not paths:
        raise DatasetError(f"{dataset} is not a dataset: it has no <split>.json. `seamask dataset import` makes one")
    validation = _validation_split(dataset)
    return {"val" if path.stem == validation else path.stem: read_split(dataset, path.stem) for path in paths}


def read_split(dataset: Path, name: str) -> Split:
    if name in VALIDATION_SPLITS and not (dataset / f"{name}.json").is_file():
        name = _validation_split(dataset) or name
    path = dataset / f"{name}.json"
    if not path.exists():
        raise DatasetError(f"there is no {path}; `seamask dataset import` makes a dataset, and `split` its splits")
    labels = coco.read(path)
    names = {category.id: category.name for category in labels.categories}
    photos = {
        image.id: Photo(_locate(dataset / name, image.file_name), [], (image.height, image.width), image.file_name)
        for image in labels.images
    }
    if not photos:
        raise DatasetError(f"{path} lists no photo")
    if missing := [photo.path for photo in photos.values() if not photo.path.is_file()]:
        raise DatasetError(f"{path} lists {len(missing)} photo(s) that do not exist, such as {missing[0]}")
    sizes = {image.id: (image.height, image.width) for image in labels.images}
    for annotation in labels.annotations:
        try:
            if annotation.image_id not in photos:
                raise ValueError(f"no image has the id {annotation.image_id!r}")
            if annotation.category_id not in names:
                raise ValueError(f"no category has the id {annotation.category_id!r}")
            outline = Outline.of_annotation(annotation, names[annotation.category_id], sizes[annotation.image_id])
        except ValueError as error:
            raise DatasetError(f"{path}, annotation {annotation.id!r}: {error}") from error
        photos[annotation.image_id].outlines.append(outline)
    used = {annotation.category_id for annotation in labels.annotations}
    classes = tuple(dict.fromkeys(name for id_, name in names.items() if id_ in used))
    return Split(classes, list(photos.values()), labels.description)


def _locate(folder: Path, file_name: str) -> Path:
    """Windows writes backslashes, and a Mac spells accents in another Unicode form than other systems do."""
    name = file_name.replace("\\", "/")
    spellings = (folder / each for each in (name, normalize("NFC", name), normalize("NFD", name)))
    return next((path for path in spellings if path.is_file()), folder / name)


def read_validation(dataset: Path) -> Split:
    """The photos that training validates on."""
    name = _validation_split(dataset)
    return read_split(dataset, name) if name else _set_aside(read_split(dataset, "train"), dataset)[1]


def _validation_split(dataset: Path) -> str | None:
    return next((name for name in VALIDATION_SPLITS if (dataset / f"{name}.json").is_file()), None)


def read_for_training(dataset: Path) -> tuple[Split, Split]:
    """The training and validation photos. A dataset with no validation split gives up a tenth of its photos."""
    name = _validation_split(dataset)
    splits = {each: read_split(dataset, each) for each in ("train", name) if each}
    for each, split in splits.items():
        if not split.classes:
            raise DatasetError(f"{dataset / each}.json has no labelled object")
        if split.boxes:
            raise DatasetError(
                f"{dataset / each}.json has {split.boxes} object(s) with a box and no outline, and a box is not a "
                f"mask. Outline them first: seamask dataset label {shlex.quote(str(dataset))} --out DIR"
            )
    return (splits["train"], splits[name]) if name else _set_aside(splits["train"], dataset)


def _set_aside(train: Split, dataset: Path) -> tuple[Split, Split]:
    kept, held = hold_out([photo for photo in train.photos if photo.outlines])
    if not held:
        raise DatasetError(f"{dataset} needs two labelled photos or more: one to train on and one to validate on")
    kept_empty, held_empty = hold_out([photo for photo in train.photos if not photo.outlines])
    return replace(train, photos=kept + kept_empty), replace(train, photos=held + held_empty)


def read_unlabelled(folder: Path) -> list[Photo]:
    if not (paths := images.find_images(folder)):
        raise DatasetError(f"there is no photo in {folder}")
    return [Photo(path, name=path.relative_to(folder).as_posix()) for path in paths]


def check_photos(photos: Sequence[Photo]) -> None:
    """Fail now on a photo that would stop a run later."""
    for photo in progress(photos, "Checking photos", len(photos)):
        photo.decode(within=(1, 1))


def hold_out(photos: Sequence[Photo], share: float = HELD_OUT_SHARE) -> tuple[list[Photo], list[Photo]]:
    """The photos kept and the `share` held out, by a hash of each name, so that no seed changes the choice."""
    ranked = sorted(photos, key=lambda photo: hashlib.sha256(os.fsencode(photo.path.name)).digest())
    count = max(1, round(len(photos) * share)) if len(photos) > 1 else 0
    return ranked[count:], ranked[:count]
