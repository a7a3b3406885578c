"""COCO files, as CVAT, Label Studio, Roboflow and scripts save them."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, FiniteFloat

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


class LooseFile(coco.CocoFile):
    images: list[Listing]  # type: ignore[assignment]
    annotations: list[Any] = Field(default_factory=list)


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
        raise DatasetError(f"{path.name} is not in COCO form: {coco.reason(error)}") from error
    names = {str(category.id): category.name for category in labels.categories}
    intake.classes += names.values()
    intake.description = intake.description or labels.description
    split = split_named([*intake.source.parts(path)[:-1], path.stem])
    sheets: dict[str, Sheet | None] = {}
    for image in progress(labels.images, f"Reading {path.name}", len(labels.images)):
        sheets[str(image.id)] = None
        with intake.attempt("photo", path, str(image.file_name)):
            photo = intake.source.locate(str(image.file_name), path, split)
            size = _stated_size(image)
            sheets[str(image.id)] = intake.open(photo, split or intake.source.split_of(photo), path, size)
    for index, row in enumerate(labels.annotations):
        with intake.attempt("object", path, f"annotation {row.get('id', index) if isinstance(row, dict) else index}"):
            _add(row, sheets, names)


def _stated_size(image: Listing) -> tuple[int, int] | None:
    height, width = (int(float(str(side or 0))) for side in (image.height, image.width))
    return (height, width) if height and width else None


def _add(content: Any, sheets: Mapping[str, Sheet | None], names: Mapping[str, str]) -> None:
    row = coco.CocoAnnotation.model_validate(content)
    if not (sheet := sheets.get(str(row.image_id))):
        known = str(row.image_id) in sheets
        raise ValueError("its photo was dropped" if known else f"no image has the id {row.image_id!r}")
    if str(row.category_id) not in names:
        raise ValueError(f"no category has the id {row.category_id!r}")
    attributes = content.get("attributes")
    cvat = CvatAttributes.model_validate(attributes if isinstance(attributes, dict) else {})
    if cvat.occluded is not None:  # CVAT marks every painted mask as a crowd
        row.iscrowd = cvat.is_crowd
    if cvat.rotation and len(row.bbox or ()) == 4 and not row.has_outline:
        row.bbox, row.area = _around_turned(row.bbox or [], math.radians(cvat.rotation)), None
    sheet.add(Outline.of_annotation(row, names[str(row.category_id)], sheet.drawn_size))


def _around_turned(box: list[float], angle: float) -> list[float]:
    x, y, width, height = box
    cos, sin = abs(math.cos(angle)), abs(math.sin(angle))
    across, down = width * cos + height * sin, width * sin + height * cos
    return [x + (width - across) / 2, y + (height - down) / 2, across, down]
