"""A feature pyramid."""

from collections.abc import Sequence

from torch import Tensor, nn

from seamask_training.models.layers import Block, add_coarser


def top_down(levels: Sequence[Tensor]) -> list[Tensor]:
    """Add to each level, finest first, all the coarser ones."""
    merged = list(levels)
    for level in reversed(range(len(merged) - 1)):
        merged[level] = add_coarser(merged[level], merged[level + 1])
    return merged


class FeaturePyramid(nn.Module):
    """Features, finest first, to as many maps of `width` channels."""

    def __init__(self, channels: Sequence[int], width: int, lateral: Block, output: Block) -> None:
        super().__init__()
        self.laterals = nn.ModuleList(lateral(inputs, width) for inputs in channels)
        self.outputs = nn.ModuleList(output(width, width) for _ in channels)

    def forward(self, features: Sequence[Tensor]) -> list[Tensor]:
        merged = top_down([lateral(feature) for lateral, feature in zip(self.laterals, features, strict=True)])
        return [output(x) for output, x in zip(self.outputs, merged, strict=True)]
