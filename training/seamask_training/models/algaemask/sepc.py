"""The scale-equalizing pyramid convolution (Eq. 11 to 14)."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from seamask_training.models.algaemask.sampling import DeformConv
from seamask_training.models.layers import conv_bn


class Sepc(nn.Module):
    """Each of three levels becomes the sum of convolutions on itself and on the levels beside it.

    The three kernels serve every level: plain convolutions make the finest, and deformable ones the others.
    """

    def __init__(self, channels: int, width: int) -> None:
        super().__init__()
        self.bottleneck = width < channels
        self.narrow = nn.ModuleList(conv_bn(channels, width) if self.bottleneck else nn.Identity() for _ in range(3))
        self.widen = nn.ModuleList(
            conv_bn(width, channels, activate=False) if self.bottleneck else nn.Identity() for _ in range(3)
        )
        self.finer, self.same, self.coarser = (nn.Conv2d(width, width, 3, padding=1, bias=False) for _ in range(3))
        self.deform_finer, self.deform_same, self.deform_coarser = (DeformConv(width, stride) for stride in (2, 1, 1))
        self.norms = nn.ModuleList(nn.Sequential(nn.BatchNorm2d(width), nn.ReLU()) for _ in range(3))

    def forward(self, levels: Sequence[Tensor]) -> list[Tensor]:
        p1, p2, p3 = (narrow(level) for narrow, level in zip(self.narrow, levels, strict=True))

        def from_finer_and_same(finer: Tensor, same: Tensor) -> Tensor:
            return torch.add(self.deform_finer(finer, self.finer.weight), self.deform_same(same, self.same.weight))

        sums = (
            self.same(p1) + functional.interpolate(self.coarser(p2), scale_factor=2.0),
            from_finer_and_same(p1, p2)
            + functional.interpolate(self.deform_coarser(p3, self.coarser.weight), scale_factor=2.0),
            from_finer_and_same(p2, p3),
        )
        fused = [widen(norm(x)) for widen, norm, x in zip(self.widen, self.norms, sums, strict=True)]
        return [x + level for x, level in zip(fused, levels, strict=True)] if self.bottleneck else fused
