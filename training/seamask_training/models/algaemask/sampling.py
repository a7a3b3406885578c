"""Deformable convolution and RoIAlign, written with GridSample so that TensorRT needs no plugin."""

from collections.abc import Sequence
from itertools import accumulate

import torch
from torch import Tensor, nn
from torch.nn import functional

from seamask_training.models.layers import centres, constant, sampling_grid


def deform_conv(x: Tensor, offsets: Tensor, weight: Tensor, stride: int) -> Tensor:
    """A 3 x 3 deformable convolution with padding 1. `offsets` is [B, 18, h, w]: y then x, for each tap."""
    channels, height, width = x.shape[1:]
    rows, columns = offsets.shape[2:]
    taps = torch.arange(3, device=x.device) - 1
    down = taps[:, None] + centres(rows, stride, x) + (1 - stride) / 2  # [3, h], in pixels from the top edge
    across = taps[:, None] + centres(columns, stride, x) + (1 - stride) / 2
    regular = sampling_grid(across[None, :, None], down[:, None, :, None]).reshape(9, rows, columns, 2)
    shift_y, shift_x = offsets.float().reshape(-1, 9, 2, rows * columns).split(1, dim=2)
    places = regular.flatten(1, 2).transpose(1, 2) + torch.cat([shift_x, shift_y], dim=2)  # [B, 9, 2, h * w]
    grid = (places * constant([2 / width, 2 / height], places)[:, None] - 1).transpose(2, 3)
    sampled = functional.grid_sample(x.float(), grid.reshape(-1, 9 * rows, columns, 2), align_corners=False)
    return functional.conv2d(sampled.reshape(-1, channels * 9, rows, columns), weight.flatten(1)[..., None, None])


class DeformConv(nn.Module):
    """Learns its offsets, which start at zero. The caller brings the kernel, so that several can share one."""

    def __init__(self, channels: int, stride: int = 1) -> None:
        super().__init__()
        self.stride = stride
        self.offsets = nn.Conv2d(channels, 18, 3, stride, padding=1)
        for parameter in self.offsets.parameters():
            nn.init.zeros_(parameter)

    def forward(self, x: Tensor, weight: Tensor) -> Tensor:
        return deform_conv(x, self.offsets(x), weight, self.stride)


def roi_align(
    maps: Sequence[Tensor], strides: Sequence[int], boxes: Tensor, choice: Tensor, size: int, samples: int = 1
) -> Tensor:
    """Pool each box [B, K, 4], which lies in the image, from the map that `choice` [B, K] names.

    The result is [B * K, C, size, size].

    The maps, widest first, are stacked into one tall map, so that each box is sampled once whatever its choice.
    """
    channels, _, width = maps[0].shape[1:]
    atlas = torch.cat([functional.pad(level, (0, width - level.shape[3])) for level in maps], dim=2)
    tops = accumulate((level.shape[2] for level in maps), initial=0)
    levels = zip(strides, tops, maps, strict=False)
    table = torch.stack([constant((stride, top, *level.shape[2:]), boxes) for stride, top, level in levels])
    stride, top, rows, columns = table[choice].split(1, dim=2)

    count = size * samples
    steps = centres(count, 1 / count, boxes)
    x0, y0, x1, y1 = (boxes / stride).split(1, dim=2)
    across = torch.minimum((x0 + (x1 - x0) * steps).clamp(min=0.5), columns - 0.5) * (2 / width) - 1
    down = (top + torch.minimum((y0 + (y1 - y0) * steps).clamp(min=0.5), rows - 0.5)) * (2 / atlas.shape[2]) - 1
    slots = boxes.shape[1]
    grid = sampling_grid(across[:, :, None], down[..., None]).reshape(-1, slots * count, count, 2)
    sampled = functional.grid_sample(atlas.float(), grid, align_corners=False)  # [B, C, K * count, count]
    rois = sampled.reshape(-1, channels, slots, count, count).transpose(1, 2).reshape(-1, channels, count, count)
    return functional.avg_pool2d(rois, samples) if samples > 1 else rois
