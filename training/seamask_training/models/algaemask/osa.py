"""One-shot aggregation blocks, their attention, and the backbones made of them."""

import math

import torch
from torch import Tensor, nn

from seamask_training.models.algaemask.config import AlgaeMaskConfig, Stage
from seamask_training.models.backbone import Backbone, PixelNorm
from seamask_training.models.layers import add_coarser, conv_bn


class DualAttention(nn.Module):
    """Position attention (Eq. 6 to 8) and channel attention (Eq. 3 to 5) side by side, summed (Eq. 9)."""

    def __init__(self, channels: int, scaled: bool) -> None:
        super().__init__()
        self.scaled = scaled
        self.query, self.key, self.value = (nn.Conv2d(channels, channels, 1) for _ in range(3))
        self.alpha, self.beta = nn.Parameter(torch.zeros(1)), nn.Parameter(torch.zeros(1))

    def forward(self, x: Tensor) -> Tensor:
        query, key, value, flat = (y.flatten(2).float() for y in (self.query(x), self.key(x), self.value(x), x))
        channels, positions = flat.shape[1:]
        with torch.autocast(x.device.type, enabled=False):  # the logits overflow FP16
            between_positions = query.transpose(1, 2) @ key / (math.sqrt(channels) if self.scaled else 1)  # [B, N, N]
            between_channels = flat @ flat.transpose(1, 2) / (positions if self.scaled else 1)  # [B, C, C]
            attended = self.alpha * (value @ between_positions.softmax(2).transpose(1, 2))
            attended = attended + self.beta * (between_channels.softmax(2) @ flat)
        return 2 * x + attended.reshape(x.shape).to(x.dtype)


class EffectiveSqueezeExcitation(nn.Module):
    """eSE: a gate on channels with no bottleneck."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.gate = nn.Sequential(nn.Conv2d(channels, channels, 1), nn.Hardsigmoid())

    def forward(self, x: Tensor) -> Tensor:
        return torch.mul(x, self.gate(x.mean((2, 3), keepdim=True)))


class OsaBlock(nn.Module):
    """A chain of convolutions whose results are all fused at once (Eq. 1 and 2)."""

    def __init__(self, inputs: int, stage: Stage, scaled_attention: bool) -> None:
        super().__init__()
        widths = [inputs, *[stage.width] * stage.depth]
        self.chain = nn.ModuleList(conv_bn(width, stage.width, 3) for width in widths[:-1])
        self.fuse = conv_bn(sum(widths), stage.outputs)
        self.attention: nn.Module = nn.Identity()
        if stage.block == "osa-v2":
            self.attention = EffectiveSqueezeExcitation(stage.outputs)
        elif stage.block == "osa-v3":
            self.attention = DualAttention(stage.outputs, scaled_attention)
        self.residual = stage.block != "osa" and inputs == stage.outputs  # Eq. 10 needs equal channels

    def forward(self, x: Tensor) -> Tensor:
        results = [x]
        for conv in self.chain:
            results.append(conv(results[-1]))
        fused: Tensor = self.attention(self.fuse(torch.cat(results, dim=1)))
        return fused + x if self.residual else fused


def _stage(inputs: int, stage: Stage, scaled_attention: bool) -> nn.Sequential:
    blocks = (OsaBlock(stage.outputs if index else inputs, stage, scaled_attention) for index in range(stage.blocks))
    return nn.Sequential(*blocks)


class OsaBackbone(nn.Module):
    """uint8 RGB [B, H, W, 3] to features at strides 4, 8, 16 and 32."""

    def __init__(self, config: AlgaeMaskConfig) -> None:
        super().__init__()
        self.channels = [stage.outputs for stage in config.stages]
        self.stem = nn.Sequential(
            PixelNorm(), conv_bn(3, 64, 3, stride=2), conv_bn(64, 64, 3), conv_bn(64, 128, 3, stride=2)
        )
        self.stages = nn.ModuleList(
            _stage(inputs, stage, config.scaled_attention)
            for inputs, stage in zip([128, *self.channels], config.stages, strict=False)
        )
        self.pool = nn.MaxPool2d(3, stride=2, padding=1)

    def forward(self, pixels: Tensor) -> list[Tensor]:
        features: list[Tensor] = []
        for stage in self.stages:
            features.append(stage(self.pool(features[-1]) if features else self.stem(pixels)))
        return features


class MobileOsaBackbone(nn.Module):
    """The same, from a pretrained backbone with OSA stages on the sum of its last two."""

    def __init__(self, name: str, config: AlgaeMaskConfig, pretrained: bool) -> None:
        super().__init__()
        self.mobile = Backbone(name, pretrained, wide_stem=True)
        inputs = config.stages[0].outputs
        self.project = nn.ModuleList(conv_bn(each, inputs, activate=False) for each in self.mobile.channels[-2:])
        self.stages = nn.Sequential(nn.ReLU())
        for stage in config.stages:
            self.stages.append(_stage(inputs, stage, config.scaled_attention))
            inputs = stage.outputs
        self.channels = [*self.mobile.channels[:-2], inputs]

    def forward(self, pixels: Tensor) -> list[Tensor]:
        *early, fine, coarse = self.mobile(pixels)
        return [*early, self.stages(add_coarser(self.project[0](fine), self.project[1](coarse)))]
