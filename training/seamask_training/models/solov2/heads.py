"""The two necks and heads: the paper's, on S x S grids, and the lite one, with a cell for each feature pixel."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from seamask_training.models.attention import ATTENTION
from seamask_training.models.cells import cell_places, flatten_cells, take
from seamask_training.models.fpn import FeaturePyramid
from seamask_training.models.layers import (
    add_coarser,
    centres,
    class_predictor,
    conv_bn,
    conv_gn,
    predictor,
    separable,
    with_coordinates,
)
from seamask_training.models.segmenter import MASK_STRIDE
from seamask_training.models.solov2.config import Solov2Config

GRIDS = (40, 36, 24, 16, 12)
PIXEL_STRIDES = (8, 16, 32, 64)
POSITION_TERMS = 5  # an ellipse's centre and radii, and a bias


class HeadMaps(NamedTuple):
    class_logits: list[Tensor]  # for each level, [B, classes, rows, columns]
    kernels: list[Tensor]  # for each level, [B, D, rows, columns]
    mask_feature: Tensor  # [B, kernel_width, H / 4, W / 4]


class Head(nn.Module):
    """Backbone features to `HeadMaps`."""

    def cell_sizes(self, maps: HeadMaps) -> list[tuple[float, float]]:
        """The height and width of each level's cells, in pixels."""
        height, width = (side * MASK_STRIDE for side in maps.mask_feature.shape[2:])
        return [(height / level.shape[2], width / level.shape[3]) for level in maps.class_logits]

    def cell_kernels(self, maps: HeadMaps, cells: Tensor) -> Tensor:
        """[B, K, D]: for each of `cells` [B, K], all that `mask_logits` needs."""
        return take(flatten_cells(maps.kernels), cells).float()

    def mask_logits(self, kernels: Tensor, mask_feature: Tensor) -> Tensor:
        """The dynamic 1 x 1 convolution: [B, K, D] on [B, C, h, w] gives [B, K, h, w]."""
        responses = kernels[..., : mask_feature.shape[1]] @ as_rows(mask_feature)
        return self.placed(responses.unflatten(2, mask_feature.shape[2:]), kernels)

    def placed(self, responses: Tensor, kernels: Tensor) -> Tensor:
        """The logits, from the responses [B, K, h, w] to `kernels`."""
        return responses


def as_rows(mask_feature: Tensor) -> Tensor:
    """[B, C, h, w] to [B, C, h * w], as it lies in memory."""
    return mask_feature.permute(0, 2, 3, 1).flatten(1, 2).transpose(1, 2)


class GridHead(Head):
    """SOLOv2's light head, behind a pyramid with attention on every output."""

    def __init__(self, channels: Sequence[int], classes: int, config: Solov2Config) -> None:
        super().__init__()
        width, depth = config.width, config.kernel_width
        lateral, output = partial(nn.Conv2d, kernel_size=1), partial(nn.Conv2d, kernel_size=3, padding=1)
        self.pyramid = FeaturePyramid(channels, width, lateral, output)
        self.attention = ATTENTION[config.attention](width)
        self.classes = nn.Sequential(conv_gn(width, width), conv_gn(width, width), class_predictor(width, classes, 3))
        self.kernels = nn.Sequential(conv_gn(width + 2, width), conv_gn(width, width), predictor(width, depth, 3))
        self.to_stride_4 = nn.ModuleList([conv_gn(width, depth)])
        for doublings, inputs in ((1, width), (2, width), (3, width + 2)):
            stages = [conv_gn(depth if stage else inputs, depth) for stage in range(doublings)]
            double = nn.Upsample(scale_factor=2.0, mode="bilinear")
            self.to_stride_4.append(nn.Sequential(*(layer for stage in stages for layer in (stage, double))))
        self.mask_feature = conv_gn(depth, depth, 1)

    def forward(self, features: Sequence[Tensor]) -> HeadMaps:
        levels = self.pyramid(features)
        levels = [self.attention(level) for level in (*levels, levels[-1][..., ::2, ::2])]
        sources = [*levels[:3], with_coordinates(levels[3])]
        first, *rest = (branch(level) for branch, level in zip(self.to_stride_4, sources, strict=True))
        cells = [
            functional.interpolate(with_coordinates(level), size=(grid, grid), mode="bilinear")
            for level, grid in zip(levels, GRIDS, strict=True)
        ]
        return HeadMaps(
            [self.classes(level[:, :-2]) for level in cells],
            [self.kernels(level) for level in cells],
            self.mask_feature(sum(rest, first)),
        )


class PixelHead(Head):
    """A narrow head of separable convolutions.

    Its mask feature has no coordinate channels, which INT8 would blur. Each kernel instead ends with an ellipse,
    relative to its cell, whose quadratic falls away from the object and so parts it from others that look alike.
    """

    def __init__(self, channels: Sequence[int], classes: int, config: Solov2Config) -> None:
        super().__init__()
        width, narrow, depth = config.width, config.width // 2, config.kernel_width
        self.deepen = conv_bn(channels[2], width, 3)  # behind a wide stem the finer features are only a few layers deep
        self.pyramid = FeaturePyramid([width, *channels[3:]], width, partial(conv_bn, activate=False), separable)
        self.attention = ATTENTION[config.attention](width)
        # Stride 8 has three quarters of all cells, so it is half as wide.
        self.fine_lateral = conv_bn(channels[1], narrow, 3, activate=False)
        self.fine_context = conv_bn(width, narrow, activate=False)
        self.fine = nn.Sequential(nn.ReLU(), conv_bn(narrow, narrow, 3), ATTENTION[config.attention](narrow))
        self.towers = nn.ModuleList([conv_bn(narrow, narrow, 3)])
        self.towers.extend(nn.Sequential(*(separable(width, width, 5) for _ in range(2))) for _ in PIXEL_STRIDES[1:])
        widths = narrow, width, width, width
        self.classes = nn.ModuleList(class_predictor(each, classes, 1) for each in widths)
        self.kernels = nn.ModuleList(predictor(each, depth + POSITION_TERMS, 1) for each in widths)
        self.context = nn.Sequential(separable(width, width, 5), conv_bn(width, narrow))
        self.coarse = nn.Sequential(conv_bn(narrow, narrow, 3), conv_bn(narrow, depth, activate=False))
        self.detail = conv_bn(channels[0], depth, activate=False)
        self.mask_feature = nn.Sequential(nn.ReLU(), conv_bn(depth, depth, 3, activate=False))

    def forward(self, features: Sequence[Tensor]) -> HeadMaps:
        detail, fine, middle, *rest = features
        levels = [self.attention(level) for level in self.pyramid([self.deepen(middle), *rest])]
        levels.insert(0, self.fine(add_coarser(self.fine_lateral(fine), self.fine_context(levels[0]))))
        towers = [tower(level) for tower, level in zip(self.towers, levels, strict=True)]
        coarse = self.coarse(add_coarser(levels[0], self.context(add_coarser(levels[1], levels[2]))))
        return HeadMaps(
            [predict(tower) for predict, tower in zip(self.classes, towers, strict=True)],
            [predict(tower) for predict, tower in zip(self.kernels, towers, strict=True)],
            self.mask_feature(add_coarser(self.detail(detail), coarse)),
        )

    def cell_sizes(self, maps: HeadMaps) -> list[tuple[float, float]]:
        return [(stride, stride) for stride in PIXEL_STRIDES]

    def cell_kernels(self, maps: HeadMaps, cells: Tensor) -> Tensor:
        """Each cell's kernel, then its x, y and stride."""
        return torch.cat([super().cell_kernels(maps, cells), cell_places(maps.kernels, PIXEL_STRIDES)[0][cells]], dim=2)

    def placed(self, responses: Tensor, kernels: Tensor) -> Tensor:
        height, width = responses.shape[2:]
        shift, log_radius, bias, cell, stride = kernels[..., -POSITION_TERMS - 3 :].split([2, 2, 1, 2, 1], dim=2)
        centre, radius = cell + shift * stride, 2 * stride * log_radius.clamp(-3, 3).exp()
        across = ((centres(width, MASK_STRIDE, kernels) - centre[..., :1]) / radius[..., :1]).clamp(-16, 16)
        down = ((centres(height, MASK_STRIDE, kernels) - centre[..., 1:]) / radius[..., 1:]).clamp(-16, 16)
        return torch.sub(responses + (bias - down * down)[..., :, None], (across * across)[..., None, :])
