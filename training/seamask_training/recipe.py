"""How a model is trained: the optimiser, its schedule and the scenes that it sees."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Literal

import torch
from torch import nn

from seamask.images import Size
from seamask_training.scenes.composer import Augmentation


@dataclass(frozen=True)
class Recipe:
    """The defaults are SOLOv2's 36-epoch recipe."""

    batches: tuple[tuple[int, Size], ...] = ((16, (448, 768)),)  # scenes and their size; steps take turns
    epochs: float = 36
    steps: int | None = None  # if set, the length of a run whatever the dataset's size
    optimizer: Literal["sgd", "adamw"] = "sgd"
    learning_rate: float = 0.01
    backbone_rate: float = 1.0  # for the pretrained layers, as a share of the learning rate
    weight_decay: float = 1e-4
    warm_up: float = 0.03  # as a share of the run
    decay: Literal["steps", "cosine"] = "steps"
    max_gradient_norm: float = 35.0
    average_weights: bool = False  # validate and keep an exponential moving average
    augmentation: Augmentation = field(default_factory=Augmentation)

    def scaled(self, batch_scale: int, devices: int) -> "Recipe":
        """With `batch_scale` times the scenes on each device, and the learning rate that suits their sum."""
        rate = self.learning_rate * (batch_scale * devices) ** (1 if self.optimizer == "sgd" else 0.5)
        batches = tuple((count * batch_scale, size) for count, size in self.batches)
        steps = self.steps and math.ceil(self.steps / (batch_scale * devices))
        return replace(self, batches=batches, learning_rate=rate, steps=steps, epochs=self.epochs / devices)

    def default_steps(self, photos: int) -> int:
        scenes_per_step = sum(count for count, _ in self.batches) / len(self.batches)
        return self.steps or max(500, math.ceil(self.epochs * photos / scenes_per_step))

    def rate_factor(self, progress: float) -> float:
        """The share of the full learning rate at a point of the run, from 0 to 1."""
        warm = min(1.0, 0.01 + progress / self.warm_up)
        if self.decay == "steps":
            return warm * 0.1 ** ((progress >= 27 / 36) + (progress >= 33 / 36))
        return warm * (0.01 + 0.99 * (1 + math.cos(math.pi * progress)) / 2)

    def build_optimizer(self, named_parameters: Iterable[tuple[str, nn.Parameter]]) -> torch.optim.Optimizer:
        """Each group remembers its `full_lr`. Biases and norms do not decay."""
        members: dict[tuple[float, float], list[nn.Parameter]] = {}
        for name, parameter in named_parameters:
            if parameter.requires_grad:
                rate = self.learning_rate * (self.backbone_rate if ".body." in name else 1)
                members.setdefault((rate, self.weight_decay if parameter.ndim > 1 else 0), []).append(parameter)
        groups = [
            {"params": parameters, "lr": rate, "full_lr": rate, "weight_decay": decay}
            for (rate, decay), parameters in members.items()
        ]
        if self.optimizer == "sgd":
            return torch.optim.SGD(groups, momentum=0.9)
        return torch.optim.AdamW(groups, betas=(0.9, 0.99), foreach=True)
