"""Pieces of real photos to build scenes from, found by their colour and texture."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple, TypeVar

import cv2
import numpy as np
from numpy.random import Generator

from seamask_serving.frames import Pixels
from seamask_training.data.dataset import Photo
from seamask_training.errors import DatasetError
from seamask_training.scenes.scene import Scene

SIZE = (544, 960)
MAX_PHOTOS = 600  # of each kind, to bound memory
BLOCK = 16

Item = TypeVar("Item")


def one_of(items: Sequence[Item], rng: Generator) -> Item:
    return items[rng.integers(len(items))]


def in_any_season(pixels: Pixels, rng: Generator) -> Pixels:
    """At times with green turned to the colours of autumn."""
    if rng.random() < 0.6:
        return pixels
    turn = rng.uniform(0.3, 0.9)
    return np.asarray(cv2.transform(pixels, np.array([[1.08 - turn, turn + 0.08, 0], [0, 0.97, 0], [0, 0, 0.88]])))


class Look(NamedTuple):
    """What a window of a photo looks like."""

    colour: tuple[float, float, float]
    spread: float  # how much the colour varies from block to block
    busy: float  # the texture of the calmer blocks
    stripes: float  # vertical over horizontal change: ripples make it large

    @classmethod
    def of(cls, pixels: Pixels) -> "Look":
        grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
        across, down = cv2.absdiff(grey[1:, 1:], grey[1:, :-1]), cv2.absdiff(grey[1:, 1:], grey[:-1, 1:])
        blocks = max(1, grey.shape[1] // BLOCK), max(1, grey.shape[0] // BLOCK)
        colours = cv2.resize(pixels[::2, ::2], blocks, interpolation=cv2.INTER_AREA).reshape(-1, 3).astype(float)
        busy = np.percentile(cv2.resize(down, blocks, interpolation=cv2.INTER_AREA).astype(float), 12)
        stripes = cv2.mean(down)[0] / (cv2.mean(across)[0] + 0.05)
        return cls(tuple(colours.mean(0)), float(colours.std(0).max()), float(busy), stripes)

    @property
    def is_water(self) -> bool:
        return self.colour[2] > self.colour[0] - 8 and self.stripes > 1.6 and self.busy >= 1 and self.spread < 24

    @property
    def is_grainy(self) -> bool:
        return self.busy >= 5 and self.stripes < 1.6 and self.spread < 38

    @property
    def is_green(self) -> bool:
        red, green, blue = self.colour
        return green > 0.93 * red and green > 1.15 * blue


class Scenery:
    """Views into the photos, each of which is decoded once."""

    def __init__(self, ships: Sequence[Photo], backgrounds: Sequence[Photo]) -> None:
        self.backgrounds = [Scene.of_photo(photo, (), (720, 1024)).pixels for photo in backgrounds[:MAX_PHOTOS]]
        self.ships: list[Scene] = []
        self.skies: list[Pixels] = []
        self.waters: list[Pixels] = []
        self.lands: list[Pixels] = []  # the lower part of a photo with no water
        self.grains: list[list[Pixels]] = []  # foliage, gravel and rock, grouped by photo
        self.foliage: list[list[Pixels]] = []
        for photo in [photo for photo in ships if photo.outlines][:MAX_PHOTOS]:
            self._add_ship(Scene.of_photo(photo, [outline.class_name for outline in photo.outlines], (640, 960)))
        for pixels in self.backgrounds:
            self._add_background(pixels)
        if missing := [name for name, pieces in vars(self).items() if not pieces]:
            raise DatasetError(f"the photos give no {' or '.join(missing)} to build scenes from; use more of them")

    def _add_ship(self, scene: Scene) -> None:
        rows = np.flatnonzero(scene.owners.any(1))
        if not rows.size:
            return
        height = scene.size[0]
        sky, water = scene.pixels[height // 20 : rows[0]], scene.pixels[rows[-1] + height // 30 : height - height // 18]
        if len(sky) > height / 6:
            self.skies.append(sky)
        if len(water) > height / 6 and Look.of(water).is_water:
            self.waters.append(water)
            self.ships.append(scene)

    def _add_background(self, pixels: Pixels) -> None:
        height = len(pixels)
        windows = [(window, Look.of(window)) for window in _windows(pixels)]
        # Higher up, or less blue, it could be cloud or decking.
        waters = [window for window, look in windows[-10:] if look.is_water and look.colour[2] > look.colour[0] + 15]
        self.waters += waters[-3:] * 2 if len(waters) > 2 else []
        lower = Look.of(pixels[height // 2 :])
        if lower.busy >= 2 and lower.colour[2] < 1.05 * max(lower.colour[:2]) and not waters:
            self.lands.append(pixels[int(height * 0.45) :])
        grainy = [(window, look) for window, look in windows if look.is_grainy and not _has_lines(window)]
        if grainy:
            self.grains.append([window for window, _ in grainy])
        if green := [window for window, look in grainy if look.is_green]:
            self.foliage.append(green)


def _has_lines(pixels: Pixels) -> bool:
    """Whether neighbouring edges share a direction, as on walls, fences and trunks."""
    grey = cv2.pyrDown(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY))
    strong, weak = cv2.cornerEigenValsAndVecs(grey, 11, 3)[..., :2].mean((0, 1))
    return bool(strong > 2.5 * weak)


def _windows(pixels: Pixels) -> Iterator[Pixels]:
    """Five rows of five, from the top."""
    height, width = pixels.shape[0] * 3 // 10, pixels.shape[1] * 3 // 10
    for top, left in product(np.linspace(0, pixels.shape[0] - height, 5), np.linspace(0, pixels.shape[1] - width, 5)):
        yield pixels[int(top) : int(top) + height, int(left) : int(left) + width]
