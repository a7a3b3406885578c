"""COCO files, as CVAT, Label Studio, Roboflow and scripts save them."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel, FiniteFloat

from seamask.terminal import progress
from seamask_training.data import coco
from seamask_training.data.dataset import Outline
from seamask_training.errors import DatasetError
from seamask_training.importing.intake import Intake, Sheet
from seamask_training.importing.source import split_named


class Listing(BaseModel):
    """Only the id is checked here, so that one bad row costs no other."""

    id: coco.Id
    file_name: Any = None
    height: Any = None
    width: Any = None


class Sides(BaseModel):
    height: FiniteFloat
    width: FiniteFloat


class LooseFile(coco.CocoFile):
    images: list[Listing]  # type: ignore[assignment]
    annotations: list[Any] | None = None  # type: ignore[assignment]


class Reference(BaseModel):
    image_id: coco.Id


class CvatAttributes(BaseModel):
    occluded: bool | None = None  # CVAT always writes it
    is_crowd: bool = False
    rotation: FiniteFloat = 0


def recognises(content: Any) -> bool:
    return isinstance(content, dict) and "images" in content and "categories" in content


def read(intake: Intake, path: Path) -> None:
    try:
        labels = LooseFile.model_validate(coco.read_json(path))
    except ValueError as error:
        raise DatasetError(f"{intake.source.name(path)} is not in COCO form: {coco.reason(error)}") from error
    names = {str(category.id): category.name for category in labels.categories}
    intake.classes += names.values()
    intake.description = intake.description or labels.description
    split = split_named([*intake.source.parts(path)[:-1], path.stem])
    sheets: dict[str, Sheet | None] = {}
    # A photo goes to the entry that names it exactly, and not to one that only has its file name.
    listings = sorted(labels.images, key=lambda image: not intake.source.has(str(image.file_name)))
    for image in progress(listings, "Reading photos", len(listings)):
        sheets[str(image.id)] = None
        with intake.attempt("photo", path, str(image.file_name)):
            photo = intake.source.locate(str(image.file_name), path, split)
            intake.mentioned.add(photo)
            size = _stated_size(image)
            sheets[str(image.id)] = intake.open(photo, split or intake.source.split_of(photo), path, size)
    rows = labels.annotations or []
    for index, row in enumerate(progress(rows, "Reading labels", len(rows))):
        with intake.attempt("object", path, f"annotation {row.get('id', index) if isinstance(row, dict) else index}"):
            _add(row, sheets, names)


def _stated_size(image: Listing) -> tuple[int, int] | None:
    sides = Sides(height=image.height or 0, width=image.width or 0)
    return (int(sides.height), int(sides.width)) if sides.height and sides.width else None


def _add(content: Any, sheets: Mapping[str, Sheet | None], names: Mapping[str, str]) -> None:
    image_id = Reference.model_validate(content).image_id
    if not (sheet := sheets.get(str(image_id))):
        raise ValueError("its photo was dropped" if str(image_id) in sheets else f"no image has the id {image_id!r}")
    sheet.has_objects = True
    row = coco.CocoAnnotation.model_validate({key: value for key, value in content.items() if value is not None})
    if str(row.category_id) not in names:
        raise ValueError(f"no category has the id {row.category_id!r}")
    attributes = content.get("attributes")
    cvat = CvatAttributes.model_validate(attributes if isinstance(attributes, dict) else {})
    if cvat.occluded is not None:  # CVAT marks every painted mask as a crowd
        row.iscrowd = cvat.is_crowd
    if row.bbox and len(row.bbox) == 4 and not row.has_outline and (cvat.rotation or min(row.bbox[2:]) < 0):
        row.bbox, row.area = _upright(row.bbox, math.radians(cvat.rotation)), None
    sheet.add(Outline.of_annotation(row, names[str(row.category_id)], sheet.drawn_size))


def _upright(box: list[float], angle: float) -> list[float]:
    """The box around one that is turned, or was dragged from another corner than the top left."""
    x, y, width, height = box
    cos, sin = abs(math.cos(angle)), abs(math.sin(angle))
    across, down = abs(width) * cos + abs(height) * sin, abs(width) * sin + abs(height) * cos
    return [x + (width - across) / 2, y + (height - down) / 2, across, down]
