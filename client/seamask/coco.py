"""Writing a COCO file."""

import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from pycocotools import mask as coco_mask

from seamask.files import replacing


def write_coco(
    path: Path,
    description: str,
    images: Sequence[Mapping[str, Any]],
    rows: Iterable[Mapping[str, Any]],
    classes: Sequence[str],
) -> None:
    """Each row has an `image_id`, a `category_id` from 1, and an RLE `segmentation` or else a `bbox` and an `area`."""
    annotations = [
        {"id": id_, **_extent(row["segmentation"]), "iscrowd": 0, **row} for id_, row in enumerate(rows, start=1)
    ]
    categories = [{"id": id_, "name": name} for id_, name in enumerate(classes, start=1)]
    coco = {
        "info": {"description": description},
        "images": images,
        "annotations": annotations,
        "categories": categories,
    }
    with replacing(path) as partial:
        partial.write_text(json.dumps(coco))


def _extent(mask: Any) -> dict[str, Any]:
    return {"bbox": coco_mask.toBbox(mask).tolist(), "area": int(coco_mask.area(mask))} if mask else {}
