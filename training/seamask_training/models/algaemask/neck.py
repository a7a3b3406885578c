"""The multi-scale fusion module: SEPC, then a feature pyramid (Eq. 15 to 19)."""

from collections.abc import Sequence

from torch import Tensor, nn

from seamask_training.models.algaemask.config import AlgaeMaskConfig
from seamask_training.models.algaemask.sepc import Sepc
from seamask_training.models.fpn import top_down
from seamask_training.models.layers import conv_bn, separable


class Neck(nn.Module):
    """Features at strides 8, 16 and 32 to the pyramid's levels, from stride 8 up."""

    def __init__(self, channels: Sequence[int], config: AlgaeMaskConfig) -> None:
        super().__init__()
        width, further = config.width, len(config.level_limits) + 1 - len(channels)
        self.inputs = nn.ModuleList(conv_bn(inputs, width, activate=False) for inputs in channels)
        self.sepc = Sepc(width, config.sepc_width) if config.sepc_width else nn.Identity()
        self.laterals = nn.ModuleList(
            separable(width, width) if config.separable else nn.Conv2d(width, width, 3, padding=1) for _ in channels
        )
        self.further = nn.ModuleList(
            separable(width, width, 5, stride=2) if config.separable else nn.Conv2d(width, width, 3, 2, padding=1)
            for _ in range(further)
        )

    def forward(self, features: Sequence[Tensor]) -> list[Tensor]:
        fused = self.sepc([project(feature) for project, feature in zip(self.inputs, features, strict=True)])
        levels = top_down([lateral(level) for lateral, level in zip(self.laterals, fused, strict=True)])
        for halve in self.further:
            levels.append(halve(levels[-1]))
        return levels
