"""Drawn shapes as masks. Each raises ValueError with the reason if its shape makes no sense."""

import math
from collections.abc import Sequence

import numpy as np
from pycocotools import mask as coco_mask

from seamask.images import Size
from seamask.rle import Rle, from_pycocotools

CIRCLE_CORNERS = 96


def polygons(parts: Sequence[Sequence[float]], size: Size) -> Rle:
    """The union of `parts`, each of which is x, y, x, y and so on."""
    parts = [list(part) for part in parts if len(part) >= 6]
    if not parts:
        raise ValueError("it has no outline of three points or more")
    if any(len(part) % 2 or not all(abs(value) <= 4 * max(size) for value in part) for part in parts):
        raise ValueError("its polygon is not a list of x, y pairs in or near the photo")
    return from_pycocotools(coco_mask.merge(coco_mask.frPyObjects(parts, *size)))


def rectangle(x0: float, y0: float, x1: float, y1: float, size: Size) -> Rle:
    """From two opposite corners, in any order."""
    return polygons([[x0, y0, x1, y0, x1, y1, x0, y1]], size)


def circle(x: float, y: float, radius: float, size: Size) -> Rle:
    angles = np.linspace(0, math.tau, CIRCLE_CORNERS, endpoint=False)
    return polygons(
        [np.column_stack([x + radius * np.cos(angles), y + radius * np.sin(angles)]).ravel().tolist()], size
    )


def union(masks: Sequence[Rle]) -> Rle:
    return from_pycocotools(coco_mask.merge(list(masks)))
