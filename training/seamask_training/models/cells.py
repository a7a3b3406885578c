"""The cells of all pyramid levels as one list, and the best of them in a fixed number."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from seamask_training.errors import RunError
from seamask_training.models.layers import centres


class Candidates(NamedTuple):
    scores: Tensor  # [B, K], descending
    cells: Tensor  # [B, K]
    classes: Tensor  # [B, K]
    overflow_score: Tensor  # [B, 1]: the best that was left out


def flatten_cells(maps: Sequence[Tensor]) -> Tensor:
    """Maps [B, C, rows, columns] to [B, the cells of every level, C]."""
    return torch.cat([level.permute(0, 2, 3, 1).flatten(1, 2) for level in maps], dim=1)


def cell_places(maps: Sequence[Tensor], strides: Sequence[int]) -> Tensor:
    """[1, cells, 3]: the x and y of each cell's middle, and its stride."""
    places = []
    for level, stride in zip(maps, strides, strict=True):
        rows, columns = level.shape[2:]
        x, y = torch.meshgrid(centres(columns, stride, level), centres(rows, stride, level), indexing="xy")
        places.append(torch.stack([x, y, torch.full_like(x, stride)])[None])
    return flatten_cells(places)


def take(rows: Tensor, index: Tensor) -> Tensor:
    """[B, N, D] at [B, K] gives [B, K, D]."""
    return rows.gather(1, index[..., None].expand(-1, -1, rows.shape[2]))


def best_candidates(scores: Sequence[Tensor], count: int, peak_window: int) -> Candidates:
    """The best `count` of each level's scores [B, classes, rows, columns] that beat all others in their window."""
    class_count = scores[0].shape[1]
    peaks = flatten_cells([_peaks(level, peak_window) for level in scores]).flatten(1)
    if peaks.shape[1] <= count:
        raise RunError(f"the model has only {peaks.shape[1]} candidates at this size, too few for its slots")
    best, index = peaks.topk(count + 1)
    cells = index[:, :-1] // class_count
    return Candidates(best[:, :-1], cells, index[:, :-1] - cells * class_count, best[:, -1:])


def _peaks(scores: Tensor, window: int) -> Tensor:
    rows, columns = scores.shape[2:]
    return scores * (scores >= functional.max_pool2d(scores, window, 1, padding=window // 2)[..., :rows, :columns])
