"""One whole scene, and its objects."""

import cv2
import numpy as np
from numpy.random import Generator

from seamask import rle
from seamask.images import fitted
from seamask_serving import frames
from seamask_serving.frames import Pixels
from seamask_training.data.dataset import Outline
from seamask_training.synthetic import algae, disturbances, shapes, shore, water
from seamask_training.synthetic.canvas import (
    CLASSES,
    COLUMNS,
    DISTURBANCE,
    HEIGHT,
    ROWS,
    SARGASSUM,
    ULVA,
    WIDTH,
    Canvas,
    colour,
    ramp,
)
from seamask_training.synthetic.scenery import SIZE, Scenery, in_any_season, one_of

MIN_AREA = 48  # pixels; smaller specks are left unlabelled
JOIN = 11  # pieces of a class that are closer than this, in pixels, are one patch


def draw_scene(scenery: Scenery, rng: Generator) -> tuple[Pixels, list[Outline]]:
    kind = rng.choice(["photo", "ship", "sea", "beach", "land"], p=[0.11, 0.05, 0.35, 0.24, 0.25])
    if kind == "photo":
        return _plain_photo(scenery, rng), []
    canvas = _ship_photo(scenery, rng) if kind == "ship" else water.open_sea(scenery, rng)
    species = SARGASSUM if rng.random() < (0.88 if kind == "beach" else 0.55) else ULVA

    def sometimes(share: float) -> bool:
        return rng.random() < share

    if sometimes(0.35):
        water.stain(canvas)
    if sometimes(0.25):
        water.foam(canvas, shapes.streaks(canvas, int(rng.integers(1, 4))))
    if sometimes(0.12):
        water.glint(canvas)
    shoreline = shore.beach(canvas, scenery) if kind == "beach" or (kind == "land" and sometimes(0.4)) else None
    if sometimes({"ship": 0.7, "sea": 0.88, "beach": 0.35, "land": 0.45}[kind]):
        algae.float_algae(canvas, scenery, species)
        if kind == "sea" and sometimes(0.1):
            algae.float_algae(canvas, scenery, ULVA + SARGASSUM - species)
    if kind == "beach" and shoreline is not None and sometimes(0.8):
        algae.wash_up(canvas, scenery, species, shoreline)
    if kind != "ship" and sometimes(0.2):
        shore.rocks(canvas, scenery)
    if kind != "ship" and sometimes(0.15):
        disturbances.barrier(canvas)
    for _ in range(rng.integers(1, 4) * sometimes(0.4)):
        disturbances.ship(canvas, scenery) if sometimes(0.6) else disturbances.buoy_or_bird(canvas)
    if kind == "land":
        foreground = rng.random()
        if foreground < 0.1:
            shore.lawn(canvas)
        elif foreground < 0.6:
            shore.land(canvas, scenery)
        if foreground > 0.5:
            shore.trees(canvas, scenery)
    _weather(canvas)
    return canvas.pixels, _outlines(canvas)


def _plain_photo(scenery: Scenery, rng: Generator) -> Pixels:
    """A crop of a background, with nothing drawn on it."""
    photo = one_of(scenery.backgrounds, rng)
    size = fitted(SIZE, tuple((np.array(photo.shape[:2]) * rng.uniform(0.6, 1)).astype(int)))
    top, left = rng.integers(0, np.subtract(photo.shape[:2], size) + 1)
    return in_any_season(frames.resize(photo[top : top + size[0], left : left + size[1]], SIZE), rng)


def _ship_photo(scenery: Scenery, rng: Generator) -> Canvas:
    scene = one_of(scenery.ships, rng).resized(SIZE)
    canvas = Canvas(scene.pixels, int(np.flatnonzero(scene.owners.any(1))[-1]) + 1, rng)
    canvas.shown[scene.owners > 0] = DISTURBANCE + 1
    return canvas


def _weather(canvas: Canvas) -> None:
    """Haze that thickens with distance, glare, dusk, and a lens."""
    rng = canvas.rng
    if rng.random() < 0.3:
        haze = np.broadcast_to((1.15 - canvas.nearness) * rng.uniform(0.1, 0.45), SIZE)
        canvas.paint(colour(rng, (190, 230), (0, 0.15), (0.7, 0.9)), ramp(haze))
    if rng.random() < 0.1:
        distance = np.hypot(COLUMNS - rng.uniform(0, WIDTH), ROWS - rng.uniform(0, HEIGHT / 2))
        canvas.paint(colour(rng, (30, 55), (0, 0.3), (1, 1)), ramp(0.7 * np.exp(-distance / rng.uniform(100, 300))))
    if rng.random() < 0.1:
        dusk = np.diag([1.1, 0.95, rng.uniform(0.75, 1.1)]) * rng.uniform(0.45, 0.75)
        canvas.pixels = np.asarray(cv2.transform(canvas.pixels, dusk), np.uint8)
    if rng.random() < 0.25:  # a small picture, enlarged
        shrink = rng.uniform(0.27, 0.7)
        canvas.pixels = frames.resize(frames.resize(canvas.pixels, (int(HEIGHT * shrink), int(WIDTH * shrink))), SIZE)


def _outlines(canvas: Canvas) -> list[Outline]:
    outlines = []
    for class_id, name in enumerate(CLASSES):
        mask = cv2.medianBlur((canvas.shown == class_id + 1).astype(np.uint8), 3)
        if not mask.any():
            continue
        reach = np.ones((1, 1) if class_id == DISTURBANCE else (JOIN, JOIN), np.uint8)
        count, patches = cv2.connectedComponents(cv2.dilate(mask, reach), ltype=cv2.CV_16U)
        patches = np.asfortranarray(patches * mask)
        areas = np.bincount(patches.ravel("F"), minlength=count)
        outlines += [
            Outline(name, rle.encode(patches == patch)) for patch in range(1, count) if areas[patch] >= MIN_AREA
        ]
    return outlines
