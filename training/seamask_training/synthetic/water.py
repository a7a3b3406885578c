"""Real water and sky, and what colours the water without being algae."""

import cv2
import numpy as np
from numpy.random import Generator

from seamask_serving import frames
from seamask_serving.frames import Pixels
from seamask_training.scenes.effects import log_uniform
from seamask_training.synthetic import shapes
from seamask_training.synthetic.canvas import HEIGHT, WIDTH, Canvas, Colour, colour, ramp
from seamask_training.synthetic.scenery import Scenery, in_any_season, one_of

# Ranges of hue, saturation and value.
TURQUOISE = (155, 200), (0.3, 0.85), (0.28, 0.78)
GREEN = (80, 165), (0.2, 0.6), (0.25, 0.55)
MUDDY = (28, 58), (0.12, 0.42), (0.3, 0.65)
PALE = (150, 220), (0.02, 0.15), (0.55, 0.85)
DEEP = (190, 235), (0.2, 0.7), (0.1, 0.35)


def open_sea(scenery: Scenery, rng: Generator) -> Canvas:
    """Water from one photo, seen from above or under the sky of another, at times with land across it."""
    aerial = rng.random() < 0.28
    horizon = 0 if aerial else int(HEIGHT * rng.uniform(0.04, 0.55))
    water = one_of(scenery.waters, rng)
    water = water[:, : int(water.shape[1] * rng.uniform(0.55, 1))]
    while len(water) / water.shape[1] < 0.75 * (HEIGHT - horizon) / WIDTH:
        water = np.vstack([water, water[::-1, ::-1]])
    water = frames.resize(water, (HEIGHT - horizon, WIDTH))
    if rng.random() < (0.3 if aerial else 0.08):  # a calm
        water = np.asarray(cv2.GaussianBlur(water, (0, 0), rng.uniform(3, 10)), np.uint8)
    if rng.random() < (0.7 if aerial else 0.55):
        water = _tinted(water, colour(rng, *one_of((TURQUOISE, TURQUOISE, GREEN, MUDDY, PALE), rng)), rng)
    if aerial:
        return Canvas(water, 0, rng, aerial=True)
    canvas = Canvas(np.vstack([frames.resize(one_of(scenery.skies, rng), (horizon, WIDTH)), water]), horizon, rng)
    if rng.random() < 0.45:
        heights = horizon * log_uniform(rng, 0.08, 0.9) * (0.7 + 0.5 * shapes.wander(canvas, WIDTH, 5))
        skyline = horizon - heights + 2 * shapes.wander(canvas, WIDTH, 150)
        land = shapes.below(skyline) * (1 - shapes.below(np.array([horizon + 1], np.float32)))
        canvas.paint(_far_land(scenery, rng), land * np.float32(rng.uniform(0.6, 1)))
    return canvas


def _far_land(scenery: Scenery, rng: Generator) -> Pixels:
    tile = in_any_season(frames.resize(one_of(scenery.lands, rng), (HEIGHT // 4, WIDTH // 2)), rng)
    return np.tile(np.hstack([tile, tile[:, ::-1]]), (4, 1, 1))


def _tinted(water: Pixels, tint: Colour, rng: Generator) -> Pixels:
    """The same ripples around another colour, at times only in the nearer, shallower part."""
    luma = np.full((3, 3), rng.uniform(0.5, 1.2) / 3)
    tinted = cv2.transform(water, np.column_stack([luma, tint - luma @ cv2.mean(water)[:3]]))
    share = np.tile(np.linspace(rng.uniform(0, 1), 1, len(water), dtype=np.float32)[:, None], WIDTH)
    return np.asarray(cv2.blendLinear(tinted, water, share, 1 - share), np.uint8)


def stain(canvas: Canvas) -> None:
    """Cloud shadows, reefs and plumes of mud or green water: soft, and under the ripples."""
    rng = canvas.rng
    kind = one_of((DEEP, DEEP, MUDDY, GREEN), rng)
    shape = shapes.rafts(canvas, int(rng.integers(1, 5)), (60, 400))
    patch = cv2.GaussianBlur(
        shapes.ragged(canvas, shape, 20, 0.15), (0, 0), log_uniform(rng, 1.5 if kind is DEEP else 5, 12)
    )
    canvas.paint(
        _tinted(canvas.pixels, colour(rng, *kind), rng), patch * canvas.is_water * np.float32(rng.uniform(0.4, 0.9))
    )


def foam(canvas: Canvas, shape: np.typing.NDArray[np.float32]) -> None:
    """White lace over `shape`: a wake, a breaker or the surf."""
    lace = ramp(
        shapes.ragged(canvas, shape, 22, 0.3) * (0.6 + 0.45 * canvas.noise(canvas.rng.uniform(1, 3), slope=1.1))
    )
    canvas.paint(colour(canvas.rng, (30, 220), (0, 0.1), (0.8, 1)), lace * canvas.is_water)


def glint(canvas: Canvas) -> None:
    """The sun's sparkle, white or golden."""
    rng = canvas.rng
    path = np.exp(-(((np.arange(WIDTH) - rng.uniform(0, WIDTH)) / rng.uniform(60, 400)) ** 2)).astype(np.float32)
    sparkle = ramp(canvas.noise(rng.uniform(0.7, 2), slope=0.6) + 3 * path - rng.uniform(2.6, 4))
    canvas.paint(colour(rng, (25, 50), (0, 0.55), (0.9, 1)), sparkle * canvas.is_water)
