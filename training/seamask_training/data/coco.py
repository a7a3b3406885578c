"""The COCO label file, as far as seamask reads it."""

import json
import textwrap
from collections import Counter
from pathlib import Path
from typing import Annotated, Any

from pycocotools import mask as coco_mask
from pydantic import BaseModel, Field, FiniteFloat, NonNegativeInt, PositiveInt, ValidationError, field_validator

from seamask.images import Size
from seamask.rle import Rle, from_pycocotools
from seamask_training.data import shapes
from seamask_training.errors import DatasetError

Id = int | str
Polygon = list[FiniteFloat]


class CocoImage(BaseModel):
    id: Id
    file_name: str
    height: PositiveInt
    width: PositiveInt


class CocoRle(BaseModel):
    size: tuple[PositiveInt, PositiveInt]
    counts: str | list[NonNegativeInt]


class CocoAnnotation(BaseModel):
    id: Id | None = None
    image_id: Id
    category_id: Id
    iscrowd: bool = False
    area: FiniteFloat | None = None
    bbox: Annotated[list[FiniteFloat], Field(max_length=4)] | None = None
    segmentation: list[Polygon] | CocoRle | Polygon | None = None
    box_only: bool = False  # seamask's own: the segmentation is a rectangle drawn around the object
    model_labelled: bool = False  # seamask's own

    @property
    def has_outline(self) -> bool:
        return isinstance(self.segmentation, CocoRle) or any(self.segmentation or ())

    def mask(self, size: Size) -> Rle:
        """The outline as RLE, or else the box. Raises ValueError with the reason if there is neither."""
        outline: Any = self.segmentation
        if not self.has_outline:
            if len(box := self.bbox or []) != 4:
                raise ValueError("it has neither an outline nor a box")
            return shapes.rectangle(box[0], box[1], box[0] + box[2], box[1] + box[3], size)
        if isinstance(outline, CocoRle):
            if outline.size != size:
                raise ValueError(f"its mask's height and width are {outline.size}, and its photo's {size}")
            runs = _run_lengths(outline.counts) if isinstance(outline.counts, str) else outline.counts
            if sum(runs) != size[0] * size[1] or min(runs, default=0) < 0:  # pycocotools would decode it to garbage
                raise ValueError("its run lengths do not add up to the photo's area")
            if isinstance(outline.counts, str):
                return Rle(size=list(size), counts=outline.counts)
            return from_pycocotools(coco_mask.frPyObjects(outline.model_dump(), *size))
        return shapes.polygons(outline if isinstance(outline[0], list) else [outline], size)


def _run_lengths(counts: str) -> list[int]:
    """Five bits a character, low first; a sixth says that more follow. From the fourth on, a run is a difference."""
    runs: list[int] = []
    value = shift = 0
    for character in counts:
        bits = ord(character) - 48
        value, shift = value | (bits & 31) << shift, shift + 5
        if not 0 <= bits < 64 or shift > 40:
            raise ValueError("its `counts` is not COCO's compressed RLE")
        if not bits & 32:
            runs.append(value - (1 << shift if bits & 16 else 0) + (runs[-2] if len(runs) > 2 else 0))
            value = shift = 0
    return runs


class CocoCategory(BaseModel, coerce_numbers_to_str=True):
    id: Id
    name: str


class CocoFile(BaseModel):
    images: list[CocoImage]
    annotations: list[CocoAnnotation] = []
    categories: list[CocoCategory]
    info: Any = None

    @field_validator("images", "categories")
    @classmethod
    def _ids_differ(cls, rows: list[Any]) -> list[Any]:
        if repeated := [id_ for id_, count in Counter(row.id for row in rows).items() if count > 1]:
            raise ValueError(f"two have the id {repeated[0]!r}")
        return rows

    @property
    def description(self) -> str:
        """What the file says of itself, on one short line."""
        text = self.info.get("description") if isinstance(self.info, dict) else None
        return textwrap.shorten(str(text or ""), 200)


def read(path: Path) -> CocoFile:
    try:
        return CocoFile.model_validate(read_json(path))
    except OSError as error:
        raise DatasetError(f"cannot read {path}: {error.strerror}") from error
    except ValueError as error:
        raise DatasetError(f"{path} is not in COCO form: {reason(error)}") from error


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise ValueError(f"it is not valid JSON: {error}") from error


def reason(error: Exception) -> str:
    """One line. Of pydantic's list of faults, the first."""
    if not isinstance(error, ValidationError):
        return str(error)
    first = error.errors()[0]
    return f"at {'.'.join(map(str, first['loc'])) or 'the top level'}: {first['msg']}"
