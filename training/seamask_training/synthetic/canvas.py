"""A scene being painted: its pixels, its perspective, and the class that each pixel shows."""

import colorsys

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray

from seamask_serving.frames import Pixels
from seamask_training.synthetic import textures
from seamask_training.synthetic.scenery import SIZE
from seamask_training.synthetic.textures import Field

CLASSES = ("ulva_prolifera", "sargassum", "disturbance")
ULVA, SARGASSUM, DISTURBANCE = range(3)
HEIGHT, WIDTH = SIZE
ROWS, COLUMNS = np.arange(HEIGHT, dtype=np.float32)[:, None], np.arange(WIDTH, dtype=np.float32)

Colour = NDArray[np.float32]  # RGB, 0 to 255
Range = tuple[float, float]


def colour(rng: Generator, hue: Range, saturation: Range, value: Range) -> Colour:
    """The hue is in degrees."""
    rgb = colorsys.hsv_to_rgb(rng.uniform(*hue) / 360, rng.uniform(*saturation), rng.uniform(*value))
    return np.array(rgb, np.float32) * 255


def ramp(values: ArrayLike) -> Field:
    return np.clip(values, 0, 1).astype(np.float32, copy=False)


def _mirrored(places: Field, length: int) -> Field:
    """Fold coordinates back into a tile, which is several times quicker than OpenCV's border modes."""
    period = 2 * (length - 2)
    return np.asarray(np.abs(places - period * np.rint(places / period)), np.float32)


class Canvas:
    def __init__(self, pixels: Pixels, water_top: int, rng: Generator, aerial: bool = False) -> None:
        """Water fills the rows from `water_top` down."""
        self.pixels, self.water_top, self.rng = np.array(pixels, order="C"), water_top, rng
        self.shown = np.zeros(SIZE, np.uint8)  # 0, or 1 + a class
        self.is_water = ramp(np.broadcast_to(ROWS - water_top, SIZE))
        vanishing_row = water_top - (
            HEIGHT * rng.uniform(0.6, 4) if aerial else (HEIGHT - water_top) * rng.uniform(0.08, 0.4)
        )
        # [H, 1]: how large things look in each row, against the bottom one, and how much they are flattened.
        self.nearness = (np.maximum(ROWS, water_top) - vanishing_row) / np.float32(HEIGHT - vanishing_row)
        self.flatness = self.nearness**0.6 * np.float32(rng.uniform(0.6, 1) if aerial else rng.uniform(0.35, 0.8))

    def lay(self, tile: Field, scale: float, upright: bool = False) -> Field:
        """`tile` lying on the ground in perspective, or standing upright, enlarged by `scale` in the bottom row."""
        sizes = np.full_like(ROWS, scale) if upright else scale * self.nearness**0.75
        heights = sizes if upright else sizes * self.flatness**0.7
        start = self.rng.uniform(0, textures.TILE, 2).astype(np.float32)
        across = _mirrored((COLUMNS - WIDTH / 2) / sizes + start[0], tile.shape[1])
        down = _mirrored(np.cumsum(1 / heights, axis=0) + start[1], tile.shape[0])
        laid = cv2.remap(tile, across, np.repeat(down, WIDTH, axis=1), cv2.INTER_LINEAR)
        # Where the tile shrinks below a pixel its detail averages out.
        return np.asarray(laid * np.minimum(1, 1.3 * np.sqrt(sizes * heights)) ** 0.6, np.float32)

    def noise(self, scale: float, slope: float = 1.3, upright: bool = False) -> Field:
        return self.lay(textures.fractal(self.rng, slope), scale, upright)

    def paint(self, surface: Pixels | Colour, opacity: Field) -> None:
        """Change the look alone."""
        layer = surface if surface.ndim == 3 else cv2.repeat(surface.clip(0, 255).astype(np.uint8)[None, None], *SIZE)
        self.pixels = np.asarray(cv2.blendLinear(layer, self.pixels, opacity, 1 - opacity), np.uint8)

    def cover(self, surface: Pixels | Colour, opacity: Field, class_id: int | None = None) -> None:
        """Put something solid in front of what is there."""
        self.paint(surface, opacity)
        self.shown[opacity > 0.5] = 0 if class_id is None else class_id + 1
        self.is_water *= 1 - opacity


def shaded(base: Colour, light: Field, warmth: float = 0.0) -> Pixels:
    """`base` times exp(`light`). With `warmth`, shadows lose more green and blue than red."""
    steps = np.linspace(-2.5, 1.5, 256)[:, None]
    table = base * np.exp(steps * (1 + warmth * np.array([-0.5, 0.3, 0.8])))
    levels = cv2.convertScaleAbs(np.maximum(light, -2.5), alpha=255 / 4, beta=2.5 * 255 / 4)
    return np.asarray(cv2.applyColorMap(levels, table.clip(0, 255).astype(np.uint8)[:, None]), np.uint8)
