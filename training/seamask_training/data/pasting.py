"""Copy-paste: objects cut out of photos, shrunk, and set on the calm parts of a scene."""

import cv2
import numpy as np
from numpy.random import Generator

from seamask.images import Size
from seamask_training.data.scene import Scene

SURROUND = 0.12  # of the object's width, kept around a cut-out
MAX_ROUGHNESS = 30  # in grey levels


def cut_out(source: Scene, width: int, stretch: float, rng: Generator) -> Scene | None:
    """One object of `source` with a little of its surroundings, about `width` pixels wide."""
    index = int(rng.integers(len(source.classes)))
    x, y, box_width, box_height = cv2.boundingRect(source.mask(index))
    if box_width < width / 2:
        return None
    margin = round(box_width * SURROUND)
    top, left = max(0, y - margin), max(0, x - margin)
    patch = source.cropped(top, left, (y + box_height + margin - top, x + box_width + margin - left))
    scale = width / box_width
    patch = patch.resized((max(4, round(patch.size[0] * scale / stretch)), max(4, round(patch.size[1] * scale))))
    return Scene(patch.pixels, patch.mask(index).astype(np.uint16), [source.classes[index]])


def decoy(shape: Scene, scenery: Scene, rng: Generator) -> Scene:
    """A piece of `scenery` in the upside-down outline of `shape`, so that a pasted edge is no clue to an object."""
    zoom = min(rng.uniform(1, 6), scenery.size[0] / shape.size[0], scenery.size[1] / shape.size[1])
    height, width = (max(1, int(side * zoom)) for side in shape.size)
    top, left = rng.integers(0, np.subtract(scenery.size, (height, width)) + 1)
    pixels = scenery.cropped(top, left, (height, width)).resized(shape.size).pixels
    return Scene(pixels, shape.owners[::-1].copy(), [])


def calm_spot(scene: Scene, size: Size, rng: Generator) -> tuple[int, int] | None:
    """The top left corner of the place, among a few low in the scene, that looks most like open water, if any does."""
    room = np.subtract(scene.size, size)

    def roughness(corner: tuple[int, int]) -> float:
        below = scene.cropped(corner[0] + size[0] * 2 // 3, corner[1], (size[0] // 2 + 8, size[1]))
        (red, green, blue), spread = (values[:, 0] for values in cv2.meanStdDev(below.pixels))
        earthy = max(0, (red + green) / 2 - blue)
        covered = scene.cropped(*corner, size).owners.astype(bool).mean()
        is_padding = spread.sum() == 0
        return float(spread.mean() + earthy + 100 * (covered + is_padding))

    corners = [(int(room[0] * rng.uniform(0.3, 1)), int(room[1] * rng.random())) for _ in range(5)]
    least, corner = min((roughness(corner), corner) for corner in corners)
    return corner if least < MAX_ROUGHNESS else None


def paste(scene: Scene, patch: Scene, top: int, left: int, rng: Generator) -> None:
    """Blend `patch`, which must fit, into `scene`, in the scene's light and with some of its haze."""
    target = scene.cropped(top, left, patch.size)
    inside = patch.mask(0)
    ambient = np.array(cv2.mean(target.pixels)[:3])
    surround = np.array(cv2.mean(patch.pixels, 1 - inside)[:3])
    light = ((ambient + 40) / (surround + 40)).clip(0.4, 1.4) ** rng.uniform(0.4, 1)
    haze = 0.5 * rng.random() ** 2
    transform = np.column_stack([np.diag(light * (1 - haze)), ambient * haze])
    colours = cv2.transform(patch.pixels, transform)

    solid = inside.astype(np.float32)
    opacity = cv2.GaussianBlur(solid, (3, 3), rng.uniform(0.4, 0.8))
    if rng.random() < 0.5:  # keep a fading rim, with the wake and the masts that the outline misses
        reach = max(3, patch.size[1] // 10) | 1
        opacity = np.maximum(opacity, (1.6 * cv2.blur(solid, (reach, reach))).clip(max=1))
    target.pixels[:] = cv2.blendLinear(colours, target.pixels, opacity, 1 - opacity)
    scene.classes += patch.classes
    target.owners[inside > 0] = len(scene.classes) if patch.classes else 0
