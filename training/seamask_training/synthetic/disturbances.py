"""The paper's third class, things afloat that are not algae, and the barriers that are put out to catch it."""

import cv2
import numpy as np

from seamask_training.scenes import pasting
from seamask_training.scenes.effects import log_uniform
from seamask_training.scenes.scene import Scene
from seamask_training.synthetic import shapes
from seamask_training.synthetic.canvas import DISTURBANCE, HEIGHT, WIDTH, Canvas, colour, ramp, shaded
from seamask_training.synthetic.scenery import SIZE, Scenery, one_of


def _water_spot(canvas: Canvas) -> tuple[int, int] | None:
    x, y = int(canvas.rng.integers(WIDTH)), int(canvas.rng.integers(canvas.water_top, HEIGHT))
    return (x, y) if canvas.is_water[y, x] > 0.5 else None


def ship(canvas: Canvas, scenery: Scenery) -> None:
    rng = canvas.rng
    if not (spot := _water_spot(canvas)):
        return
    width = round(log_uniform(rng, 70, 330) * canvas.nearness[spot[1], 0] ** 0.5)
    patch = pasting.cut_out(one_of(scenery.ships, rng), width, rng.uniform(1.2, 1.8), rng)
    if patch and patch.size[0] < HEIGHT:
        top, left = np.clip((spot[1] - patch.size[0], spot[0]), 0, np.subtract(SIZE, patch.size)).tolist()
        scene = Scene(canvas.pixels, np.zeros(SIZE, np.uint16), [])
        pasting.paste(scene, patch, top, left, rng)
        canvas.shown[scene.owners > 0] = DISTURBANCE + 1


def buoy_or_bird(canvas: Canvas) -> None:
    rng = canvas.rng
    if not (spot := _water_spot(canvas)):
        return
    size = max(10.0, log_uniform(rng, 16, 44) * float(canvas.nearness[spot[1], 0]) ** 0.5)
    if rng.random() < 0.5:
        outline = [
            (-0.6, 0),
            (-0.65, -0.45),
            (-0.3, -0.55),
            (-0.15, -1.6),
            (0.15, -1.6),
            (0.3, -0.55),
            (0.65, -0.45),
            (0.6, 0),
        ]
        paint = colour(rng, one_of(((0, 15), (48, 56), (140, 160)), rng), (0.7, 0.95), (0.55, 0.95))
    else:
        lift = rng.uniform(-0.9, 0.1)
        outline = [
            (-1.3, lift),
            (-0.5, -0.55),
            (0, -0.2),
            (0.5, -0.55),
            (1.3, lift),
            (0.5, -0.1),
            (0, 0.3),
            (-0.5, -0.1),
        ]
        paint = colour(rng, (0, 60), (0, 0.08), one_of(((0.85, 1), (0.1, 0.3)), rng))
    sheet = np.zeros(SIZE, np.float32)
    cv2.fillPoly(sheet, [(np.array(outline) * size + spot).astype(np.int32)], [1])
    sheet = ramp(cv2.blur(sheet, (2, 2)))
    canvas.cover(shaded(paint, 0.07 * cv2.Sobel(cv2.blur(sheet, (9, 9)), -1, 1, 1, ksize=5)), sheet, DISTURBANCE)


def barrier(canvas: Canvas) -> None:
    """A floating boom that runs towards the camera, or a row of poles. Neither is labelled."""
    rng = canvas.rng
    rows = np.linspace(canvas.water_top + 3, HEIGHT - 1, 200).astype(int)
    columns = np.linspace(rng.uniform(0, WIDTH), rng.uniform(0, WIDTH), 200) + 50 * shapes.wander(canvas, 200, 4)
    radii = np.maximum(1, canvas.nearness[rows, 0] ** 1.5 * log_uniform(rng, 4, 90)).astype(int)
    sheet, places = (
        np.zeros(SIZE, np.float32),
        zip(columns.astype(int).tolist(), rows.tolist(), radii.tolist(), strict=True),
    )
    if rng.random() < 0.25:
        for x, y, radius in list(places)[::20]:
            cv2.line(
                sheet,
                (x, y),
                (x + int(rng.integers(-4, 5)), y - min(300, 30 + 8 * radius)),
                [1],
                min(9, 1 + radius // 3),
            )
        paint = colour(rng, (15, 40), (0.2, 0.6), (0.1, 0.35))
    else:
        for x, y, radius in places:
            cv2.circle(sheet, (x, y), radius + 1, [1], -1)
        paint = colour(rng, one_of(((38, 56), (10, 30), (200, 230)), rng), (0.4, 0.95), (0.7, 1))
    roundness = cv2.Sobel(cv2.blur(sheet, (41, 41)), -1, 1, 0) * rng.uniform(-2, 2)
    canvas.cover(shaded(paint, roundness + 0.05 * canvas.noise(3, slope=1.6)), ramp(cv2.blur(sheet, (3, 3))))
