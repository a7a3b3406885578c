"""The COCO label file, as far as seamask reads it."""

import json
import textwrap
from collections import Counter
from pathlib import Path
from typing import Annotated, Any

from pycocotools import mask as coco_mask
from pydantic import BaseModel, Field, FiniteFloat, NonNegativeInt, PositiveInt, ValidationError

from seamask.images import Size
from seamask.rle import Rle, from_pycocotools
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
    segmentation: list[Polygon] | CocoRle | None = None

    def mask(self, size: Size) -> Rle:
        """The outline as RLE. Raises ValueError with the reason if there is none."""
        outline = self.segmentation
        if isinstance(outline, CocoRle):
            if outline.size != size:
                raise ValueError(f"its mask's height and width are {outline.size}, and its photo's {size}")
            runs = _run_lengths(outline.counts) if isinstance(outline.counts, str) else outline.counts
            if sum(runs) != size[0] * size[1] or min(runs) < 0:  # pycocotools would decode it to garbage
                raise ValueError("its run lengths do not add up to the photo's area")
            if isinstance(outline.counts, str):
                return Rle(size=list(size), counts=outline.counts)
            encoded = coco_mask.frPyObjects(outline.model_dump(), *size)
        else:
            polygons = [polygon for polygon in outline or [] if len(polygon) >= 6]
            if not polygons:
                raise ValueError("it has no outline of three points or more, and a box is not a mask")
            if any(len(polygon) % 2 or max(map(abs, polygon)) > 4 * max(size) for polygon in polygons):
                raise ValueError("its polygon is not a list of x, y pairs in or near the photo")
            encoded = coco_mask.merge(coco_mask.frPyObjects(polygons, *size))
        return from_pycocotools(encoded)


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


class CocoCategory(BaseModel):
    id: Id
    name: str


class CocoFile(BaseModel):
    images: list[CocoImage]
    annotations: list[CocoAnnotation] = []
    categories: list[CocoCategory]
    info: Any = None

    @property
    def description(self) -> str:
        """What the file says of itself, on one short line."""
        text = self.info.get("description") if isinstance(self.info, dict) else None
        return textwrap.shorten(str(text or ""), 200)


def read(path: Path) -> CocoFile:
    try:
        labels = CocoFile.model_validate(json.loads(path.read_bytes()))
    except OSError as error:
        raise DatasetError(f"cannot read {path}: {error.strerror}") from error
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"])) or "the top level"
        raise DatasetError(f"{path} is not in COCO form at {place}: {first['msg']}") from error
    except (ValueError, RecursionError) as error:
        raise DatasetError(f"{path} is not valid JSON: {error}") from error
    for kind, rows in (("images", labels.images), ("categories", labels.categories)):
        if repeated := [id_ for id_, count in Counter(row.id for row in rows).items() if count > 1]:
            raise DatasetError(f"{path}: two {kind} have the id {repeated[0]!r}")
    return labels
