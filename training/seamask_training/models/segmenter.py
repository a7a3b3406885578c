"""What the training loop and the exporter need from a model of any family."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import torch
from torch import Tensor, nn

from seamask_serving.graph import MASK_GAIN, MASK_ZERO, Slots

MASK_STRIDE = 4


class Labels(NamedTuple):
    """The N objects of one training image, in its pixels."""

    classes: Tensor  # int64 [N]
    boxes: Tensor  # float32 [N, 4]: x0, y0, x1, y1
    masks: Tensor  # float32 [N, H / MASK_STRIDE, W / MASK_STRIDE]: the share of each cell that the object covers


class Segmenter(nn.Module, ABC):
    """Both methods take uint8 RGB pixels, [B, H, W, 3]."""

    @abstractmethod
    def forward(self, pixels: Tensor, threshold: Tensor | None = None) -> Slots[Tensor]:
        """With a `threshold` [B, 1], masks are drawn only for the candidates that reach it.

        Answers at that threshold are the same, but shapes then depend on the data, which TensorRT cannot have.
        """

    @abstractmethod
    def losses(self, pixels: Tensor, labels: list[Labels]) -> dict[str, Tensor]:
        """The weighted terms of the loss, by name."""


def slots_in_use(scores: Tensor, threshold: Tensor | None) -> int:
    """How many of the descending `scores` [B, K] reach the threshold in any image, and at least one."""
    if threshold is None:
        return scores.shape[1]
    count: int = (scores >= threshold).sum(1).max().clamp(min=1).item()  # type: ignore[assignment]
    torch._check(count >= 1)
    torch._check(count <= scores.shape[1])
    return count


def filled(slots: Slots[Tensor], count: int) -> Slots[Tensor]:
    """`slots`, with empty ones after them up to `count`."""
    spare = count - slots.slot_scores.shape[1]
    scores, classes, regions, masks = (
        torch.cat([each, each.new_zeros(each.shape[0], spare, *each.shape[2:])], dim=1) for each in slots[:4]
    )
    return Slots(scores, classes, regions, masks, slots.overflow_score)


def mask_bytes(logits: Tensor) -> Tensor:
    return (logits * MASK_GAIN + MASK_ZERO).clamp(0, 255).byte()
