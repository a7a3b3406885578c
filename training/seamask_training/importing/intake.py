"""What the readers have found so far, and what they had to leave out."""

import os
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal
from unicodedata import normalize

import numpy as np
from PIL import ExifTags, Image, ImageOps
from pycocotools import mask as coco_mask

from seamask import images, rle
from seamask.images import Size
from seamask_serving import frames
from seamask_training.data.coco import reason
from seamask_training.data.dataset import Outline, Photo, Split, Splits
from seamask_training.errors import DatasetError
from seamask_training.importing.source import Source

Unit = Literal["file", "photo", "object"]


@dataclass
class Sheet:
    """A photo, with the frame that its labels were drawn in."""

    path: Path
    split: str
    label_file: Path
    size: Size  # as displayed
    drawn_size: Size
    turn: int = 1  # the EXIF orientation, if the labelling tool ignored it
    outlines: list[Outline] = field(default_factory=list)

    def add(self, outline: Outline) -> None:
        if not (name := normalize("NFC", outline.class_name).strip()):
            raise ValueError("its class has no name")
        if (self.drawn_size, self.turn) != (self.size, 1):
            outline = outline._replace(mask=self._as_displayed(outline.mask), area=None, bbox=None)
        if not coco_mask.area(outline.mask):
            raise ValueError("it covers no pixel of the photo")
        self.outlines.append(outline._replace(class_name=name))

    def _as_displayed(self, mask: rle.Rle) -> rle.Rle:
        picture = Image.fromarray(rle.decode([mask])[0])
        picture.getexif()[ExifTags.Base.Orientation] = self.turn
        return rle.encode(np.asarray(ImageOps.exif_transpose(picture).resize(self.size[::-1])))


class Intake:
    def __init__(self, source: Source, scratch: Path) -> None:
        """`scratch` is for photos that exist only inside a label file."""
        self.source, self.scratch = source, scratch
        self.sheets: dict[Path, Sheet] = {}
        self.mentioned: set[Path] = set()
        self.classes: list[str] = []  # in the source's order, where it has one
        self.description = ""
        self.dropped: Counter[Unit] = Counter()
        self.notes: list[str] = []

    def drop(self, unit: Unit, file: Path, why: str, place: str = "") -> None:
        self.dropped[unit] += 1
        self.notes.append(f"{Path(*self.source.parts(file))}{place and ', '}{place}: {unit} dropped: {why}")

    @contextmanager
    def attempt(self, unit: Unit, file: Path, place: str = "") -> Iterator[None]:
        """A ValueError or an unreadable file in here drops that one thing."""
        try:
            yield
        except (ValueError, OverflowError, FileNotFoundError, PermissionError) as error:
            self.drop(unit, file, reason(error), place)

    def open(self, path: Path, split: str | None, label_file: Path, stated_size: Size | None = None) -> Sheet:
        """The sheet to add a photo's objects to. `stated_size` is the one in its label file."""
        self.mentioned.add(path)
        if earlier := self.sheets.get(path):
            if earlier.label_file == label_file:
                raise ValueError("it is listed twice")
            one, other = (Path(*self.source.parts(each)) for each in (earlier.label_file, label_file))
            raise DatasetError(f"both {one} and {other} label {path.name}; import one of them, or move the other away")
        data = images.encode(path)
        size = frames.decode(data, within=(1, 1))[1]
        sheet = Sheet(path, split or "train", label_file, size, stated_size or size)
        if not _same_shape(sheet.drawn_size, size):
            with images.opened(data) as image:
                sheet.turn = images.orientation(image)
            if sheet.turn < 5 or not _same_shape(sheet.drawn_size, (size[1], size[0])):
                raise ValueError(f"{path.name}'s height and width are {size}, but its labels say {stated_size}")
        return self.sheets.setdefault(path, sheet)

    def splits(self) -> Splits:
        by_split: dict[str, list[Sheet]] = {}
        for sheet in self.sheets.values():
            by_split.setdefault(sheet.split, []).append(sheet)
        used = dict.fromkeys(outline.class_name for sheet in self.sheets.values() for outline in sheet.outlines)
        listed = (normalize("NFC", name).strip() for name in self.classes)
        classes = tuple(dict.fromkeys([*(name for name in listed if name in used), *used]))
        return {name: Split(classes, self._photos(sheets), self.description) for name, sheets in by_split.items()}

    def _photos(self, sheets: list[Sheet]) -> list[Photo]:
        """Their names keep the folders that tell them apart, such as a camera's."""
        inside = [sheet.path.parent for sheet in sheets if not sheet.path.is_relative_to(self.scratch)]
        shared = Path(os.path.commonpath(inside or [self.scratch]))
        names = (each.path.relative_to(shared if each.path.is_relative_to(shared) else self.scratch) for each in sheets)
        return [Photo(each.path, each.outlines, each.size, str(name)) for each, name in zip(sheets, names, strict=True)]


def _same_shape(stated: Size, actual: Size) -> bool:
    """Photos are often shrunk after they were labelled."""
    if not images.size_is_allowed(*stated):
        return False
    return abs(stated[0] * actual[1] / (stated[1] * actual[0]) - 1) < 0.01
