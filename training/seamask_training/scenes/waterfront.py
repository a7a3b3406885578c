"""A scene as a shore camera has it. From far to near: sky, a bank, water with quays and moorings, and another bank."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from seamask.images import Size
from seamask_serving.frames import Pixels
from seamask_training.scenes import pasting
from seamask_training.scenes.effects import log_uniform
from seamask_training.scenes.pasting import Patch
from seamask_training.scenes.scene import Scene
from seamask_training.scenes.scenery import Scenery

Maker = Callable[[float], Patch | None]  # from a width in pixels
Line = NDArray[np.float64]  # a row for each column


def waterfront(size: Size, scenery: Scenery, an_object: Maker, a_decoy: Maker, rng: Generator) -> Scene:
    height, width = size
    far = _shoreline(height * rng.uniform(0.15, 0.72), width, rng)
    near = np.maximum(_shoreline(far.mean() + height * rng.uniform(0.12, 0.8), width, rng), far + 12)
    scene = Scene.blank(size)
    behind = int(np.clip(far.max() + 2, 2, height))
    scene.pixels[:behind] = (scenery.sky if rng.random() < 0.8 else scenery.bank)((behind, width))
    shade = rng.uniform(0.45, 0.85) if rng.random() < 0.25 else 1.0
    painter = Painter(scene, scenery, an_object, a_decoy, shade, rng.uniform(0.2, 0.8) * (rng.random() < 0.4), rng)
    typical = log_uniform(rng, 26, 170) if rng.random() < 0.68 else width * log_uniform(rng, 0.2, 1)

    if rng.random() < 0.85:
        rise = log_uniform(rng, 8, 200)
        painter.lay(scenery.bank, far - rise * _skyline(width, rng), far + 2)
        painter.clutter(far, rng.integers(8), 70, -rise / 2)
    painter.lay(scenery.water, far, np.full(width, float(height)))
    berths = rng.integers(2, 5) if typical < 170 else rng.integers(1, 3)
    for out in np.sort(rng.uniform(-0.15, 1.1, berths).clip(0.03, 1)):  # many lie along a bank
        line, wide = far + out * (np.minimum(near, height) - far), typical * (0.7 + 0.7 * out) * rng.uniform(0.7, 1.3)
        if rng.random() < 0.85:
            painter.moor(line, wide)
        if rng.random() < 0.35:
            painter.quay(line, np.clip(wide * log_uniform(rng, 0.04, 0.3), 3, 70))
        painter.clutter(line, rng.integers(3), min(wide, 200), wide / 6)
    if near.min() < height:
        painter.lay(scenery.bank, near - rng.exponential(8) * _skyline(width, rng), np.full(width, float(height)))
        painter.clutter(near, rng.integers(6), 110, 90)
    if rng.random() < 0.15:  # something large, close to the camera
        painter.stand(a_decoy, height * rng.uniform(0.7, 1.1), rng.uniform(0, width), width * rng.uniform(0.1, 0.4))
    return scene


@dataclass(frozen=True)
class Painter:
    """What it paints hides what was there."""

    scene: Scene
    scenery: Scenery
    an_object: Maker
    a_decoy: Maker
    shade: float  # against the light, all but the sky is dark
    reflection: float
    rng: Generator

    def lay(self, texture: Callable[[Size], Pixels], top: Line, bottom: Line) -> None:
        """Cover what lies between two lines."""
        height, width = self.scene.size
        first, last = int(np.clip(top.min(), 0, height - 1)), int(np.clip(bottom.max() + 1, 1, height))
        if last > first:
            rows = np.arange(first, last, dtype=np.int16)[:, None]
            between = (rows >= top.astype(np.int16)) & (rows < bottom.astype(np.int16))
            pixels = cv2.convertScaleAbs(texture((last - first, width)), alpha=self.shade)
            cv2.copyTo(pixels, between.view(np.uint8), self.scene.pixels[first:last])
            self.scene.owners[first:last] *= ~between

    def stand(self, make: Maker, foot: float, x: float, wide: float, reflection: float = 0.0) -> None:
        if patch := make(max(6, wide)):
            corner = round(foot - patch.foot * patch.size[0]), round(x - patch.size[1] / 2)
            pasting.paste(self.scene, patch.shaded(self.shade), *corner, self.rng, reflection)

    def moor(self, line: Line, wide: float) -> None:
        """Objects along a line: apart, or in a row in which they overlap."""
        rng, width = self.rng, len(line)
        if wide < 200 and rng.random() < 0.4:
            steps = rng.uniform(0.4, 1.3, rng.integers(2, 9))
            places = rng.uniform(0, width) + wide * (steps.cumsum() - steps.sum() / 2)
        else:
            places = width * rng.random(rng.integers(1, 4) if wide < 200 else 1)
        places = places[(places >= 0) & (places < width)]
        feet = line[places.astype(int)] + wide * rng.normal(0.01, 0.04, len(places))
        for foot, x in sorted(zip(feet, places, strict=True)):
            self.stand(self.an_object, foot, x, wide * log_uniform(rng, 0.6, 1.5), self.reflection)

    def quay(self, line: Line, thickness: float) -> None:
        """A wall, or a jetty on piles, that may hide the feet of what lies behind it."""
        rng, columns = self.rng, np.arange(len(line))
        start, end = np.sort(rng.uniform(-0.5, 1.5, 2)) * len(line) + (-40, 40)
        along = (columns > start) & (columns < end)
        top = line + thickness * rng.uniform(-0.6, 0.8)
        edge = top + along * thickness * rng.uniform(0.2, 0.6)
        period = thickness * rng.uniform(0.8, 3)
        solid = along & (columns % period < period * rng.choice([0.2, 1, 1]))
        self.lay(self.scenery.bank, top, edge)
        shadow = 1 / rng.integers(1, 4)
        replace(self, shade=self.shade * shadow).lay(self.scenery.bank, edge, edge + solid * thickness)
        for column in rng.choice(columns, rng.integers(7)):
            if along[column]:
                self.stand(self.a_decoy, edge[column], column, thickness * log_uniform(rng, 0.7, 4))

    def clutter(self, line: Line, count: int, widest: float, reach: float) -> None:
        """Decoys, from the line to `reach` below it."""
        for column in self.rng.integers(0, len(line), count):
            wide = log_uniform(self.rng, widest / 7, widest)
            self.stand(self.a_decoy, line[column] + reach * self.rng.random(), column, wide)


def _shoreline(row: float, width: int, rng: Generator) -> Line:
    bends = _profile(width, int(rng.integers(2, 9)), rng) * rng.choice([0, 1, 4, 14])
    return np.asarray(row + bends + rng.normal(0, 0.035) * (np.arange(width) - width / 2))


def _skyline(width: int, rng: Generator) -> Line:
    """About 1: hills, trees, and at times buildings. Where it is 0 the water reaches the horizon."""
    hills = _profile(width, int(rng.integers(2, 8)), rng) * rng.uniform(0.1, 0.7)
    trees = sum(_profile(width, width // step + 2, rng) * step for step in (4, 12, 30)) * rng.uniform(0, 0.005)
    blocks = rng.exponential(0.2, width)[(rng.random(width) < rng.uniform(0.02, 0.1)).cumsum() % width]
    return np.asarray((0.9 + hills + trees + blocks * (rng.random() < 0.3)).clip(min=0))


def _profile(width: int, knots: int, rng: Generator) -> Line:
    return np.asarray(np.interp(np.arange(width), np.linspace(0, width, knots), rng.normal(0, 1, knots)))
