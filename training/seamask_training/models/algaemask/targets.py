"""Which cell answers for which object, and what it should say."""

from typing import NamedTuple

import torch
from torch import Tensor

from seamask_training.models.algaemask.config import AlgaeMaskConfig
from seamask_training.models.algaemask.fcos import FINEST_STRIDE, box_areas
from seamask_training.models.segmenter import Labels

CENTRE_RADIUS = 1.5  # in strides


class Positives(NamedTuple):
    """The P cells of one image that answer for an object."""

    cells: Tensor  # [P]
    objects: Tensor  # [P]
    boxes: Tensor  # [P, 4]
    centreness: Tensor  # [P]


def assign(labels: Labels, places: Tensor, config: AlgaeMaskConfig) -> Positives:
    """A cell of `places` [cells, 3] answers for the smallest box of its level's size whose middle it is near."""
    middles, sides = (labels.boxes[:, :2] + labels.boxes[:, 2:]) / 2, labels.boxes[:, 2:] - labels.boxes[:, :2]
    points, strides = places[:, :2], places[:, 2:]
    away = (points[:, None] - middles).abs()  # [cells, N, 2]
    halves = torch.maximum(sides * (1 + config.box_margin), config.min_box_cells * strides[:, None]) / 2
    farthest = (sides / 2 + away).amax(2)

    limits = places.new_tensor([0, *config.level_limits, torch.inf])
    level = (strides / FINEST_STRIDE).log2().round().long()
    wanted = (away < halves).all(2) & (away <= CENTRE_RADIUS * strides[:, None]).all(2)
    wanted &= (farthest > limits[level]) & (farthest <= limits[level + 1])

    cells = wanted.any(1).nonzero()[:, 0]
    objects = torch.where(wanted[cells], box_areas(labels.boxes), torch.inf).argmin(1) if len(cells) else cells
    half, offset = halves[cells, objects], away[cells, objects]
    boxes = torch.cat([middles[objects] - half, middles[objects] + half], dim=1)
    return Positives(cells, objects, boxes, ((half - offset) / (half + offset)).prod(1).sqrt())
