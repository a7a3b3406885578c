"""Land in front of the water: sand, rocks, grass and trees, none of which is algae."""

import cv2
import numpy as np
from numpy.random import Generator

from seamask_serving import frames
from seamask_serving.frames import Pixels
from seamask_training.scenes.effects import log_uniform
from seamask_training.synthetic import shapes, textures, water
from seamask_training.synthetic.canvas import HEIGHT, ROWS, WIDTH, Canvas, colour, ramp, shaded
from seamask_training.synthetic.scenery import SIZE, Scenery, in_any_season, one_of
from seamask_training.synthetic.textures import Field


def beach(canvas: Canvas, scenery: Scenery) -> Field:
    """Sand or shingle, with surf. Returns the shoreline."""
    rng = canvas.rng
    line = shapes.edge_line(canvas, (0.12, 0.75))
    if rng.random() < 0.6:
        depth = rng.uniform(8, 60)
        water.foam(canvas, shapes.band(canvas, line - depth, depth * 1.2))
    grit = canvas.lay(textures.grain_of(one_of(one_of(scenery.grains, rng), rng), rng), log_uniform(rng, 0.4, 1.5))
    wet = ramp(1 - (ROWS - line) / rng.uniform(10, 90))
    light = grit * log_uniform(rng, 0.015, 0.22) + canvas.noise(4) * rng.uniform(0.01, 0.06) - wet * rng.uniform(0, 0.3)
    sand = shaded(colour(rng, (22, 48), (0.04, 0.38), (0.5, 0.92)), light)
    canvas.cover(sand, shapes.below(line, log_uniform(rng, 1, 25)))
    return line


def rocks(canvas: Canvas, scenery: Scenery) -> None:
    """Boulders and reefs, grey, black or pale."""
    rng = canvas.rng
    shape = shapes.ragged(canvas, shapes.rafts(canvas, int(rng.integers(2, 12)), (15, 110)), 4)
    relief = textures.standardised(cv2.Sobel(cv2.GaussianBlur(shape, (0, 0), 4), -1, 0, 1))
    face = canvas.lay(textures.grain_of(one_of(one_of(scenery.grains, rng), rng), rng), rng.uniform(1, 4), upright=True)
    stone = shaded(colour(rng, (15, 55), (0, 0.2), (0.15, 0.8)), 0.08 * relief + rng.uniform(0.08, 0.4) * face)
    canvas.cover(stone, shape * (canvas.water_top < ROWS))


def land(canvas: Canvas, scenery: Scenery) -> None:
    """The lower part of a real landscape or town, as a foreground or as islands."""
    rng = canvas.rng
    shape = shapes.below(shapes.edge_line(canvas, (0.1, 0.8), tilt=0.3))
    if rng.random() < 0.2:
        shape = shapes.rafts(canvas, int(rng.integers(1, 4)), (80, 400)) * (canvas.water_top < ROWS)
    surface = in_any_season(_tiled(one_of(scenery.lands, rng), log_uniform(rng, 0.45, 1.1), rng), rng)
    canvas.cover(surface, shapes.ragged(canvas, shape, log_uniform(rng, 3, 10)))


def lawn(canvas: Canvas) -> None:
    rng = canvas.rng
    light = canvas.noise(0.6, slope=0.6) * rng.uniform(0.02, 0.15) + canvas.noise(6) * rng.uniform(0.03, 0.15)
    grass = shaded(colour(rng, (48, 105), (0.4, 0.85), (0.16, 0.55)), light)
    canvas.cover(grass, shapes.below(shapes.edge_line(canvas, (0.3, 0.85)), 2))


def trees(canvas: Canvas, scenery: Scenery) -> None:
    """Rows of crowns in real foliage, from summer green to autumn gold, each lit from above."""
    rng = canvas.rng
    line, size, autumn = shapes.edge_line(canvas, (0.25, 0.9), tilt=0.35), log_uniform(rng, 25, 90), rng.random() < 0.55
    crowns, light, kinds = np.zeros(SIZE, np.float32), np.zeros(SIZE, np.float32), np.zeros(SIZE, np.float32)
    places = np.column_stack([rng.integers(0, WIDTH, 160), np.sort(rng.uniform(0, HEIGHT, 160))])
    for x, drop in places[:: 1 if size < 50 else 2]:
        radius = size * rng.uniform(0.5, 1.3)
        top = line[int(x)] + max(0, drop - 60) - radius * 0.4
        for step in np.linspace(0, 1, 5):  # discs that shrink upwards and grow lighter
            centre, reach = (int(x), int(top + radius * (1 - 0.55 * step))), int(radius * (1 - 0.6 * step))
            cv2.circle(light, centre, reach, [step - 0.6], -1)
        cv2.circle(crowns, (int(x), int(top + radius)), int(radius), [1], -1)
        cv2.circle(kinds, (int(x), int(top + radius)), int(radius), [rng.random() ** 2], -1)
    outline = shapes.ragged(canvas, np.maximum(crowns, shapes.below(line + size)), size / 5, upright=True)

    leaves = _tiled(one_of(one_of(scenery.foliage, rng), rng), log_uniform(rng, 0.5, 1.4), rng)
    texture = textures.standardised(np.log(cv2.cvtColor(leaves, cv2.COLOR_RGB2GRAY).astype(np.float32) + 15))
    clumps = canvas.noise(size / 40, upright=True)
    light = cv2.blur(light, (13, 13)) * rng.uniform(0.3, 1) + texture * rng.uniform(0.2, 0.45) + 0.18 * clumps
    light *= rng.uniform(0.5, 1)
    green = colour(rng, (42, 70) if autumn else (62, 125), (0.35, 0.75), (0.18, 0.5))
    turned = colour(rng, (30, 52), (0.45, 0.8), (0.35, 0.62)) if autumn else green * rng.uniform(0.6, 1.5)
    share = ramp(cv2.blur(kinds, (15, 15)) * rng.uniform(0.8, 1.8) + 0.15 * clumps)
    recoloured = cv2.blendLinear(shaded(turned, light), shaded(green, light), share, 1 - share)
    own = rng.uniform(0, 0.4 if autumn else 0.9)
    canvas.cover(np.asarray(cv2.addWeighted(leaves, own, recoloured, 1 - own, 0), np.uint8), outline)


def _tiled(pixels: Pixels, scale: float, rng: Generator) -> Pixels:
    """Mirrored copies that fill the frame, upright at its bottom."""
    tile = frames.resize(pixels, (round(pixels.shape[0] * scale), round(pixels.shape[1] * scale)))
    left = int(rng.integers(tile.shape[1]))
    filled = cv2.copyMakeBorder(tile, HEIGHT, 0, 0, WIDTH, cv2.BORDER_REFLECT)
    return np.ascontiguousarray(filled[-HEIGHT:, left : left + WIDTH], np.uint8)
