"""What light, weather and a camera do to a picture."""

import math

import cv2
import numpy as np
from numpy.random import Generator

from seamask.images import Size
from seamask_serving.frames import Pixels
from seamask_training.synthetic import textures

LUMA = np.array([0.299, 0.587, 0.114])


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def noise(size: Size, grain: tuple[float, float], rng: Generator, slope: float = 2.0) -> textures.Field:
    """Blotches of about `grain` in height and width, with finer ones on them."""
    window = (np.divide(size, grain) * textures.TILE / 24).astype(int).clip(2, textures.TILE)
    top, left = rng.integers(0, textures.TILE - window + 1)
    tile = textures.fractal(rng, slope)[top : top + window[0], left : left + window[1]]
    return np.asarray(cv2.resize(tile, size[::-1]), np.float32)


def no_picture(size: Size, rng: Generator) -> Pixels:
    """What a camera sends at night, in fog or with no signal: one colour, often with noise or a line of text."""
    colour = np.full(3, 255 * rng.random() ** 5) if rng.random() < 0.75 else rng.uniform(0, 255, 3)
    grain = rng.standard_normal((*size, 1), np.float32) * max(0, rng.uniform(-4, 6))
    pixels = (grain + colour.astype(np.float32)).clip(0, 255).astype(np.uint8)
    if rng.random() < 0.3:
        text = "".join(rng.choice(list("0123456789 :-CAMNOSIGL"), rng.integers(6, 20)))
        corner = int(size[1] * rng.uniform(0, 0.7)), int(size[0] * rng.uniform(0.05, 1))
        cv2.putText(pixels, text, corner, cv2.FONT_HERSHEY_SIMPLEX, rng.uniform(0.4, 1.2), (255, 255, 255), 2)
    return pixels


def relight(pixels: Pixels, rng: Generator) -> Pixels:
    """Random saturation, colour cast and exposure, and at times haze, dusk or another gamma."""
    saturation = 0 if rng.random() < 0.03 else rng.uniform(0.55, 1.4)
    exposure = rng.uniform(0.4, 0.75) if rng.random() < 0.15 else rng.uniform(0.75, 1.25)
    haze = rng.uniform(0.1, 0.5) if rng.random() < 0.2 else rng.uniform(-0.1, 0.1)
    mix = (saturation * np.eye(3) + (1 - saturation) * LUMA) * (1 - haze)
    transform = np.column_stack([mix, np.full(3, haze * 190)]) * exposure * rng.normal(1, 0.04, (3, 1))
    lit = cv2.transform(pixels, transform)
    if rng.random() < 0.3:
        lit = cv2.LUT(lit, (255 * np.linspace(0, 1, 256) ** log_uniform(rng, 0.65, 1.5)).round().astype(np.uint8))
    return np.asarray(lit, np.uint8)


def degrade(pixels: Pixels, rng: Generator) -> Pixels:
    """At times blur, sharpening or JPEG's artefacts."""
    result: cv2.typing.MatLike | None = pixels
    if rng.random() < 0.25:
        blurred = cv2.GaussianBlur(pixels, (5, 5), rng.uniform(0.5, 1.3))
        result = blurred if rng.random() < 0.65 else cv2.addWeighted(pixels, 1.8, blurred, -0.8, 0)
    if rng.random() < 0.2:
        _, encoded = cv2.imencode(".jpg", np.asarray(result), [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(25, 85))])
        result = cv2.imdecode(encoded, cv2.IMREAD_COLOR)
    return np.asarray(result, np.uint8)
