"""What the readers have found so far, and what they had to leave out."""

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
from seamask.contract import size_is_allowed
from seamask.errors import BadImageError
from seamask.images import Size
from seamask_serving import frames
from seamask_training.data.coco import reason
from seamask_training.data.dataset import Outline, Photo, Split, Splits
from seamask_training.errors import DatasetError
from seamask_training.importing.source import GENERIC_FOLDERS, Source, folded, shared_depth, split_named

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
    has_objects: bool = False  # in its label file, whether or not they could be read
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
        self.unreadable: set[Path] = set()  # JSON files
        self.classes: list[str] = []  # in the source's order, where it has one
        self.description = ""
        self.dropped: Counter[Unit] = Counter()
        self.notes: list[str] = []

    def drop(self, unit: Unit, file: Path, why: str, place: str = "") -> None:
        self.dropped[unit] += 1
        self.notes.append(f"{self.source.name(file)}{place and ', '}{place}: {unit} dropped: {why}")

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
                raise ValueError(f"another entry labels {self.source.name(path)}")
            one, other = map(self.source.name, (earlier.label_file, label_file))
            raise DatasetError(f"both {one} and {other} label {path.name}; import one of them, or move the other away")
        try:
            size = frames.decode(data := images.encode(path), within=(1, 1))[1]
        except BadImageError as error:
            raise ValueError(f"{path.name} cannot be used: {error}") from error
        sheet = Sheet(path, split or "train", label_file, size, stated_size or size)
        if not _same_shape(sheet.drawn_size, size):
            with images.opened(data) as image:
                sheet.turn = images.orientation(image)
            if sheet.turn < 5 or not _same_shape(sheet.drawn_size, (size[1], size[0])):
                raise ValueError(f"{path.name}'s height and width are {size}, but its labels say {stated_size}")
        return self.sheets.setdefault(path, sheet)

    def drop_emptied(self) -> None:
        """They would teach a model that their objects are background."""
        for sheet in [each for each in self.sheets.values() if each.has_objects and not each.outlines]:
            del self.sheets[sheet.path]
            self.drop("photo", sheet.label_file, "none of its objects could be read", sheet.path.name)

    def splits(self) -> Splits:
        sheets = list(self.sheets.values())
        used = dict.fromkeys(outline.class_name for sheet in sheets for outline in sheet.outlines)
        listed = (normalize("NFC", name).strip() for name in self.classes)
        classes = tuple(dict.fromkeys([*(name for name in listed if name in used), *used]))
        folders = [self._telling_folders(sheet.path) for sheet in sheets]
        shared = shared_depth(folders)
        splits = {name: Split(classes, [], self.description) for name in sorted({sheet.split for sheet in sheets})}
        for sheet, own in zip(sheets, folders, strict=True):
            name = "/".join([*own[shared:], sheet.path.name])
            splits[sheet.split].photos.append(Photo(sheet.path, sheet.outlines, sheet.size, name))
        return splits

    def _telling_folders(self, photo: Path) -> list[str]:
        """Those that may tell photos apart, such as a camera's."""
        parts = photo.relative_to(self.scratch).parts if self.scratch in photo.parents else self.source.parts(photo)
        return [name for name in parts[:-1] if folded(name) not in GENERIC_FOLDERS and not split_named([name])]


def _same_shape(stated: Size, actual: Size) -> bool:
    """Photos are often shrunk after they were labelled."""
    if not size_is_allowed(*stated):
        return False
    return abs(stated[0] * actual[1] / (stated[1] * actual[0]) - 1) < 0.01
