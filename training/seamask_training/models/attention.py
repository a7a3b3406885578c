"""GALA, and the attention blocks that its paper compares it with. Each keeps the shape of its input."""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn


class SqueezeExcitation(nn.Module):
    """Weighs each channel by the mean of the whole map (Eq. 1 and 2)."""

    def __init__(self, channels: int, reduction: int = 16) -> None:
        super().__init__()
        self.squeeze = nn.Conv2d(channels, channels // reduction, 1, bias=False)
        self.excite = nn.Conv2d(channels // reduction, channels, 1, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        return x * torch.sigmoid(self.excite(self.squeeze(x.mean((2, 3), keepdim=True)).relu()))


class CoordinateAttention(nn.Module):
    """Weighs each row and each column of each channel by its own mean (Eq. 3 to 5)."""

    def __init__(self, channels: int, reduction: int = 32) -> None:
        super().__init__()
        hidden = max(8, channels // reduction)
        # GroupNorm, because one block serves every pyramid level and their statistics differ.
        self.mix = nn.Sequential(nn.Conv2d(channels, hidden, 1), nn.GroupNorm(1, hidden), nn.Hardswish())
        self.rows = nn.Conv2d(hidden, channels, 1)
        self.columns = nn.Conv2d(hidden, channels, 1)

    def forward(self, x: Tensor) -> Tensor:
        strips = torch.cat([x.mean(3, keepdim=True), x.mean(2, keepdim=True).transpose(2, 3)], dim=2)  # [B, C, H+W, 1]
        rows, columns = self.mix(strips).split(list(x.shape[2:]), dim=2)
        return x * torch.sigmoid(self.rows(rows)) * torch.sigmoid(self.columns(columns)).transpose(2, 3)


class Gala(nn.Sequential):
    """Global, then local attention."""

    def __init__(self, channels: int) -> None:
        super().__init__(SqueezeExcitation(channels), CoordinateAttention(channels))


class EfficientChannelAttention(nn.Module):
    """Weighs each channel by the means of its neighbouring channels."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        size = int((math.log2(channels) + 1) / 2) | 1
        self.conv = nn.Conv1d(1, 1, size, padding=size // 2, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        return x * torch.sigmoid(self.conv(x.mean((2, 3))[:, None]))[:, 0, :, None, None]


class SpatialChannelExcitation(nn.Module):
    """The sum of a gate on channels and a gate on positions."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.channels = SqueezeExcitation(channels)
        self.positions = nn.Conv2d(channels, 1, 1)

    def forward(self, x: Tensor) -> Tensor:
        return torch.add(self.channels(x), x * torch.sigmoid(self.positions(x)))


class TripletAttention(nn.Module):
    """The mean of three gates, each over two of the axes with the third pooled away."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.gates = nn.ModuleList(
            nn.Sequential(nn.Conv2d(2, 1, 7, padding=3, bias=False), nn.GroupNorm(1, 1), nn.Sigmoid()) for _ in range(3)
        )

    def forward(self, x: Tensor) -> Tensor:
        weights = []
        for axis, gate in enumerate(self.gates, start=1):
            pooled = torch.stack([x.amax(axis), x.mean(axis)], dim=1)
            weights.append(gate(pooled)[:, 0].unsqueeze(axis))
        return torch.mul(x, (weights[0] + weights[1] + weights[2]) / 3)


ATTENTION: dict[str, Callable[[int], nn.Module]] = {
    "none": nn.Identity,
    "se": SqueezeExcitation,
    "ca": CoordinateAttention,
    "eca": EfficientChannelAttention,
    "scse": SpatialChannelExcitation,
    "triplet": TripletAttention,
    "gala": Gala,
}
