"""Sky and water from above and below the objects of labelled photos, and land from the backgrounds.

What lies beside a labelled object is not used, because it often holds others that nobody labelled.
"""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from seamask.images import Size
from seamask_serving import frames
from seamask_serving.frames import Pixels
from seamask_training.scenes.effects import log_uniform, noise
from seamask_training.scenes.scene import Scene

TRIES = 8


@dataclass(frozen=True)
class Scenery:
    """Each method fills a size, and shows no object."""

    a_photo: Callable[[], Scene]
    a_background: Callable[[], Scene]
    rng: Generator

    def sky(self, size: Size) -> Pixels:
        rng, photo = self.rng, self.a_photo()
        above = photo.pixels[: max(0, min((y for _, y, _, _ in photo.boxes), default=0) - 24)]
        if len(above) < photo.size[0] / 6:
            above = (pixels := self.a_background().pixels)[: 1 + len(pixels) // 3]
        sky = _stretched(above, size)
        return sky if rng.random() < 0.6 else _clouded(sky, rng)

    def water(self, size: Size) -> Pixels:
        """What lies below the objects of a photo. Harbours and rivers are duller than the sea, and brown or green."""
        rng = self.rng
        for _ in range(TRIES):
            photo = self.a_photo()
            strip = photo.pixels[max((y + height for _, y, _, height in photo.boxes), default=0) + 8 : -12]
            if len(strip) > photo.size[0] / 7:
                break
        else:
            return self.land(size)
        grey = rng.random()
        tint = np.array([1, 1 + rng.normal(0, 0.04), 1 - grey * rng.uniform(0, 0.2)]) * rng.uniform(0.6, 1.25)
        tinted = cv2.transform(strip, ((1 - grey) * np.eye(3) + grey / 3) * tint[:, None])
        more = max(0, round(size[0] * strip.shape[1] / size[1] * rng.uniform(0.5, 2)) - len(strip))
        return _stretched(cv2.copyMakeBorder(tinted, 0, more, 0, 0, cv2.BORDER_REFLECT), size)

    def land(self, size: Size) -> Pixels:
        """The busiest of a few pieces, shrunk as if far away, and at times recoloured."""
        rng = self.rng
        piece = max((self._piece(size) for _ in range(rng.integers(1, 5))), key=_detail)
        land: cv2.typing.MatLike = frames.resize(piece, size)
        if rng.random() < 0.5:
            land = cv2.flip(land, 1)
        if rng.random() < 0.15:
            land = cv2.transform(land, np.eye(3)[rng.permutation(3)])
        return np.asarray(land, np.uint8)

    def bank(self, size: Size) -> Pixels:
        """A long strip: pieces of land side by side, in one light."""
        count = int(np.clip(size[1] / size[0] / self.rng.uniform(2, 6), 1, 5))
        pieces = [self.land((size[0], -(-size[1] // count))) for _ in range(count)]
        means = np.array([cv2.mean(piece)[:3] for piece in pieces]) + 10
        gains = (means.mean(0) / means) ** 0.7 * self.rng.uniform(0.45, 1.1)
        lit = [cv2.transform(piece, np.diag(gain)) for piece, gain in zip(pieces, gains, strict=True)]
        return np.concatenate(lit, axis=1, dtype=np.uint8)[:, : size[1]]

    def _piece(self, size: Size) -> Pixels:
        pixels = self.a_background().pixels
        wanted = np.multiply(size, log_uniform(self.rng, 1, 5) * self.rng.uniform(0.8, 1.4, 2))
        height, width = np.minimum(wanted, pixels.shape[:2]).astype(int).clip(min=1)
        top, left = (np.subtract(pixels.shape[:2], (height, width)) * self.rng.random(2) ** (0.6, 1)).astype(int)
        return pixels[top : top + height, left : left + width]


def _clouded(sky: Pixels, rng: Generator) -> Pixels:
    """With ragged clouds that are lit from above. A small one looks much like a distant hull."""
    size, grain = (sky.shape[0], sky.shape[1]), log_uniform(rng, 16, 70)
    depth = noise(size, (grain, grain * rng.uniform(1.5, 3.5)), rng, slope=1.6)
    cover = ((depth - rng.uniform(0.4, 2)) * rng.uniform(0.8, 3)).clip(0, 1)
    lit = rng.uniform(160, 250) + rng.uniform(5, 30) * (depth - np.roll(depth, 4, axis=0))
    clouds = cv2.cvtColor(lit.clip(0, 255).astype(np.uint8), cv2.COLOR_GRAY2RGB)
    return np.asarray(cv2.blendLinear(clouds, sky, cover, 1 - cover), np.uint8)


def _stretched(pixels: cv2.typing.MatLike, size: Size) -> Pixels:
    return np.asarray(cv2.resize(pixels, size[::-1]), np.uint8)


def _detail(pixels: Pixels) -> float:
    sample = pixels[:: 1 + len(pixels) // 16, :: 1 + pixels.shape[1] // 24, 1].astype(np.int16)
    return float(np.abs(np.diff(sample, prepend=sample[:, :1])).mean())
