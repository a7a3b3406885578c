"""An ImageNet backbone from timm that takes uint8 pixels."""

from collections.abc import Sequence
from typing import Any, Self

import timm
import torch
from timm.data.constants import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torch import Tensor, nn

from seamask_training.models.layers import DepthwiseConv


class PixelNorm(nn.Module):
    """uint8 RGB [B, H, W, 3] to normalised [B, 3, H, W]."""

    mean: Tensor
    std: Tensor

    def __init__(
        self, mean: Sequence[float] = IMAGENET_DEFAULT_MEAN, std: Sequence[float] = IMAGENET_DEFAULT_STD
    ) -> None:
        super().__init__()
        for name, values in (("mean", mean), ("std", std)):
            self.register_buffer(name, torch.tensor(values).view(1, 3, 1, 1) * 255, persistent=False)

    def forward(self, pixels: Tensor) -> Tensor:
        # TensorRT accepts no operation on uint8 but a cast, so that comes first.
        return (pixels.float().permute(0, 3, 1, 2) - self.mean) / self.std


class Backbone(nn.Module):
    """uint8 RGB [B, H, W, 3] to features at strides 4, 8, 16 and 32."""

    def __init__(self, name: str, frozen: tuple[str, ...], pretrained: bool) -> None:
        """`frozen` names the first layers, which keep their pretrained weights and statistics."""
        super().__init__()
        body: Any = timm.create_model(name, pretrained=pretrained, features_only=True, out_indices=(1, 2, 3, 4))
        self.body: nn.Module = body
        self.channels: list[int] = body.feature_info.channels()
        self.frozen = frozen
        for layer in self.frozen:
            self.body.get_submodule(layer).requires_grad_(False)
        self.normalise = PixelNorm(body.pretrained_cfg["mean"], body.pretrained_cfg["std"])
        for path, conv in list(self.body.named_modules()):
            if isinstance(conv, nn.Conv2d) and conv.groups == conv.in_channels:
                replacement = DepthwiseConv(conv.in_channels, conv.kernel_size[0], conv.stride[0])
                replacement.weight = conv.weight
                self.body.set_submodule(path, replacement)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for layer in self.frozen:
            self.body.get_submodule(layer).eval()
        return self

    def forward(self, pixels: Tensor) -> list[Tensor]:
        features: list[Tensor] = self.body(self.normalise(pixels))
        return features
