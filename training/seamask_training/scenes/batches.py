"""Batches of scenes. Each depends only on the seed and its number, so a resumed run sees what it would have seen."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from seamask.images import Size
from seamask_serving import frames
from seamask_training.models.segmenter import MASK_STRIDE, Labels
from seamask_training.scenes.composer import Composer
from seamask_training.scenes.scene import Scene


class Batch(NamedTuple):
    """The objects of all its scenes lie end to end, because each tensor costs a trip between processes and devices."""

    pixels: Tensor  # uint8 [B, H, W, 3]
    counts: list[int]  # of each scene's objects
    classes: Tensor
    boxes: Tensor
    masks: Tensor  # uint8

    @classmethod
    def of(cls, scenes: Sequence[Scene]) -> "Batch":
        height, width = (side // MASK_STRIDE for side in scenes[0].size)
        counts, classes, boxes, masks = [], [], [], []
        for scene in scenes:
            counts.append(len(objects := scene.visible_objects()))
            for class_id, mask in objects:
                x, y, box_width, box_height = cv2.boundingRect(mask)
                classes.append(class_id)
                boxes.append((x, y, x + box_width, y + box_height))
                masks.append(frames.resize(mask * np.uint8(255), (height, width)))
        return cls(
            torch.from_numpy(np.stack([scene.pixels for scene in scenes])),
            counts,
            torch.tensor(classes, dtype=torch.int64),
            torch.tensor(boxes, dtype=torch.float32).reshape(-1, 4),
            torch.from_numpy(np.array(masks, np.uint8).reshape(-1, height, width)),
        )

    def labels(self) -> list[Labels]:
        fields = (each.split(self.counts) for each in (self.classes, self.boxes, self.masks / 255))
        return [Labels(*row) for row in zip(*fields, strict=True)]


class Batches(Dataset[Batch]):
    """Steps take turns among `shapes`, each a number of scenes and their size. An index is a step and a device."""

    def __init__(self, composer: Composer, shapes: Sequence[tuple[int, Size]], seed: int) -> None:
        self.composer, self.shapes, self.seed = composer, shapes, seed

    def __getitem__(self, index: tuple[int, int]) -> Batch:
        rng = np.random.default_rng([self.seed, *index])
        count, size = self.shapes[index[0] % len(self.shapes)]
        return Batch.of([self.composer.compose(size, rng) for _ in range(count)])
