"""From boxes to masks, and to an estimate of each mask's IoU."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from seamask_training.models.algaemask.config import AlgaeMaskConfig
from seamask_training.models.algaemask.fcos import box_areas
from seamask_training.models.algaemask.sampling import roi_align
from seamask_training.models.layers import add_coarser, conv_bn, predictor, separable
from seamask_training.models.segmenter import MASK_STRIDE

ROI_SIZE = 14
ROI_STRIDES = (8, 16, 32)  # levels 3 to 5


class Rois(NamedTuple):
    """What was pooled for R boxes."""

    features: Tensor  # [R, C, 14, 14]
    classes: Tensor  # [R]
    detail: Tensor | None  # [R, 56, 56]: the dense map of the box's class


def roi_levels(boxes: Tensor, size: tuple[int, int]) -> Tensor:
    """Eq. 25 with a top level of 5, as an index into ROI_STRIDES: one level down each time the area halves."""
    share = box_areas(boxes) / math.prod(size)
    return (share > 1 / 2).long() + (share > 1 / 4).long()


def _conv_relu(inputs: int, outputs: int, stride: int = 1) -> nn.Sequential:
    """With no norm, because a batch may hold any number of boxes."""
    conv = nn.Conv2d(inputs, outputs, 3, stride, padding=1)
    nn.init.kaiming_normal_(conv.weight, nonlinearity="relu")
    return nn.Sequential(conv, nn.ReLU())


def _of_class(values: Tensor, classes: Tensor) -> Tensor:
    """[R, classes, N] to [R, N]."""
    chosen = classes[:, None] == torch.arange(values.shape[1], device=values.device)
    return (values * chosen[..., None]).sum(1)


class SpatialAttention(nn.Module):
    """CenterMask's gate on positions."""

    def __init__(self) -> None:
        super().__init__()
        self.gate = nn.Sequential(nn.Conv2d(2, 1, 3, padding=1), nn.Sigmoid())

    def forward(self, x: Tensor) -> Tensor:
        return torch.mul(x, self.gate(torch.stack([x.amax(1), x.mean(1)], dim=1)))


class ClassMaps(nn.Module):
    """Logits for each class at stride 4. They carry the ragged edges and holes that 28 x 28 cannot."""

    def __init__(self, detail_channels: int, width: int, classes: int) -> None:
        super().__init__()
        self.coarse = nn.Sequential(separable(width, 32), conv_bn(32, 16, activate=False))
        self.detail = conv_bn(detail_channels, 16, activate=False)
        self.predict = nn.Sequential(nn.ReLU(), predictor(16, classes, 3, bias=-2))

    def forward(self, detail: Tensor, finest_level: Tensor) -> Tensor:
        logits: Tensor = self.predict(add_coarser(self.detail(detail), self.coarse(finest_level)))
        return logits


class MaskHead(nn.Module):
    def __init__(self, classes: int, config: AlgaeMaskConfig) -> None:
        super().__init__()
        width, narrow = config.mask_width, config.mask_width < config.width
        self.samples = config.roi_samples
        self.narrow = nn.ModuleList(conv_bn(config.width, width) if narrow else nn.Identity() for _ in ROI_STRIDES)
        self.masks = nn.Sequential(
            *(_conv_relu(width, width) for _ in range(config.mask_convs)),
            SpatialAttention() if config.spatial_attention else nn.Identity(),
            nn.ConvTranspose2d(width, config.iou_width, 2, stride=2),
            nn.ReLU(),
            predictor(config.iou_width, classes, 1),
        )
        inner, hidden = config.iou_width, config.iou_hidden
        self.iou = nn.Sequential(
            _conv_relu(width + 1, inner),
            *(_conv_relu(inner, inner) for _ in range(config.mask_convs - 2)),
            _conv_relu(inner, inner, stride=2),
            nn.Flatten(),
            nn.Linear(inner * (ROI_SIZE // 2) ** 2, hidden),
            nn.ReLU(),
            nn.Linear(hidden, hidden),
            nn.ReLU(),
            nn.Linear(hidden, classes),
        )

    def pool(self, levels: Sequence[Tensor], class_maps: Tensor | None, boxes: Tensor, classes: Tensor) -> Rois:
        """`boxes` is [B, K, 4] and `classes` [B, K], so R is B * K."""
        size = levels[0].shape[2] * ROI_STRIDES[0], levels[0].shape[3] * ROI_STRIDES[0]
        maps = [narrow(level) for narrow, level in zip(self.narrow, levels, strict=False)]
        features = roi_align(maps, ROI_STRIDES, boxes, roi_levels(boxes, size), ROI_SIZE, self.samples)
        detail = None
        if class_maps is not None:
            planes = class_maps.split(1, dim=1)
            detail = roi_align(planes, [MASK_STRIDE] * len(planes), boxes, classes, 4 * ROI_SIZE).flatten(1, 2)
        return Rois(features, classes.flatten(), detail)

    def forward(self, rois: Rois) -> tuple[Tensor, Tensor]:
        """The logits of each box's mask, [R, side, side], and the IoU that it is expected to have, [R]."""
        side = 2 * ROI_SIZE
        logits = _of_class(self.masks(rois.features).flatten(2), rois.classes).float().unflatten(1, (side, side))
        if rois.detail is not None:  # a product, which on so few channels is ten times quicker than a resize
            double = functional.interpolate(torch.eye(side, device=logits.device)[None], 2 * side, mode="linear")[0]
            with torch.autocast(logits.device.type, enabled=False):
                logits = double.T @ (logits @ double) + rois.detail
        shrunk = functional.max_pool2d(logits.detach()[:, None], logits.shape[2] // ROI_SIZE).sigmoid()
        iou = _of_class(self.iou(torch.cat([rois.features, shrunk], dim=1))[..., None], rois.classes)
        return logits, 0.5 + iou[:, 0].float() / 4  # linear: under an L2 loss a sigmoid saturates and stops learning
