"""What an operator sees at the default threshold: false objects, missed ones, and a sheet of the worst."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from pycocotools import mask as coco_mask

from seamask import drawing, images, rle
from seamask.instances import Instances
from seamask_training import sheets
from seamask_training.data.dataset import Outline, Photo

MATCH_IOU = 0.5
SHEET_PHOTOS = 16


class Mistakes(NamedTuple):
    photo: Photo
    false: Instances
    missed: list[Outline]


def find(photo: Photo, found: Instances, by_boxes: bool) -> Mistakes:
    """As COCO matches: best score first, each label once, and what lies in a crowd is neither right nor wrong."""
    truth, crowds = photo.outlines, [row.crowd for row in photo.outlines]
    overlaps = np.zeros((len(found), len(truth)))
    if overlaps.size:
        masks = found.rle, [row.mask for row in truth]
        overlaps = coco_mask.iou(*(coco_mask.toBbox(each) if by_boxes else each for each in masks), crowds)
        overlaps *= np.array([[name == row.class_name for row in truth] for name in found.class_name])
    unmatched, false = ~np.array(crowds, bool), np.zeros(len(found), bool)
    for index, row in enumerate(overlaps):
        if (row * unmatched).max(initial=0) >= MATCH_IOU:
            unmatched[(row * unmatched).argmax()] = False
        else:
            false[index] = (row * crowds).max(initial=0) < MATCH_IOU
    return Mistakes(photo, found[false], [row for row, missed in zip(truth, unmatched, strict=True) if missed])


def summary(mistakes: Sequence[Mistakes]) -> dict[str, float | None]:
    labelled = sum(not row.crowd for each in mistakes for row in each.photo.outlines)
    return {
        "false_per_frame": sum(len(each.false) for each in mistakes) / len(mistakes),
        "recall": 1 - sum(len(each.missed) for each in mistakes) / labelled if labelled else None,
    }


def save_sheet(path: Path, mistakes: Sequence[Mistakes]) -> None:
    """The photos with the most confident false objects and the largest missed ones."""

    def weight(each: Mistakes) -> float:
        shares = [coco_mask.area(row.mask) / np.prod(row.mask["size"]) for row in each.missed]
        return float(each.false.confidence.sum() + (np.array(shares) ** 0.25).sum())

    tiles = []
    for photo, false, missed in sorted(filter(weight, mistakes), key=weight, reverse=True)[:SHEET_PHOTOS]:
        picture = images.load(photo.path)
        masks: list[rle.Rle] = [*false.rle, *(row.mask for row in missed)]
        labels = [f"false {name} {score:.2f}" for name, score in zip(false.class_name, false.confidence, strict=True)]
        drawing.draw_objects(picture, masks, labels + [f"missed {row.class_name}" for row in missed])
        tiles.append(sheets.tile(picture))
    sheets.save(path, tiles)
