"""A picture together with the object that each of its pixels shows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray
from pycocotools import mask as coco_mask

from seamask import rle
from seamask.images import Size, fitted
from seamask_serving import frames
from seamask_serving.frames import Pixels
from seamask_training.data.dataset import Photo

MIN_VISIBLE_PIXELS = 12


@dataclass
class Scene:
    pixels: Pixels
    owners: NDArray[np.uint16]  # [H, W]: 0 for none, or 1 + an index into `classes`
    classes: list[int]

    @classmethod
    def blank(cls, size: Size) -> Scene:
        return cls(np.full((*size, 3), frames.PADDING, np.uint8), np.zeros(size, np.uint16), [])

    @classmethod
    def of_photo(cls, photo: Photo, classes: Sequence[str], within: Size) -> Scene:
        """The photo at the size that it would be served at. Where objects overlap, the smaller is in front."""
        pixels, size = photo.decode(within)
        outlines = [outline for outline in photo.outlines if not outline.crowd and outline.class_name in classes]
        outlines.sort(key=lambda outline: -int(coco_mask.area(outline.mask)))
        owners = np.zeros(size, np.uint16, order="F")
        for owner, outline in enumerate(outlines, start=1):
            owners[rle.decode([outline.mask])[0]] = owner
        class_ids = [classes.index(outline.class_name) for outline in outlines]
        return cls(pixels, owners, class_ids).resized(fitted(size, within))

    @property
    def size(self) -> Size:
        return self.owners.shape[0], self.owners.shape[1]

    @cached_property
    def boxes(self) -> list[Sequence[int]]:
        """The x, y, width and height of each object, for a scene that no longer changes."""
        return [cv2.boundingRect(self.mask(index)) for index in range(len(self.classes))]

    def resized(self, size: Size) -> Scene:
        owners = cv2.resize(self.owners, size[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
        return Scene(frames.resize(self.pixels, size), np.asarray(owners, np.uint16), self.classes)

    def cropped(self, top: int, left: int, size: Size) -> Scene:
        window = np.s_[top : top + size[0], left : left + size[1]]
        return Scene(self.pixels[window], self.owners[window], self.classes)

    def mirrored(self) -> Scene:
        return Scene(np.asarray(cv2.flip(self.pixels, 1)), np.asarray(cv2.flip(self.owners, 1)), self.classes)

    def put(self, other: Scene, top: int, left: int) -> None:
        """Copy `other`, which must fit, over this scene."""
        target = self.cropped(top, left, other.size)
        target.pixels[:] = other.pixels
        target.owners[:] = (other.owners + np.uint16(len(self.classes))) * (other.owners > 0)
        self.classes = [*self.classes, *other.classes]

    def mask(self, index: int) -> NDArray[np.uint8]:
        mask: NDArray[np.bool_] = self.owners == index + 1
        return mask.view(np.uint8)

    def visible_objects(self) -> list[tuple[int, NDArray[np.uint8]]]:
        """The class and mask of each object that still shows."""
        masks = ((class_id, self.mask(index)) for index, class_id in enumerate(self.classes))
        return [(class_id, mask) for class_id, mask in masks if np.count_nonzero(mask) >= MIN_VISIBLE_PIXELS]
