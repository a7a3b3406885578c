"""Copy-paste: objects cut out of photos, shrunk, and set into a scene."""

from __future__ import annotations

from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from seamask.images import Size
from seamask_serving import frames
from seamask_serving.frames import Pixels
from seamask_training.scenes.effects import log_uniform, noise
from seamask_training.scenes.scene import Scene
from seamask_training.scenes.scenery import Scenery

SURROUND = 0.12  # of the object's width, kept around a cut-out
MAX_ROUGHNESS = 30  # in grey levels

Plane = NDArray[np.uint8]  # [H, W], from 0 to 255


@dataclass(frozen=True)
class Patch:
    pixels: Pixels
    opacity: Plane
    mask: Plane  # what its label covers
    class_id: int | None  # None for a decoy
    light: tuple[float, ...]  # the colour around it where it came from
    foot: float = 1.0  # where it meets the water, as a share of its height

    @property
    def size(self) -> Size:
        return self.mask.shape[0], self.mask.shape[1]

    def resized(self, size: Size) -> Patch:
        size = max(2, size[0]), max(2, size[1])
        pixels, opacity, mask = (frames.resize(each, size) for each in (self.pixels, self.opacity, self.mask))
        return replace(self, pixels=pixels, opacity=opacity, mask=mask)

    def shaded(self, share: float) -> Patch:
        pixels = np.asarray(cv2.convertScaleAbs(self.pixels, alpha=share), np.uint8)
        return replace(self, pixels=pixels, light=tuple(each * share for each in self.light))

    def mirrored(self) -> Patch:
        pixels, opacity, mask = (each[:, ::-1].copy() for each in (self.pixels, self.opacity, self.mask))
        return replace(self, pixels=pixels, opacity=opacity, mask=mask)


def cut_out(source: Scene, width: float, stretch: float, rng: Generator) -> Patch | None:
    """One object of `source`, about `width` pixels wide. At times it keeps a fading rim, with its wake and masts."""
    if not source.classes:
        return None
    index = int(rng.integers(len(source.classes)))
    x, y, box_width, box_height = source.boxes[index]
    if box_width < max(8, width / 2.5):
        return None
    margin = round(box_width * SURROUND)
    top, left = max(0, y - margin), max(0, x - margin)
    crop = source.cropped(top, left, (y + box_height + margin - top, x + box_width + margin - left))
    scale = width / box_width
    size = max(4, round(crop.size[0] * scale / stretch)), max(4, round(crop.size[1] * scale))
    pixels, mask = frames.resize(crop.pixels, size), frames.resize(crop.mask(index) * np.uint8(255), size)
    opacity = mask
    if len(source.classes) == 1 and rng.random() < 0.4:
        reach = max(3, round(width * SURROUND * rng.uniform(0.4, 1))) | 1
        opacity = np.maximum(mask, cv2.convertScaleAbs(cv2.blur(mask, (reach, reach)), alpha=rng.uniform(1.5, 3)))
    light = tuple(cv2.mean(pixels, (mask < 128).view(np.uint8))[:3])
    return Patch(pixels, opacity, mask, source.classes[index], light, (y + box_height - top) / crop.size[0])


def decoy(width: float, scenery: Scenery, rng: Generator) -> Patch:
    """A piece of land in a ragged outline, so that neither a pasted edge nor standing out is a clue to an object."""
    size = max(4, round(width * log_uniform(rng, 0.2, 2))), max(4, round(width))
    down, across = (np.linspace(-1, 1, side, dtype=np.float32) for side in size)
    power = rng.choice([2, 2, 6])  # a mound or a block
    body = 0.55 - (down[:, None] * 0.7 - 0.3) ** power - across**power
    body = body + noise(size, tuple(size * rng.uniform(0.3, 0.8, 2)), rng) * rng.uniform(0.03, 0.25)
    mask = ((body * min(size) / 3).clip(0, 1) * 255).astype(np.uint8)
    return Patch(scenery.land(size), mask, mask, None, (130,) * 3)


def calm_spot(scene: Scene, size: Size, rng: Generator) -> tuple[int, int] | None:
    """The top left corner of the place, among a few low in the scene, that looks most like open water, if any does."""
    room = np.subtract(scene.size, size)

    def roughness(corner: tuple[int, int]) -> float:
        below = scene.cropped(corner[0] + size[0] * 2 // 3, corner[1], (size[0] // 2 + 8, size[1]))
        (red, green, blue), spread = (values[:, 0] for values in cv2.meanStdDev(below.pixels))
        earthy = max(0, (red + green) / 2 - blue)
        covered = np.count_nonzero(scene.cropped(*corner, size).owners) / (size[0] * size[1])
        is_padding = spread.sum() == 0
        return float(spread.mean() + earthy + 100 * (covered + is_padding))

    corners = [(int(room[0] * rng.uniform(0.45, 1)), int(room[1] * rng.random())) for _ in range(3)]
    least, corner = min((roughness(corner), corner) for corner in corners)
    return corner if least < MAX_ROUGHNESS else None


def paste(scene: Scene, patch: Patch, top: int, left: int, rng: Generator, reflection: float = 0.0) -> None:
    """Blend `patch` into `scene`, in the scene's light and with some of its haze. It may reach past the edges."""
    height, width = patch.size
    around = scene.pixels[max(0, top) : max(0, top + height), max(0, left) : max(0, left + width)]
    if not around.size:
        return
    ambient = np.array(cv2.mean(around)[:3])
    light = ((ambient + 40) / (np.array(patch.light) + 40)).clip(0.4, 1.4) ** rng.uniform(0, 0.7)
    haze = 0.5 * rng.random() ** 4
    grey = rng.uniform(0, 0.6)
    mix = ((1 - grey) * np.eye(3) + grey / 3) * light[:, None] * (1 - haze) * rng.uniform(0.7, 1.25)
    colours = np.asarray(cv2.transform(patch.pixels, np.column_stack([mix, ambient * haze])), np.uint8)
    if reflection:
        foot = max(1, round(patch.foot * height))
        mirrored, shade = (cv2.blur(each[foot - 1 :: -1], (3, 5)) for each in (colours, patch.opacity))
        fading = np.linspace(reflection, 0, foot, dtype=np.float32)[:, None]
        _blend(scene, np.asarray(mirrored // 4 * 3), shade * fading, top + foot - 1, left)
    if windows := _blend(scene, colours, patch.opacity, top, left):
        if patch.class_id is not None:
            scene.classes = [*scene.classes, patch.class_id]
        scene.owners[windows[0]][patch.mask[windows[1]] > 100] = 0 if patch.class_id is None else len(scene.classes)


def _blend(
    scene: Scene, colours: Pixels, opacity: NDArray[np.generic], top: int, left: int
) -> tuple[tuple[slice, slice], tuple[slice, slice]] | None:
    """Returns where they overlap, in the scene and in `colours`."""
    y0, x0 = max(0, top), max(0, left)
    y1, x1 = min(scene.size[0], top + colours.shape[0]), min(scene.size[1], left + colours.shape[1])
    if y1 <= y0 or x1 <= x0:
        return None
    there, here = np.s_[y0:y1, x0:x1], np.s_[y0 - top : y1 - top, x0 - left : x1 - left]
    weight = opacity[here].astype(np.float32)
    scene.pixels[there] = cv2.blendLinear(colours[here], scene.pixels[there], weight, 255 - weight)
    return there, here
