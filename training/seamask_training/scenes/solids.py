"""A small renderer of flat-shaded solids. In the world, x runs along an object, y across it and z up."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray

from seamask_training.scenes.pasting import Patch

Points = NDArray[np.float64]
SUBPIXEL_BITS = 3
LABELLED_LINE = 0.07  # a mast's width in the label, as a share of the object's; any thinner, no mask could show it


class Band(NamedTuple):
    """A stripe around a solid, between two shares of its height. With `panes`, a row of that many a unit length."""

    low: float
    high: float
    colour: ArrayLike
    panes: float = 0.0


class Stroke(NamedTuple):
    corners: Points  # a face, or the two ends of a line
    colour: Points
    width: float = 0.0
    shading: Points | None = None  # the corners of the face that it is painted on


@dataclass
class Solid:
    """Parts are painted by layer, and within a layer from far to near."""

    parts: list[tuple[int, list[list[Stroke]]]] = field(default_factory=list)

    def prism(
        self, base: Points, top: Points, colour: ArrayLike, roof: ArrayLike, bands: Sequence[Band] = (), layer: int = 1
    ) -> None:
        """`base` and `top` are rings [n, 3]."""
        sides = []
        for a, b, c, d in zip(base, np.roll(base, -1, 0), np.roll(top, -1, 0), top, strict=True):
            face = np.array([a, b, c, d])
            side = [Stroke(face, np.asarray(colour, float))]
            for band in bands:
                count = round(band.panes * math.dist(a, b))
                spans = (
                    [((pane + 0.2) / count, (pane + 0.8) / count) for pane in range(count)] if band.panes else [(0, 1)]
                )
                for start, end in spans:
                    u, v = np.array([start, end, end, start]), np.array([band.low, band.low, band.high, band.high])
                    weights = np.column_stack([(1 - u) * (1 - v), u * (1 - v), u * v, (1 - u) * v])
                    side.append(Stroke(weights @ face, np.asarray(band.colour, float), shading=face))
            sides.append(side)
        self.parts.append((layer, [*sides, [Stroke(top, np.asarray(roof, float))]]))

    def box(
        self,
        foot: ArrayLike,
        size: ArrayLike,
        colour: ArrayLike,
        roof: ArrayLike | None = None,
        bands: Sequence[Band] = (),
        taper: tuple[float, float] = (1, 1),
        layer: int = 1,
    ) -> None:
        """`foot` is the middle of its floor, and `taper` the size of its top against that floor."""
        corners = np.array([[-0.5, -0.5, 0], [0.5, -0.5, 0], [0.5, 0.5, 0], [-0.5, 0.5, 0]])
        top = (corners * (*taper, 1) + (0, 0, 1)) * size + foot
        self.prism(corners * size + foot, top, colour, colour if roof is None else roof, bands, layer)

    def sheet(self, corners: ArrayLike, colour: ArrayLike, width: float = 0.0, layer: int = 9) -> None:
        """A flat face, or with two corners a line."""
        self.parts.append((layer, [[Stroke(np.asarray(corners, float), np.asarray(colour, float), width)]]))

    def render(self, width: int, yaw: float, pitch: float, class_id: int | None, rng: Generator) -> Patch:
        """About `width` pixels wide, or three times that high, seen from `pitch` above the horizon."""
        cos, sin, up, down = math.cos(yaw), math.sin(yaw), math.cos(pitch), math.sin(pitch)
        view = np.array([[cos, -sin, 0], [-sin * down, -cos * down, -up], [sin * up, cos * up, -down]])  # x, y, depth

        def depth(side: list[Stroke]) -> float:
            return float(side[0].corners.mean(0) @ view[2])

        strokes = [
            stroke
            for _, sides in sorted(self.parts, key=lambda part: (part[0], -depth(part[1][-1])))
            for side in [*sorted(sides[:-1], key=depth, reverse=True), sides[-1]]
            for stroke in side
        ]
        every = np.concatenate([stroke.corners for stroke in strokes]) @ view[:2].T
        low, extent = every.min(0), np.ptp(every, axis=0)
        scale = width / max(extent[0], extent[1] / 3)
        margin = max(2, round(width * LABELLED_LINE / 2))
        shape = (extent[::-1] * scale).astype(int) + 2 * margin
        picture, mask = np.zeros((*shape, 4), np.uint8), np.zeros(shape, np.uint8)
        sun, shadow = np.array([*rng.normal(0, 1, 2), 1.0]), rng.uniform(0.1, 0.5)
        for stroke in strokes:
            corners: Any = [
                (((stroke.corners @ view[:2].T - low) * scale + margin) * 2**SUBPIXEL_BITS).astype(np.int32)
            ]
            if stroke.width:
                thickness = max(1, round(stroke.width * scale))
                cv2.polylines(picture, corners, False, (*stroke.colour, 255), thickness, cv2.LINE_AA, SUBPIXEL_BITS)
                if stroke.width > 0.005:
                    cv2.polylines(mask, corners, False, [255], max(thickness, 2 * margin), shift=SUBPIXEL_BITS)
                continue
            if stroke.shading is None:
                lit = 1.05 - shadow * (1 - _facing(stroke.corners, sun))
                cv2.fillPoly(mask, corners, [255], shift=SUBPIXEL_BITS)
            cv2.fillPoly(picture, corners, (*stroke.colour * lit, 255), cv2.LINE_AA, SUBPIXEL_BITS)
        opacity = picture[..., 3].copy()
        pixels = picture[..., :3] * (255 / opacity.clip(min=1).astype(np.float32) * _wear(mask.shape, rng))[..., None]
        pixels[opacity == 0] = cv2.mean(picture, opacity)[:3]  # or a black fringe would show once it is shrunk
        return Patch(pixels.clip(0, 255).astype(np.uint8), opacity, mask, class_id, (130,) * 3, 1 - margin / shape[0])


def _facing(corners: Points, sun: Points) -> float:
    (a, b, c), (d, e, f) = corners[1] - corners[0], corners[-1] - corners[0]
    normal = np.array([b * f - c * e, c * d - a * f, a * e - b * d])
    return float(abs(normal @ sun) / (math.hypot(*normal) * math.hypot(*sun) + 1e-9))


def _wear(shape: Sequence[int], rng: Generator) -> NDArray[np.float32]:
    """Blotches at two scales, by which to multiply its colours."""
    noises = (rng.normal(0, rng.uniform(0.02, 0.14), (cells, cells)).astype(np.float32) for cells in (5, 28))
    return np.asarray(1 + sum(cv2.resize(noise, (shape[1], shape[0])) for noise in noises), np.float32)
