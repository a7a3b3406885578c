"""An ImageNet backbone from timm that takes uint8 pixels."""

from collections.abc import Sequence
from typing import Any, Self

import timm
import torch
from huggingface_hub import try_to_load_from_cache
from timm.data.constants import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torch import Tensor, nn
from torch.nn import functional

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


class WideStem(nn.Module):
    """uint8 RGB [B, H, W, 3] to stride 4 in one convolution, which makes all that follows four times cheaper.

    It starts as a pretrained 3 x 3 stem of stride 2 on 2 x 2 means, and learns finer detail from there. Four pixels of
    a row are read as twelve channels, and the normalisation is in the kernel, so INT8 runs on the bytes as they come.
    """

    mean: Tensor
    std: Tensor

    def __init__(self, stem: nn.Conv2d, norm: PixelNorm) -> None:
        super().__init__()
        enlarged = functional.interpolate(stem.weight.detach(), scale_factor=2.0) / 4  # [C, 3, 6, 6]
        grouped = functional.pad(enlarged, (2, 0)).unflatten(3, (2, 4))  # [C, colour, row, group, pixel]
        self.weight = nn.Parameter(grouped.permute(0, 4, 1, 2, 3).flatten(1, 2).contiguous())
        self.register_buffer("mean", norm.mean.repeat(1, 4, 1, 1), persistent=False)
        self.register_buffer("std", norm.std.repeat(1, 4, 1, 1), persistent=False)

    def forward(self, pixels: Tensor) -> Tensor:
        _, height, width, _ = pixels.shape
        groups = pixels.float().reshape(-1, height, width // 4, 12).permute(0, 3, 1, 2)
        kernel = self.weight / self.std
        bias = -(kernel * self.mean).sum((1, 2, 3))
        return functional.conv2d(functional.pad(groups, (1, 0, 2, 0)), kernel, bias, stride=(4, 1))


class Backbone(nn.Module):
    """uint8 RGB [B, H, W, 3] to features at strides 4, 8, 16 and 32, and with a wide stem at 64 too."""

    def __init__(self, name: str, pretrained: bool, frozen: tuple[str, ...] = (), wide_stem: bool = False) -> None:
        """`frozen` names the first layers, which keep their pretrained weights and statistics."""
        super().__init__()
        stages = range(0 if wide_stem else 1, 5)
        cached = pretrained and try_to_load_from_cache(f"timm/{name}", "model.safetensors")
        source = {"file": cached} if isinstance(cached, str) else None  # or timm would ask the hub every time
        body: Any = timm.create_model(
            name, pretrained=pretrained, pretrained_cfg_overlay=source, features_only=True, out_indices=tuple(stages)
        )
        self.body: nn.Module = body
        self.channels: list[int] = body.feature_info.channels()
        self.frozen = frozen
        for layer in self.frozen:
            self.body.get_submodule(layer).requires_grad_(False)
        norm = PixelNorm(body.pretrained_cfg["mean"], body.pretrained_cfg["std"])
        self.normalise = nn.Identity() if wide_stem else norm
        if wide_stem:
            body.conv_stem = WideStem(body.conv_stem, norm)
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
