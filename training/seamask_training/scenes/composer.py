"""Training scenes made from photos.

Labelled photos tend to be portraits of one large object. Cameras see several, small and far away, or none. Mosaics,
stretching, copy-paste and empty backgrounds close that gap.
"""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import TypeVar

import numpy as np
from numpy.random import Generator

from seamask.images import Size, fitted
from seamask_serving.machine import usable_cores
from seamask_training.data.dataset import Photo
from seamask_training.scenes import craft, effects, pasting
from seamask_training.scenes.effects import log_uniform
from seamask_training.scenes.pasting import Patch
from seamask_training.scenes.scene import Scene
from seamask_training.scenes.scenery import Scenery
from seamask_training.scenes.waterfront import waterfront

MOSAICS = ((1, 2), (1, 2), (2, 2), (2, 2), (2, 2), (2, 3), (3, 3), (4, 5))  # rows and columns
CACHED_PHOTOS = 3072
VESSEL_NAMES = ("ship", "boat", "vessel")
MODEL_LABELLED_WEIGHT = 0.4  # how often such a photo is shown whole, against one that a person labelled

Picture = TypeVar("Picture", Scene, Patch)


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
    waterfronts: float = 0.0  # the share of scenes that are built as a shore camera's, when there are backgrounds
    drawn: float = 0.0  # the share of pasted objects that are drawn craft, when the only class is in VESSEL_NAMES
    blank: float = 0.0  # the share of scenes with no picture at all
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
        self._decode = partial(Scene.of_photo, classes=classes, within=input_size)
        self._cache: dict[Photo, Scene | None] = dict.fromkeys([*backgrounds, *photos][:cached_photos])
        self._drawn = augmentation.drawn * (len(classes) == 1 and classes[0].lower() in VESSEL_NAMES)
        self._waterfronts = augmentation.waterfronts / len(classes) ** 2  # their small objects teach no class
        by_model = np.array([any(outline.model_labelled for outline in photo.outlines) for photo in photos])
        self._turns = np.where(by_model, MODEL_LABELLED_WEIGHT, 1.0).cumsum()

    def load(self, photo: Photo) -> Scene:
        scene = self._cache.get(photo) or self._decode(photo)
        if photo in self._cache:
            self._cache[photo] = scene
        return scene

    def preload(self) -> None:
        """Before worker processes fork, so that they share one copy."""
        if self._drawn:
            craft.preload(usable_cores())
        with ThreadPoolExecutor(usable_cores()) as pool:
            list(pool.map(self.load, self._cache))

    def compose(self, size: Size, rng: Generator) -> Scene:
        settings = self.augmentation
        if settings.blank and rng.random() < settings.blank:
            scene = Scene.blank(size)
            scene.pixels = effects.no_picture(size, rng)
        elif self.backgrounds and rng.random() < self._waterfronts:
            an_object, a_decoy = (partial(make, rng=rng) for make in (self._an_object, self._a_decoy))
            scene = waterfront(size, self._scenery(rng), an_object, a_decoy, rng)
        else:
            scene = self._of_photos(size, rng)
            if rng.random() < settings.paste * (1 if scene.classes else 2):
                self._paste_objects(scene, rng)
        if settings.occlusion and rng.random() < settings.occlusion:
            hidden = (size * rng.uniform(0.1, 0.35, 2)).astype(int)
            scene.put(Scene.blank(tuple(hidden)), *rng.integers(0, size - hidden))
        if settings.camera_effects:
            scene.pixels = effects.degrade(effects.relight(scene.pixels, rng), rng)
        return scene

    def _of_photos(self, size: Size, rng: Generator) -> Scene:
        scene = Scene.blank(size)
        if rng.random() < self.augmentation.mosaic:
            rows, columns = MOSAICS[rng.integers(len(MOSAICS))]
            ys, xs = _cuts(size[0], rows, rng), _cuts(size[1], columns, rng)
            for top, bottom in pairwise(ys):
                for left, right in pairwise(xs):
                    scene.put(self._filling(self._any_photo(rng), (bottom - top, right - left), rng), top, left)
        else:
            photo = self._any_photo(rng)
            view = self._filling if rng.random() < self.augmentation.fill else self._fitted
            scene.put(view(photo, size, rng), 0, 0)
        return scene

    def _one_of(self, photos: Sequence[Photo], rng: Generator) -> Scene:
        return self.load(photos[rng.integers(len(photos))])

    def _any_photo(self, rng: Generator) -> Scene:
        empty = self.backgrounds and rng.random() < self.augmentation.backgrounds
        if empty:
            return self._one_of(self.backgrounds, rng)
        return self.load(self.photos[np.searchsorted(self._turns, rng.random() * self._turns[-1])])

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

    def _an_object(self, width: float, rng: Generator) -> Patch | None:
        if width < 400 and rng.random() < self._drawn:
            return craft.drawn(True, width, rng)
        stretch = log_uniform(rng, *self.augmentation.stretch) * rng.uniform(1, 1.2)
        patch = pasting.cut_out(self._one_of(self.photos, rng), width, stretch, rng)
        return patch and _maybe_mirrored(patch, rng)

    def _a_decoy(self, width: float, rng: Generator) -> Patch | None:
        if self._drawn and rng.random() < 0.55:
            return craft.drawn(False, width, rng)
        return pasting.decoy(width, self._scenery(rng), rng) if self.backgrounds else None

    def _scenery(self, rng: Generator) -> Scenery:
        return Scenery(partial(self._one_of, self.photos, rng), partial(self._one_of, self.backgrounds, rng), rng)

    def _paste_objects(self, scene: Scene, rng: Generator) -> None:
        """A few objects on calm places, alone or in an overlapping row, and about half as many decoys."""
        beside: tuple[int, int, float] | None = None  # the bottom, right and width of the last object
        for _ in range(rng.integers(1, 7)):
            in_row = beside if rng.random() < 0.3 else None
            width = in_row[2] * rng.uniform(0.7, 1.3) if in_row else log_uniform(rng, *self.augmentation.paste_widths)
            for make in (self._a_decoy, self._an_object)[rng.random() > 0.45 :]:
                patch = make(width, rng)
                if patch is None or patch.size[0] > scene.size[0] * 0.7 or patch.size[1] > scene.size[1] * 0.7:
                    continue
                height, patch_width = patch.size
                spot: tuple[int, int] | None
                if in_row and patch.class_id is not None:
                    spot = int(in_row[0] - height * rng.uniform(0.7, 1)), int(in_row[1] - width * rng.uniform(0.1, 0.6))
                else:
                    spot = pasting.calm_spot(scene, patch.size, rng)
                if spot:
                    pasting.paste(scene, patch, *spot, rng)
                    beside = spot[0] + height, spot[1] + patch_width, width


def _cuts(length: int, parts: int, rng: Generator) -> list[int]:
    inner = (np.arange(1, parts) + rng.uniform(-0.3, 0.3, parts - 1)) * length / parts
    return [0, *inner.astype(int).tolist(), length]


def _maybe_mirrored(picture: Picture, rng: Generator) -> Picture:
    return picture.mirrored() if rng.random() < 0.5 else picture
