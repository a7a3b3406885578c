"""Square tiles of grey, with mean 0 and deviation 1, that shapes and surfaces are made from."""

from functools import cache

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from seamask_serving.frames import Pixels

Field = NDArray[np.float32]

TILE = 512
VARIANTS = 6


def standardised(values: cv2.typing.MatLike) -> Field:
    mean, deviation = cv2.meanStdDev(values)
    return (np.asarray(values, np.float32) - float(mean[0, 0])) / max(float(deviation[0, 0]), 1e-3)


def fractal(rng: Generator, slope: float = 1.3) -> Field:
    """Noise with features of all sizes up to an eighth of the tile. The steeper the slope, the smoother."""
    return _fractal(int(rng.integers(VARIANTS)), slope)


def fronds(rng: Generator) -> Field:
    """A tangle of short strands, a pixel or two wide, that lie on and shade each other."""
    return _fronds(int(rng.integers(VARIANTS)))


def grain_of(pixels: Pixels, rng: Generator) -> Field:
    """The fine texture of a photo of foliage or gravel, without its colour and its large shapes."""
    grey = np.log(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY).astype(np.float32) + 20)
    detail = grey - cv2.GaussianBlur(grey, (0, 0), rng.uniform(3, 9))
    return standardised(detail / (cv2.blur(np.abs(detail), (41, 41)) + 0.03))


@cache
def _fractal(variant: int, slope: float) -> Field:
    frequency = np.hypot(np.fft.fftfreq(TILE)[:, None], np.fft.rfftfreq(TILE))
    white = np.fft.rfft2(np.random.default_rng(variant).standard_normal((TILE, TILE)))
    return standardised(np.fft.irfft2(white / np.maximum(frequency, 8 / TILE) ** slope))


@cache
def _fronds(variant: int) -> Field:
    rng = np.random.default_rng(variant)
    canvas = np.full((2 * TILE, 2 * TILE), 40, np.uint8)
    for centre in rng.uniform(0, 2 * TILE, (5000, 2)):
        light, reach = rng.uniform(70, 210), rng.uniform(4, 8 + 2 * variant)
        starts = centre + rng.normal(0, reach, (9, 2))
        strands = list(np.stack([starts, starts + rng.normal(0, 2 + variant, (9, 2))], axis=1).astype(np.int32))
        cv2.polylines(canvas, [strand + np.array([0, 3], np.int32) for strand in strands], False, [light * 0.35], 4)
        cv2.polylines(canvas, strands, False, [light], 2 + variant % 2)
    return standardised(cv2.resize(canvas, (TILE, TILE), interpolation=cv2.INTER_AREA))
