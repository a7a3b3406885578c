"""The share of a frame, or of a polygon in it, that masks cover. No mask is decoded."""

import numpy as np
from numpy.typing import ArrayLike
from pycocotools import mask as coco_mask

from seamask.contract import MAX_IMAGE_SIDE
from seamask.errors import BadRequestError
from seamask.rle import Rle


def share_covered(masks: list[Rle], size: tuple[int, int], water: ArrayLike | None) -> float:
    """A pixel that several masks cover counts once."""
    height, width = size
    points = _checked([(0, 0), (width, 0), (width, height), (0, height)] if water is None else water)
    (region,) = coco_mask.frPyObjects([points], height, width)
    if not (area := int(coco_mask.area(region))):
        raise BadRequestError(f"the water polygon covers no pixel of the {width} x {height} frame; give it in pixels")
    covered = coco_mask.area(coco_mask.merge([coco_mask.merge(masks), region], intersect=True)) if masks else 0
    return int(covered) / area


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
