"""What the training loop and the exporter need from a model of any family."""

from abc import ABC, abstractmethod
from typing import NamedTuple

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
    def forward(self, pixels: Tensor) -> Slots[Tensor]: ...

    @abstractmethod
    def losses(self, pixels: Tensor, labels: list[Labels]) -> dict[str, Tensor]:
        """The weighted terms of the loss, by name."""


def mask_bytes(logits: Tensor) -> Tensor:
    return (logits * MASK_GAIN + MASK_ZERO).clamp(0, 255).byte()
