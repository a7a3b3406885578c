"""LabelMe files: JSON as LabelMe saves it, and the older XML that CVAT exports under that name."""

import base64
import math
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
from PIL import Image
from pycocotools import mask as coco_mask
from pydantic import BaseModel, FiniteFloat

from seamask import images, rle
from seamask.images import Size
from seamask_training.data import shapes
from seamask_training.data.coco import read_json
from seamask_training.data.dataset import Outline
from seamask_training.importing.intake import Intake

MODEL_LABELLED, CROWD = "model-labelled", "crowd"  # flags of a shape
IGNORED, BACKGROUND = "__ignore__", "_background_"  # LabelMe's own labels
MASKS = "Masks"  # the XML form's folder of pictures that are labels, not photos
BOXES = ("rectangle", "rotation", "oriented_rectangle")  # the last two are turned
ENCLOSED = 0.95  # the share of an object that its box holds at least


class Shape(BaseModel, coerce_numbers_to_str=True):
    label: str
    points: list[tuple[FiniteFloat, FiniteFloat]]
    shape_type: str | None = None
    group_id: str | None = None
    flags: Any = None
    mask: str | None = None  # a PNG in base64, whose top left corner is the first point

    def is_flagged(self, flag: str) -> bool:
        return isinstance(self.flags, dict) and bool(self.flags.get(flag))

    def draw(self, size: Size) -> rle.Rle:
        match self.shape_type or "polygon", self.points:
            case "polygon" | "rotation" | "oriented_rectangle", points:
                return shapes.polygons([[value for point in points for value in point]], size)
            case "rectangle", [_, _, *_] as points:
                xs, ys = zip(*points, strict=True)
                return shapes.rectangle(min(xs), min(ys), max(xs), max(ys), size)
            case "circle", [centre, rim]:
                return shapes.circle(*centre, math.dist(centre, rim), size)
            case "mask", [(x, y), _] if self.mask:
                with images.opened(base64.b64decode(self.mask)) as patch:
                    whole = Image.new("RGB", size[::-1])
                    whole.paste(patch.convert("RGB"), (int(x), int(y)))
                return rle.encode(np.asarray(whole).any(2))
            case kind, points:
                raise ValueError(f"a {kind} of {len(points)} point(s) encloses no area")


class LabelMeFile(BaseModel):
    shapes: list[Any]
    imagePath: str | None = None
    imageData: str | None = None
    imageHeight: int | None = None
    imageWidth: int | None = None


def recognises(content: Any) -> bool:
    return isinstance(content, dict) and "shapes" in content


def is_xml(path: Path) -> bool:
    """Pascal VOC's XML has the same root, but no `imagesize`."""
    return path.suffix.lower() == ".xml" and b"<imagesize>" in path.read_bytes()


def read(intake: Intake, path: Path) -> None:
    with intake.attempt("file", path):
        labels = LabelMeFile.model_validate(_from_xml(intake, path) if is_xml(path) else read_json(path))
        size = (labels.imageHeight, labels.imageWidth) if labels.imageHeight and labels.imageWidth else None
        sheet = intake.open(_photo(intake, path, labels), intake.source.split_of(path), path, size)
        objects: dict[tuple[str, str | int], list[tuple[Shape, rle.Rle]]] = {}
        for index, content in enumerate(labels.shapes, start=1):
            with intake.attempt("object", path, f"shape {index}"):
                sheet.has_objects |= not isinstance(content, dict) or content.get("label") != BACKGROUND
                shape = Shape.model_validate(content)
                if shape.label in (IGNORED, BACKGROUND):
                    raise ValueError(f"{shape.label} is not a class")
                part = shape, shape.draw(sheet.drawn_size)
                objects.setdefault((shape.label, shape.group_id or index), []).append(part)
        for (label, _), parts in objects.items():
            with intake.attempt("object", path, repr(label)):
                sheet.add(_joined(label, parts))


def _joined(label: str, parts: list[tuple[Shape, rle.Rle]]) -> Outline:
    """A lone rectangle is a box. So is one drawn around the other shapes of its group, which then are the object."""
    drawn = [mask for shape, mask in parts if shape.shape_type not in BOXES]
    rectangles = [mask for shape, mask in parts if shape.shape_type in BOXES]
    if drawn and rectangles:
        inside = coco_mask.iou([shapes.union(drawn)], rectangles, [True] * len(rectangles))[0]
        rectangles = [mask for mask, share in zip(rectangles, inside, strict=True) if share < ENCLOSED]
    return Outline(
        label,
        shapes.union(drawn + rectangles),
        crowd=any(shape.is_flagged(CROWD) for shape, _ in parts),
        box_only=len(parts) == 1 and not drawn,
        model_labelled=any(shape.is_flagged(MODEL_LABELLED) for shape, _ in parts),
    )


def _photo(intake: Intake, path: Path, labels: LabelMeFile) -> Path:
    """The one with its own name, the one that it names, or the copy inside it.

    Its own name comes first because renaming a photo and its label file leaves the old name inside.
    """
    twins = intake.source.twins(path)
    try:
        named = intake.source.locate(labels.imagePath or "", path, intake.source.split_of(path))
        if not twins or named in twins:
            return named
    except (FileNotFoundError, ValueError):
        if not twins and not labels.imageData:
            raise
    if twins:
        return twins[0]
    data = base64.b64decode(labels.imageData or "")
    with images.opened(data) as image:
        suffix = ".jpg" if image.format in ("JPEG", "MPO") else f".{image.format}".lower()
    copy = intake.scratch.joinpath(*intake.source.parts(path)).with_suffix(suffix)
    copy.parent.mkdir(parents=True, exist_ok=True)
    copy.write_bytes(data)
    return copy


def _from_xml(intake: Intake, path: Path) -> dict[str, Any]:
    """In the form of the JSON."""
    try:
        root = ElementTree.fromstring(path.read_bytes())
    except (ElementTree.ParseError, LookupError) as error:
        raise ValueError(f"it is not valid XML: {error}") from error

    def text(element: ElementTree.Element, tag: str) -> str | None:
        return (element.findtext(tag) or "").strip() or None

    found = []
    for each in root.iterfind("object"):
        shape: dict[str, Any] = {
            "label": text(each, "name"),
            "group_id": text(each, "parts/ispartof") or text(each, "id"),
            "shape_type": "rectangle" if text(each, "type") == "bounding_box" else "polygon",
            "points": [(text(point, "x"), text(point, "y")) for point in each.iterfind("polygon/pt")],
        }
        if name := text(each, "segm/mask"):  # a picture as large as the photo
            data = images.encode(intake.source.locate(f"{MASKS}/{name}", path))
            shape |= {"shape_type": "mask", "points": [(0, 0)] * 2, "mask": base64.b64encode(data).decode()}
        if text(each, "deleted") != "1":
            found.append(shape)
    height, width = text(root, "imagesize/nrows"), text(root, "imagesize/ncols")
    return {"shapes": found, "imagePath": text(root, "filename"), "imageHeight": height, "imageWidth": width}
