"""From the graph's slots to full-size masks. The work follows the objects, not the frame."""

import math
from collections.abc import Sequence
from typing import Any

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
    scale = (output_size[1] / fitted_size[1], output_size[0] / fitted_size[0]) * 2
    scores, rows, masks = slots.slot_scores.tolist(), [], []
    lowest = float(np.float32(threshold))
    for row in sorted((row for row, score in enumerate(scores) if score >= lowest), key=lambda row: -scores[row]):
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
        truncated=slots.overflow_score.item() >= lowest,
    )


def read_slots(slots: Slots[NDArray[Any]], frame: Frame, classes: Sequence[str], row: int = 0) -> Instances:
    """Every object that a server could return for one frame of a batch."""
    one = Slots(*(output[row] for output in slots))
    return to_instances(one, frame.fitted_size, frame.image_size, MIN_SCORE_THRESHOLD, classes)


def paste(small: NDArray[np.uint8], region: NDArray[np.floating[Any]], size: Size) -> rle.Rle | None:
    """Stretch a small mask over `region` of an image of `size`, bilinearly. None if it covers no pixel.

    No pixel is drawn. RLE runs down the columns, and down a column the mask is linear between the small one's rows, so
    each edge is found where that line crosses zero.
    """
    x0, y0, x1, y1 = region.tolist()
    left, top = max(0, math.floor(x0)), max(0, math.floor(y0))
    right, bottom = min(size[1], math.ceil(x1)), min(size[0], math.ceil(y1))
    if min(right - left, bottom - top, x1 - x0, y1 - y0) <= 0:
        return None
    rows, columns = small.shape
    across = ((np.arange(left, right, dtype=np.float32) + (0.5 - x0)) * (columns / (x1 - x0)) - 0.5).clip(
        0, columns - 1
    )
    nearest = across.astype(np.intp)
    knots = np.full((columns + 1, rows + 2), -1, np.float32)  # transposed, with a row outside the mask at each end
    knots[:-1, 1:-1] = small.T - np.float32(MASK_ZERO - 0.5)
    slopes = knots[1:] - knots[:-1]

    # An edge can lie only in a cell whose four corners do not agree.
    inside = knots > 0
    mixed = inside[1:] != inside[:-1]
    mixed[:, :-1] |= mixed[:, 1:] | (inside[:-1, 1:] != inside[:-1, :-1])
    mixed[:, -1] = False
    cells = mixed.take(nearest, axis=0).ravel().nonzero()[0]
    column = cells // (rows + 2)
    knot = cells - column * (rows + 2)
    corner, along = nearest[column] * (rows + 2) + knot, (across - np.floor(across))[column]
    before, after = (slopes.take(at) * along + knots.take(at) for at in (corner, corner + 1))
    flips = ((before > 0) != (after > 0)).nonzero()[0]
    column, knot, before, after = column[flips], knot[flips], before[flips], after[flips]
    down = np.ceil((knot + before / (before - after) - 0.5) * ((y1 - y0) / rows) + (y0 - 0.5)).clip(top, bottom)
    down[knot == 0], down[knot == rows] = top, bottom
    return encode_edges((left + column) * size[0] + down.astype(np.intp), size)


def encode_edges(edges: NDArray[np.intp], size: Size) -> rle.Rle | None:
    """The RLE of a mask that flips before each of these pixels, which are counted down the columns and ascend."""
    area = size[0] * size[1]
    # Two flips at one place cancel: a run has no pixel, or carries on into the next column.
    firsts = np.concatenate(([True], edges[1:] != edges[:-1], [True])).nonzero()[0]
    edges = edges[firsts[:-1][(firsts[1:] - firsts[:-1]) & 1 == 1]] if edges.size else edges
    if not edges.size:
        return None
    ends = np.concatenate(([0], edges[edges < area], [area]))
    return rle.from_pycocotools(coco_mask.frPyObjects({"size": size, "counts": ends[1:] - ends[:-1]}, *size))
