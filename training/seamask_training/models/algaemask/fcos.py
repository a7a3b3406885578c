"""FCOS: each cell gives a class, its distances to a box's four sides, and how central it is."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from seamask_training.models.algaemask.config import AlgaeMaskConfig
from seamask_training.models.cells import best_candidates, cell_places, flatten_cells, take
from seamask_training.models.layers import class_predictor, constant, conv_gn, predictor, separable

FINEST_STRIDE = 8
NMS_ROUNDS = 4


class FcosMaps(NamedTuple):
    class_logits: list[Tensor]  # for each level, [B, classes, rows, columns]
    geometry: list[Tensor]  # for each level, [B, 5, rows, columns]: four distances before decoding, and centre-ness

    def places(self) -> Tensor:
        """[1, cells, 3]: each cell's x, y and stride."""
        return cell_places(self.geometry, [FINEST_STRIDE * 2**level for level in range(len(self.geometry))])


class Detections(NamedTuple):
    scores: Tensor  # [B, K]
    classes: Tensor  # [B, K]
    boxes: Tensor  # [B, K, 4]
    overflow_score: Tensor  # [B, 1]


class SharedTowers(nn.Module):
    """The paper's: a tower for classes and one for boxes, each serving every level."""

    def __init__(self, width: int, classes: int, levels: int) -> None:
        super().__init__()
        self.classes = nn.Sequential(*(conv_gn(width, width) for _ in range(4)), class_predictor(width, classes, 3))
        self.geometry = nn.Sequential(*(conv_gn(width, width) for _ in range(4)), predictor(width, 5, 3))

    def forward(self, levels: Sequence[Tensor]) -> FcosMaps:
        return FcosMaps([self.classes(level) for level in levels], [self.geometry(level) for level in levels])


class SeparableTowers(nn.Module):
    """One light tower for each level."""

    def __init__(self, width: int, classes: int, levels: int) -> None:
        super().__init__()
        self.towers = nn.ModuleList(
            nn.Sequential(*(separable(width, width, 5 if level else 3) for _ in range(3 if level > 1 else 2)))
            for level in range(levels)
        )
        self.classes = nn.ModuleList(class_predictor(width, classes, 1) for _ in range(levels))
        self.geometry = nn.ModuleList(predictor(width, 5, 1) for _ in range(levels))

    def forward(self, levels: Sequence[Tensor]) -> FcosMaps:
        towers = [tower(level) for tower, level in zip(self.towers, levels, strict=True)]
        return FcosMaps(
            [predict(tower) for predict, tower in zip(self.classes, towers, strict=True)],
            [predict(tower) for predict, tower in zip(self.geometry, towers, strict=True)],
        )


def decode_boxes(geometry: Tensor, places: Tensor) -> Tensor:
    """Eq. 20 to 23: [..., 5] at cells [..., 3] to boxes [..., 4]. A distance starts at two strides."""
    distances = 2 * places[..., 2:] * geometry[..., :4].clamp(-4, 4).exp()
    return torch.cat([places[..., :2] - distances[..., :2], places[..., :2] + distances[..., 2:]], dim=-1)


def clip_boxes(boxes: Tensor, size: tuple[int, int]) -> Tensor:
    return torch.minimum(boxes.clamp(min=0), constant([size[1], size[0]] * 2, boxes))


def box_areas(boxes: Tensor) -> Tensor:
    return (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])


def box_iou(one: Tensor, other: Tensor) -> Tensor:
    """Broadcasts over all but the last dimension."""
    width = torch.minimum(one[..., 2], other[..., 2]) - torch.maximum(one[..., 0], other[..., 0])
    height = torch.minimum(one[..., 3], other[..., 3]) - torch.maximum(one[..., 1], other[..., 1])
    shared = width.relu() * height.relu()
    return shared / (box_areas(one) + box_areas(other) - shared).clamp(min=1e-3)


def box_nms(boxes: Tensor, classes: Tensor, threshold: float) -> Tensor:
    """1 for each box of [B, M, 4], best first, that survives, and 0 for the rest.

    Each round lets only the last round's survivors suppress. That equals greedy NMS wherever the chains of overlapping
    boxes are at most NMS_ROUNDS + 1 long, and needs no shape that depends on the data.
    """
    rank = torch.arange(boxes.shape[1], device=boxes.device)
    rivals = (rank[:, None] < rank) & (classes[:, :, None] == classes[:, None])
    suppresses = ((box_iou(boxes[:, :, None], boxes[:, None]) > threshold) & rivals).float()
    alive = torch.ones_like(suppresses[:, :1])
    for _ in range(NMS_ROUNDS):
        alive = (1 - alive @ suppresses).relu()
    return alive[:, 0]


def detect(maps: FcosMaps, size: tuple[int, int], config: AlgaeMaskConfig) -> Detections:
    maps = FcosMaps(*([level.float() for level in levels] for levels in maps))
    levels = zip(maps.class_logits, maps.geometry, strict=True)
    squared = [logits.sigmoid() * geometry[:, 4:].sigmoid() for logits, geometry in levels]
    found = best_candidates(squared, config.slots * config.candidates_per_slot, config.peak_window)
    boxes = decode_boxes(take(flatten_cells(maps.geometry), found.cells), maps.places()[0][found.cells])
    boxes = clip_boxes(boxes, size)
    survivors = found.scores * box_nms(boxes, found.classes, config.nms_iou)
    best, order = functional.pad(survivors, (0, 1)).topk(config.slots + 1)
    order = order[:, :-1].clamp(max=survivors.shape[1] - 1)
    overflow = torch.maximum(best[:, -1:], found.overflow_score)
    return Detections(best[:, :-1].sqrt(), found.classes.gather(1, order), take(boxes, order), overflow.sqrt())
