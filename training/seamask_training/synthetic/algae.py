"""Sargassum and Ulva, afloat and washed up."""

import cv2
import numpy as np

from seamask_serving.frames import Pixels
from seamask_training.scenes.effects import log_uniform
from seamask_training.synthetic import shapes, textures
from seamask_training.synthetic.canvas import HEIGHT, SARGASSUM, Canvas, colour, ramp, shaded
from seamask_training.synthetic.scenery import Scenery, one_of
from seamask_training.synthetic.textures import Field

# Ranges of hue, saturation and value.
ULVA_GREEN = (70, 112), (0.5, 0.88), (0.42, 0.8)
SARGASSUM_LOOKS = {
    "fresh": ((20, 50), (0.42, 0.9), (0.28, 0.82)),
    "dry": ((20, 48), (0.55, 0.92), (0.25, 0.75)),
    "dull": ((12, 36), (0.24, 0.45), (0.3, 0.6)),  # from afar, under the sky's reflection
    "sunken": ((10, 48), (0.35, 0.75), (0.14, 0.34)),  # clumps just under the surface
}


def float_algae(canvas: Canvas, scenery: Scenery, class_id: int) -> None:
    """Rafts, windrows or a bloom. Thin mats take on the water's colour and its ripples."""
    rng = canvas.rng
    pattern = rng.choice(["rafts", "streaks", "both", "large", "bloom"], p=[0.3, 0.2, 0.15, 0.23, 0.12])
    from_above = canvas.water_top == 0
    look = rng.choice(["fresh", "dull", "sunken"], p=[0.45, 0.25, 0.3] if from_above else [0.85, 0.1, 0.05])
    if look == "sunken":
        pattern = "rafts"
    shape = np.zeros_like(canvas.is_water)
    if pattern in ("rafts", "both"):
        shape += shapes.rafts(canvas, int(rng.integers(1, 15 if from_above else 10)), (20, 150))
    if pattern in ("streaks", "both"):
        shape += shapes.streaks(canvas, int(rng.integers(1, 5)))
    if pattern == "large":
        shape += shapes.rafts(canvas, int(rng.integers(1, 3)), (150, 480)) + shapes.rafts(canvas, 2, (15, 60))
    if pattern == "bloom":
        shape += shapes.band(canvas, shapes.edge_line(canvas, (0.05, 0.55)), HEIGHT * rng.uniform(0.15, 0.9))
    large = pattern in ("large", "bloom")
    holes = rng.uniform(0.01, 0.1) if rng.random() < 0.6 else 0
    mat = shapes.ragged(canvas, ramp(shape), log_uniform(rng, 8, 20) * (1.6 if large else 1), holes) * canvas.is_water

    grain = log_uniform(rng, 0.5, 3 if large else 1.5)
    contrast = log_uniform(rng, 0.13 if large else 0.08, 0.42) * (1 if look == "fresh" else 0.55)
    solid = rng.uniform(0.55, 0.85) if rng.random() < (0.12 if large else 0.4) else rng.uniform(0.85, 1)
    density = solid * (0.8 + 0.2 * canvas.nearness) * (1 + (1.05 - solid) * 0.25 * canvas.noise(3))
    softness = rng.uniform(0.5, 2.5) if look == "sunken" else 0.3
    opacity = ramp(cv2.GaussianBlur(mat, (0, 0), softness) * ramp(density))
    canvas.paint(_weed(canvas, scenery, class_id, grain, contrast, look), opacity)
    canvas.shown[mat > 0.5] = class_id + 1


def wash_up(canvas: Canvas, scenery: Scenery, class_id: int, shoreline: Field) -> None:
    """A bank of wrack along the shoreline, and at times a thinner, older line above it."""
    rng = canvas.rng
    near = canvas.nearness[np.clip(shoreline.astype(int), 0, HEIGHT - 1), 0]
    depths = near * log_uniform(rng, 70, 520)
    top = shoreline + depths * rng.uniform(-0.3, 0.25) + 8 * near * shapes.wander(canvas, len(near), 14)
    shape = shapes.band(canvas, np.maximum(top, canvas.water_top + 6), depths)
    if rng.random() < 0.25:
        shape += shapes.band(canvas, top + 1.6 * depths + 20, near * rng.uniform(20, 50))
    bank = shapes.ragged(canvas, ramp(shape), log_uniform(rng, 10, 34), rng.uniform(0, 0.09) * (rng.random() < 0.6))
    scraps = ramp(canvas.noise(1.2, slope=0.9) * 2 - rng.uniform(4.5, 7)) * shapes.below(shoreline)
    canvas.paint(np.array([70, 48, 25], np.float32), scraps * np.float32(0.8))
    canvas.paint(
        np.array([25, 18, 12], np.float32), np.roll(bank, 2, axis=0) * np.float32(rng.uniform(0, 0.5))
    )  # its shadow
    surface = _weed(canvas, scenery, class_id, log_uniform(rng, 0.6, 2.2), rng.uniform(0.2, 0.55), "dry")
    canvas.cover(surface, bank, class_id)


def _weed(canvas: Canvas, scenery: Scenery, class_id: int, grain: float, contrast: float, look: str) -> Pixels:
    """Half of it has the texture of a real photo, so that a model cannot learn to look for drawn ones."""
    rng = canvas.rng
    if rng.random() < 0.55:
        fine = canvas.lay(textures.grain_of(one_of(one_of(scenery.grains, rng), rng), rng), grain)
    else:
        fine = canvas.lay(textures.fronds(rng), grain)
    heaps = canvas.noise(grain * rng.uniform(0.8, 2.5), slope=1.5)
    lit_from_above = textures.standardised(cv2.Sobel(heaps, -1, 0, 1, ksize=5)) * canvas.nearness**0.5
    light = contrast * (
        fine + rng.uniform(0.2, 0.7) * heaps + rng.uniform(0, 0.6 if look == "dry" else 0.3) * lit_from_above
    )

    light = np.minimum(light, 0.6 * light)  # crevices are darker than tips are bright

    if class_id == SARGASSUM:
        base = colour(rng, *SARGASSUM_LOOKS[look])
        other = (
            base * np.array([1, 0.78, 0.8], np.float32) * rng.uniform(0.55, 1)
            if rng.random() < 0.6
            else base * np.array([1.2, 1.27, 1.3], np.float32)
        )
    else:
        base = colour(rng, *ULVA_GREEN)
        other = base * np.array([rng.uniform(0.7, 1.2), 1, 0.9], np.float32) * rng.uniform(0.7, 1.1)
    warmth = rng.uniform(0, 0.22) if class_id == SARGASSUM else 0
    older = ramp(0.4 + canvas.noise(log_uniform(rng, 3, 14), slope=1.6) * rng.uniform(0.1, 0.6))
    weed = cv2.blendLinear(shaded(other, light, warmth), shaded(base, light, warmth), older, 1 - older)
    if look in ("fresh", "dry") and rng.random() < 0.4:  # wet leaves catch the sky
        shine = ramp((fine + 0.7 * heaps - rng.uniform(2, 3.2)) * 0.7)
        weed = cv2.blendLinear(np.full_like(weed, 215), weed, shine, 1 - shine)
    return np.asarray(weed, np.uint8)
