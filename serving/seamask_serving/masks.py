"""From the graph's slots to full-size masks. The work follows the objects, not the frame."""

import math
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from pycocotools import mask as coco_mask

from seamask import rle
from seamask.contract import MIN_SCORE_THRESHOLD
from seamask.images import Size
from seamask.instances import Instances
from seamask_serving.frames import Frame
from seamask_serving.graph import MASK_ZERO, Slots


def to_instances(
    slots: Slots[NDArray[Any]], fitted_size: Size, output_size: Size, threshold: float, classes: Sequence[str]
) -> Instances:
    """The objects of one image, whose `slots` have no batch dimension, that score `threshold` or more."""
    scale = np.tile((output_size[1] / fitted_size[1], output_size[0] / fitted_size[0]), 2)
    ranked = np.argsort(-slots.slot_scores, kind="stable")
    rows, masks = [], []
    for row in ranked[slots.slot_scores[ranked] >= threshold]:
        if mask := paste(slots.slot_masks[row], slots.slot_regions[row] * scale, output_size):
            rows.append(row)
            masks.append(mask)
    class_ids = slots.slot_classes[rows]
    return Instances(
        xyxy=rle.boxes(masks),
        confidence=slots.slot_scores[rows],
        class_id=class_ids,
        class_name=np.array(classes)[class_ids],
        rle=masks,
        image_size=output_size,
        truncated=bool(slots.overflow_score[0] >= threshold),
    )


def read_slots(slots: Slots[NDArray[Any]], frame: Frame, classes: Sequence[str], row: int = 0) -> Instances:
    """Every object that a server could return for one frame of a batch."""
    one = Slots(*(output[row] for output in slots))
    return to_instances(one, frame.fitted_size, frame.image_size, MIN_SCORE_THRESHOLD, classes)


def paste(small: NDArray[np.uint8], region: NDArray[np.floating[Any]], size: Size) -> rle.Rle | None:
    """Stretch a small mask over `region` of an image of `size`. None if it covers no pixel."""
    x0, y0, x1, y1 = region.tolist()
    left, top = max(0, math.floor(x0)), max(0, math.floor(y0))
    width, height = min(size[1], math.ceil(x1)) - left, min(size[0], math.ceil(y1)) - top
    if min(width, height, x1 - x0, y1 - y0) <= 0:
        return None
    step_x, step_y = small.shape[1] / (x1 - x0), small.shape[0] / (y1 - y0)
    # The result is transposed, because RLE runs down the columns.
    to_small = np.array([[0, step_x, (left + 0.5 - x0) * step_x - 0.5], [step_y, 0, (top + 0.5 - y0) * step_y - 0.5]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    columns = cv2.warpAffine(small, to_small, (height, width), flags=flags, borderMode=cv2.BORDER_REPLICATE)
    return encode_box(columns >= MASK_ZERO, left, top, size)


def encode_box(columns: NDArray[np.bool_], left: int, top: int, size: Size) -> rle.Rle | None:
    """The RLE of an image that is empty but for a box at (left, top), given as [box width, box height]."""
    flips = np.flatnonzero(np.diff(columns, axis=1, prepend=False, append=False))
    if not flips.size:
        return None
    column, row = np.divmod(flips, columns.shape[1] + 1)
    edges, repeats = np.unique((left + column) * size[0] + top + row, return_counts=True)
    edges = edges[(repeats == 1) & (edges < size[0] * size[1])]  # a run may carry on into the next column
    runs = np.diff(edges, prepend=0, append=size[0] * size[1])
    return rle.from_pycocotools(coco_mask.frPyObjects({"size": size, "counts": runs.tolist()}, *size))
