"""Holding the answers of one form of a network against those of another."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from pycocotools import mask as coco_mask

from seamask.errors import SeamaskError
from seamask.instances import Instances
from seamask_serving.frames import Frame
from seamask_serving.masks import read_slots
from seamask_serving.runtimes import Network

BATCH = 3  # not the batch that the graph was traced with
CONFIDENT = 0.3


class ParityError(SeamaskError):
    """A graph does not give the answers of its weights."""


class Answer(NamedTuple):
    found: Instances
    top_score: float  # defined even where nothing is found


class Agreement(NamedTuple):
    mask_iou: float  # the mean, over either side's confident objects, with the other side's closest mask
    score_error: float  # the mean difference between each frame's top scores


FLOAT_LIMITS = Agreement(mask_iou=0.99, score_error=0.002)
FP16_LIMITS = Agreement(mask_iou=0.93, score_error=0.01)
INT8_LIMITS = Agreement(mask_iou=0.8, score_error=0.08)


def answers(network: Network, frames: Sequence[Frame], batch_size: int = BATCH) -> list[Answer]:
    results = []
    for start in range(0, len(frames), batch_size):
        batch = frames[start : start + batch_size]
        slots = network(np.stack([frame.pixels for frame in batch]))
        if not (np.isfinite(slots.slot_scores).all() and np.isfinite(slots.slot_regions).all()):
            raise ParityError("the model gives NaN or infinity; nothing was written")
        classes = [""] * (int(slots.slot_classes.max()) + 1)  # they are compared by id
        for row, frame in enumerate(batch):
            results.append(Answer(read_slots(slots, frame, classes, row), float(slots.slot_scores[row].max())))
    return results


def agreement(expected: Sequence[Answer], actual: Sequence[Answer]) -> Agreement:
    ious, errors = [], []
    for one, other in zip(expected, actual, strict=True):
        ious += _closest_ious(one.found, other.found) + _closest_ious(other.found, one.found)
        errors.append(abs(one.top_score - other.top_score))
    return Agreement(float(np.mean(ious or [1.0])), float(np.mean(errors)))


def require(measured: Agreement, limits: Agreement, difference: str, advice: str = "") -> None:
    if measured.mask_iou < limits.mask_iou or measured.score_error > limits.score_error:
        raise ParityError(
            f"{difference}: mask IoU {measured.mask_iou:.3f} (at least {limits.mask_iou}), "
            f"score error {measured.score_error:.4f} (at most {limits.score_error}). Nothing was written.{advice}"
        )


def _closest_ious(found: Instances, other: Instances) -> list[float]:
    confident = found[found.confidence >= CONFIDENT]
    if not confident or not other:
        return [0.0] * len(confident)
    ious = coco_mask.iou(confident.rle, other.rle, [0] * len(other))
    return list((ious * (confident.class_id[:, None] == other.class_id)).max(1))
