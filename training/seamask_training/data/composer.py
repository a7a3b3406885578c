"""Training scenes made from photos.

Labelled photos tend to be portraits of one large object. Cameras see several, small and far away, or none. Mosaics,
stretching, copy-paste and empty backgrounds close that gap.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

import numpy as np
from numpy.random import Generator

from seamask.images import Size, fitted
from seamask_training.data import effects, pasting
from seamask_training.data.dataset import Photo
from seamask_training.data.effects import log_uniform
from seamask_training.data.scene import Scene

MOSAICS = ((1, 2), (1, 2), (2, 2), (2, 2), (2, 2), (2, 3), (3, 3))  # rows and columns
CACHED_PHOTOS = 2048


@dataclass(frozen=True)
class Augmentation:
    """The defaults are the papers': one photo a scene, mirrored at random, at a jittered scale."""

    scale: tuple[float, float] = (352 / 448, 1.0)  # of a photo that is fitted whole into the scene
    fill: float = 0.0  # the share of single photos that are cropped to fill the scene instead
    zoom: float = 0.6  # how much closer than that a crop may go
    stretch: tuple[float, float] = (1.0, 1.0)  # width over height, against the photo's own
    mosaic: float = 0.0  # the share of scenes that are tiled from several photos
    backgrounds: float = 0.1  # the share of photos drawn from the backgrounds, when there are any
    paste: float = 0.0  # the share of scenes that objects are pasted into; twice that if the scene is empty
    paste_widths: tuple[int, int] = (14, 260)
    occlusion: float = 0.0  # the share of scenes with a rectangle blanked out
    camera_effects: bool = False


class Composer:
    """Makes one scene a call. All its randomness comes from the generator that it is given."""

    def __init__(
        self,
        photos: Sequence[Photo],
        backgrounds: Sequence[Photo],
        classes: Sequence[str],
        input_size: Size,
        augmentation: Augmentation,
        cached_photos: int = CACHED_PHOTOS,
    ) -> None:
        self.photos, self.backgrounds, self.augmentation = photos, backgrounds, augmentation
        self.load = lru_cache(cached_photos)(lambda photo: Scene.of_photo(photo, classes, input_size))

    def compose(self, size: Size, rng: Generator) -> Scene:
        settings = self.augmentation
        scene = Scene.blank(size)
        if rng.random() < settings.mosaic:
            rows, columns = MOSAICS[rng.integers(len(MOSAICS))]
            ys, xs = _cuts(size[0], rows, rng), _cuts(size[1], columns, rng)
            for top, bottom in pairwise(ys):
                for left, right in pairwise(xs):
                    scene.put(self._filling(self._any_photo(rng), (bottom - top, right - left), rng), top, left)
        else:
            photo = self._any_photo(rng)
            view = self._filling if rng.random() < settings.fill else self._fitted
            scene.put(view(photo, size, rng), 0, 0)
        if rng.random() < settings.paste * (1 if scene.classes else 2):
            self._paste_objects(scene, rng)
        if settings.occlusion and rng.random() < settings.occlusion:
            hidden = (size * rng.uniform(0.1, 0.35, 2)).astype(int)
            scene.put(Scene.blank(tuple(hidden)), *rng.integers(0, size - hidden))
        if settings.camera_effects:
            scene.pixels = effects.degrade(effects.relight(scene.pixels, rng), rng)
        return scene

    def _one_of(self, photos: Sequence[Photo], rng: Generator) -> Scene:
        return self.load(photos[rng.integers(len(photos))])

    def _any_photo(self, rng: Generator) -> Scene:
        empty = self.backgrounds and rng.random() < self.augmentation.backgrounds
        return self._one_of(self.backgrounds if empty else self.photos, rng)

    def _stretch(self, rng: Generator) -> float:
        return 1.0 if rng.random() < 0.3 else log_uniform(rng, *self.augmentation.stretch)

    def _fitted(self, photo: Scene, within: Size, rng: Generator) -> Scene:
        """The whole photo, as a server would fit it."""
        scale = rng.uniform(*self.augmentation.scale)
        stretched = photo.size[0], max(1, round(photo.size[1] * self._stretch(rng)))
        size = fitted(stretched, (round(within[0] * scale), round(within[1] * scale)))
        return _maybe_mirrored(photo.resized(size), rng)

    def _filling(self, photo: Scene, size: Size, rng: Generator) -> Scene:
        """A crop of the photo, resized to `size`, that tends to hold its objects."""
        to_fit = np.clip(size[1] / size[0] * photo.size[0] / photo.size[1], *self.augmentation.stretch)
        wanted = np.array([size[0], size[1] / (to_fit if rng.random() < 0.4 else self._stretch(rng))])
        zoom = 1 + rng.random() ** 3 * (self.augmentation.zoom if photo.classes else 1.5)
        crop = (wanted * min(photo.size / wanted) / zoom).astype(int).clip(min=1)
        room = photo.size - crop
        corner = room * rng.random(2)
        if (occupied := np.argwhere(photo.owners[::8, ::8])).size:
            corner = (8 * occupied.mean(0) - crop * rng.uniform(0.35, 0.65, 2)).clip(0, room)
        return _maybe_mirrored(photo.cropped(int(corner[0]), int(corner[1]), tuple(crop)).resized(size), rng)

    def _paste_objects(self, scene: Scene, rng: Generator) -> None:
        """A few objects, alone or in an overlapping row, and about half as many decoys."""
        beside: tuple[int, int, int] | None = None  # the bottom, right and width of the last object
        for _ in range(rng.integers(1, 7)):
            in_row = beside if rng.random() < 0.3 else None
            width = in_row[2] * rng.uniform(0.7, 1.3) if in_row else log_uniform(rng, *self.augmentation.paste_widths)
            source = self._one_of(self.photos, rng)
            patch = pasting.cut_out(source, round(width), self._stretch(rng), rng) if source.classes else None
            if patch is None or patch.size[0] > scene.size[0] * 0.7 or patch.size[1] > scene.size[1] * 0.7:
                continue
            if self.backgrounds and rng.random() < 0.45 and (spot := pasting.calm_spot(scene, patch.size, rng)):
                pasting.paste(scene, pasting.decoy(patch, self._one_of(self.backgrounds, rng), rng), *spot, rng)
            height, patch_width = patch.size
            if in_row:
                corner = in_row[0] - height * rng.uniform(0.7, 1), in_row[1] - patch_width * rng.uniform(0.1, 0.6)
                top, left = np.clip(corner, 0, np.subtract(scene.size, patch.size)).astype(int).tolist()
            elif spot := pasting.calm_spot(scene, patch.size, rng):
                top, left = spot
            else:
                continue
            pasting.paste(scene, _maybe_mirrored(patch, rng), top, left, rng)
            beside = top + height, left + patch_width, round(width)


def _cuts(length: int, parts: int, rng: Generator) -> list[int]:
    inner = (np.arange(1, parts) + rng.uniform(-0.3, 0.3, parts - 1)) * length / parts
    return [0, *inner.astype(int).tolist(), length]


def _maybe_mirrored(scene: Scene, rng: Generator) -> Scene:
    return scene.mirrored() if rng.random() < 0.5 else scene
