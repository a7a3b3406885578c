"""Batches of scenes. Each depends only on the seed and its step, so a resumed run sees what it would have seen."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from seamask.images import Size
from seamask_training.data.composer import Composer
from seamask_training.models.segmenter import Labels


class Batch(NamedTuple):
    pixels: Tensor  # uint8 [B, H, W, 3]
    labels: list[Labels]


class Batches(Dataset[Batch]):
    """Steps take turns among `shapes`, each a number of scenes and their size."""

    def __init__(self, composer: Composer, shapes: Sequence[tuple[int, Size]], seed: int) -> None:
        self.composer, self.shapes, self.seed = composer, shapes, seed

    def __getitem__(self, step: int) -> Batch:
        rng = np.random.default_rng([self.seed, step])
        count, size = self.shapes[step % len(self.shapes)]
        scenes = [self.composer.compose(size, rng) for _ in range(count)]
        pixels = torch.from_numpy(np.stack([scene.pixels for scene in scenes]))
        return Batch(pixels, [scene.labels() for scene in scenes])
