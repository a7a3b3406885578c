"""Small building blocks."""

import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

Block = Callable[[int, int], nn.Module]  # from input and output channels


class DepthwiseConv(nn.Conv2d):
    """Stays in float32 on a CPU, where the backward pass in bf16 is up to ten times slower."""

    def __init__(self, channels: int, kernel_size: int, stride: int = 1) -> None:
        super().__init__(channels, channels, kernel_size, stride, kernel_size // 2, groups=channels, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        if not torch.is_autocast_enabled("cpu"):
            return super().forward(x)
        with torch.autocast("cpu", enabled=False):
            return super().forward(x.float()).to(x.dtype)


def conv_bn(inputs: int, outputs: int, kernel_size: int = 1, activate: bool = True, stride: int = 1) -> nn.Sequential:
    conv = nn.Conv2d(inputs, outputs, kernel_size, stride, kernel_size // 2, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True) if activate else nn.Identity())


def conv_gn(inputs: int, outputs: int, kernel_size: int = 3) -> nn.Sequential:
    conv = nn.Conv2d(inputs, outputs, kernel_size, padding=kernel_size // 2, bias=False)
    nn.init.normal_(conv.weight, std=0.01)
    return nn.Sequential(conv, nn.GroupNorm(32, outputs), nn.ReLU(inplace=True))


def separable(inputs: int, outputs: int, kernel_size: int = 3, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(DepthwiseConv(inputs, kernel_size, stride), *conv_bn(inputs, outputs))


def predictor(inputs: int, outputs: int, kernel_size: int, bias: float = 0.0) -> nn.Conv2d:
    conv = nn.Conv2d(inputs, outputs, kernel_size, padding=kernel_size // 2)
    nn.init.normal_(conv.weight, std=0.01)
    conv.bias = nn.Parameter(torch.full((outputs,), float(bias)))
    return conv


def class_predictor(inputs: int, classes: int, kernel_size: int) -> nn.Conv2d:
    return predictor(inputs, classes, kernel_size, bias=-math.log(99))  # every score starts at 0.01


def add_coarser(x: Tensor, coarser: Tensor) -> Tensor:
    """`coarser` has half the rows and columns, rounded up."""
    return x + functional.interpolate(coarser, scale_factor=2.0)[..., : x.shape[2], : x.shape[3]]


def sampling_grid(across: Tensor, down: Tensor) -> Tensor:
    """GridSample's [..., rows, columns, 2] from x [..., 1, columns] and y [..., rows, 1], in one sum."""
    axes = torch.eye(2, device=across.device)
    columns = across.shape[-1]  # x and y take turns along one axis, because a last axis of 2 is slow on a CPU
    return torch.unflatten((across[..., None] * axes[0]).flatten(-2) + down * axes[1].repeat(columns), -1, (columns, 2))


def constant(values: Sequence[float], like: Tensor) -> Tensor:
    """Made on the device of `like`, because a CUDA graph cannot hold a copy from the host."""
    return torch.cat([like.new_full((1,), value) for value in values])


def centres(count: int, step: float, like: Tensor) -> Tensor:
    """The middles of `count` cells that are `step` wide, in float32 on the device of `like`."""
    return (torch.arange(count, device=like.device, dtype=torch.float32) + 0.5) * step


def with_coordinates(x: Tensor) -> Tensor:
    """CoordConv's input: `x` with two more channels that run from -1 to 1 across and down."""
    across = torch.linspace(-1, 1, x.shape[3], device=x.device, dtype=x.dtype)
    down = torch.linspace(-1, 1, x.shape[2], device=x.device, dtype=x.dtype)
    grid = torch.stack(torch.meshgrid(across, down, indexing="xy"))
    return torch.cat([x, grid.expand(x.shape[0], -1, -1, -1)], dim=1)
