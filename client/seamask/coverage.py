"""The share of a frame, or of a polygon in it, that masks cover. No mask is decoded."""

import numpy as np
from numpy.typing import ArrayLike
from pycocotools import mask as coco_mask

from seamask.contract import MAX_IMAGE_SIDE
from seamask.errors import BadRequestError
from seamask.rle import Rle, from_pycocotools


def share_covered(masks: list[Rle], size: tuple[int, int], water: ArrayLike | None) -> float:
    """A pixel that several masks cover counts once."""
    region = _region(size, water)
    covered = coco_mask.area(coco_mask.merge([coco_mask.merge(masks), region], intersect=True)) if masks else 0
    return int(covered) / int(coco_mask.area(region))


def touches(masks: list[Rle], size: tuple[int, int], water: ArrayLike | None) -> list[bool]:
    """For each mask, whether any of it is on the water."""
    if water is None or not masks:
        return [True] * len(masks)
    return [bool(overlap) for overlap in coco_mask.iou(masks, [_region(size, water)], [0])[:, 0]]


def _region(size: tuple[int, int], water: ArrayLike | None) -> Rle:
    height, width = size
    if water is None:
        return from_pycocotools(coco_mask.frPyObjects({"size": size, "counts": [0, height * width]}, height, width))
    points = _checked(water)
    (region,) = coco_mask.frPyObjects([points], height, width)
    if not coco_mask.area(region):
        raise BadRequestError(f"the water polygon covers no pixel of the {width} x {height} frame; give it in pixels")
    return from_pycocotools(region)


def _checked(water: ArrayLike) -> list[float]:
    try:
        points = np.asarray(water, float)
    except (TypeError, ValueError):
        points = np.empty(0)
    if points.shape[1:] != (2,) or len(points) < 3 or not (np.abs(points) <= 2 * MAX_IMAGE_SIDE).all():
        raise BadRequestError("the water polygon must be three or more (x, y) points, in pixels")
    if points.max() <= 1 and (points % 1).any():
        raise BadRequestError("the water polygon's points are all within one pixel; give them in pixels, not as shares")
    return [float(value) for value in points.flat]
