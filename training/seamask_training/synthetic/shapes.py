"""Outlines on the water and the shore, each as a field that is 1 inside and 0 outside."""

import cv2
import numpy as np
from numpy.typing import NDArray

from seamask_training.scenes.effects import log_uniform
from seamask_training.synthetic.canvas import COLUMNS, HEIGHT, ROWS, WIDTH, Canvas, ramp
from seamask_training.synthetic.scenery import SIZE
from seamask_training.synthetic.textures import Field


def wander(canvas: Canvas, count: int, bends: int) -> Field:
    """A smooth random curve of `count` values, with a deviation of about 1."""
    knots = canvas.rng.standard_normal((1, bends)).astype(np.float32)
    return np.asarray(cv2.resize(knots, (count, 1), interpolation=cv2.INTER_CUBIC)[0], np.float32)


def _spot(canvas: Canvas) -> tuple[float, int]:
    return canvas.rng.uniform(0, WIDTH), int(canvas.rng.integers(canvas.water_top, HEIGHT))


def _fill(sheet: NDArray[np.uint8], x: NDArray[np.float64], y: NDArray[np.float64]) -> None:
    cv2.fillPoly(sheet, [np.stack([x, y], axis=1).astype(np.int32)], [1])


def rafts(canvas: Canvas, count: int, radii: tuple[float, float]) -> Field:
    """Lobed patches, with `radii` as they would be in the bottom row."""
    sheet, angles = np.zeros(SIZE, np.uint8), np.linspace(0, 2 * np.pi, 24, endpoint=False)
    for _ in range(count):
        x, y = _spot(canvas)
        size = max(6, log_uniform(canvas.rng, *radii) * canvas.nearness[y, 0] ** 0.7)
        radius = size * np.exp(0.3 * wander(canvas, len(angles), 7))
        across, down = radius * np.cos(angles), radius * np.sin(angles) * canvas.rng.uniform(0.6, 1.1)
        _fill(sheet, x + across, y + (down + across * canvas.rng.normal(0, 0.25)) * canvas.flatness[y, 0])
    return sheet.astype(np.float32)


def streaks(canvas: Canvas, count: int) -> Field:
    """Long tapering bands that share the wind's direction. Several make windrows."""
    rng, sheet, along = canvas.rng, np.zeros(SIZE, np.uint8), np.linspace(-1, 1, 48)
    wind = rng.normal(0, 0.55)
    for _ in range(count):
        x, y = _spot(canvas)
        near, angle = canvas.nearness[y, 0] ** 0.6, wind + rng.normal(0, 0.06)
        length = log_uniform(rng, 120, 600) * near
        half_width = log_uniform(rng, 12, 45) * near * np.sqrt(1 - along**2) * np.exp(0.4 * wander(canvas, 48, 9))
        sway = 0.05 * length * wander(canvas, 48, 5)
        u, v = np.r_[along, along[::-1]] * length, np.r_[sway + half_width + 4, (sway - half_width - 4)[::-1]]
        cos, sin = np.cos(angle), np.sin(angle)
        _fill(sheet, x + u * cos - v * sin, y + (u * sin + v * cos) * canvas.flatness[y, 0])
    return sheet.astype(np.float32)


def edge_line(canvas: Canvas, shares: tuple[float, float], tilt: float = 0.16) -> Field:
    """[W]: the row of a sloping, wandering line, at a share of the way down the water."""
    rng, depth = canvas.rng, HEIGHT - canvas.water_top
    slope = (COLUMNS - WIDTH / 2) * rng.normal(0, tilt) * depth / HEIGHT
    bends = wander(canvas, WIDTH, int(rng.integers(3, 9))) * depth * rng.uniform(0.01, 0.07)
    return (slope + bends + canvas.water_top + depth * rng.uniform(*shares)).clip(min=canvas.water_top + 2)


def below(line: Field, softness: float = 1.0) -> Field:
    return ramp((ROWS - line) / softness + 0.5)


def band(canvas: Canvas, top: Field, depths: Field | float) -> Field:
    """From a line down, by a depth that swells and narrows."""
    return below(top) * (1 - below(top + depths * np.exp(0.25 * wander(canvas, WIDTH, 6))))


def ragged(canvas: Canvas, shape: Field, roughness: float, holes: float = 0.0, upright: bool = False) -> Field:
    """Fray the edge by about `roughness` pixels in the bottom row, and open holes in about a share `holes` of it."""
    rng = canvas.rng
    small = cv2.resize(shape, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA)
    soft = cv2.resize(
        cv2.GaussianBlur(small, (0, 0), roughness / 4, sigmaY=roughness / (4 if upright else 7)), SIZE[::-1]
    )
    noise = canvas.noise(roughness * rng.uniform(0.06, 0.16), slope=1.15, upright=upright).clip(-2.1, 2.1)
    level = 0.8 * soft + 0.2 * cv2.blur(shape, (9, 5)) - 0.46 + 0.22 * noise * ramp(5 * soft)
    if holes:
        gaps = canvas.noise(log_uniform(rng, 1.5, 5)) - np.float32(0.2 - 0.65 * np.log(holes * 1.5))
        level = np.minimum(level, -0.25 * gaps)
    return ramp(level * rng.uniform(8, 20) + 0.5)
