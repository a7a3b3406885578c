"""A scene as a shore camera has it: a far bank, water, a near bank, and rows of objects among the clutter."""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.random import Generator

from seamask.images import Size
from seamask_serving import frames
from seamask_serving.frames import Pixels
from seamask_training.scenes import pasting
from seamask_training.scenes.effects import log_uniform
from seamask_training.scenes.pasting import Patch
from seamask_training.scenes.scene import Scene

Maker = Callable[[float], Patch | None]  # from a width in pixels


def waterfront(
    size: Size, water: Pixels, land: Callable[[], Pixels], an_object: Maker, a_decoy: Maker, rng: Generator
) -> Scene:
    height, width = size
    scene = Scene(_bank(size, land, rng), np.zeros(size, np.uint16), [])
    far = _shoreline(height * rng.uniform(0.1, 0.6), width, rng)
    near = np.maximum(_shoreline(far.mean() + height * rng.uniform(0.15, 0.9), width, rng), far + 6)
    _lay(scene, _expanse(water, (height - int(far.min()), width), rng), far)
    typical = log_uniform(rng, 20, 110) if rng.random() < 0.85 else rng.uniform(110, 0.7 * width)

    def stand(make: Maker, foot: float, x: float, wide: float) -> tuple[float, float, Patch | None]:
        return foot, x, make(max(6, wide))

    afloat = []
    for _ in range(rng.integers(1, 6) * (rng.random() < 0.85)):
        x, wide = rng.uniform(0, width), typical * log_uniform(rng, 0.55, 1.8)
        out = rng.choice([0.05, 0.15, rng.random(), 1.0], p=[0.2, 0.15, 0.5, 0.15])  # many lie along a bank
        for _ in range(rng.integers(2, 6) if rng.random() < 0.3 and wide < 130 else 1):
            column = int(np.clip(x, 0, width - 1))
            foot = far[column] + out * (min(near[column], height) - far[column]) + wide * rng.normal(0.03, 0.05)
            afloat.append(stand(an_object, foot, x, min(width, wide * rng.uniform(0.75, 1.3))))
            if rng.random() < 0.2:
                afloat.append(
                    stand(a_decoy, foot + wide / 10, x + wide * rng.normal(0, 0.5), wide * rng.uniform(0.1, 0.3))
                )
            x += wide * rng.uniform(0.55, 1.2)
    ashore = []
    for column in rng.integers(0, width, rng.integers(0, 14)):
        wide, side = log_uniform(rng, 8, 70), rng.random()
        if side < 0.5:
            afloat.append(stand(a_decoy, far[column] - wide * rng.exponential(0.5), column, wide))
        elif side < 0.65:
            afloat.append(stand(a_decoy, rng.uniform(far[column], near[column]), column, wide / 2))
        else:
            ashore.append(stand(a_decoy, near[column] + wide * rng.uniform(0.5, 3), column, wide * 1.5))

    calm = rng.uniform(0.2, 0.8) * (rng.random() < 0.5)
    for group, reflection in ((afloat, calm), (ashore, 0)):
        if group is ashore and near.min() < height:
            _lay(scene, (bank := land())[int(len(bank) * rng.uniform(0, 0.5)) :], near)
        for foot, x, patch in sorted(group, key=lambda entry: entry[0]):
            if patch:
                on_water = foot > far[int(np.clip(x, 0, width - 1))]
                corner = round(foot - patch.foot * patch.size[0]), round(x - patch.size[1] / 2)
                pasting.paste(scene, patch, *corner, rng, reflection * on_water)
    return scene


def _bank(size: Size, land: Callable[[], Pixels], rng: Generator) -> Pixels:
    """One photo, or several side by side and so with finer clutter."""
    across = int(rng.choice([1, 1, 2, 3]))
    tile = size[0] if across == 1 else size[0] * 2 // 3, -(-size[1] // across)
    row = np.concatenate([frames.resize(land(), tile) for _ in range(across)], axis=1)[:, : size[1]]
    return np.asarray(cv2.copyMakeBorder(row, 0, size[0] - tile[0], 0, 0, cv2.BORDER_REFLECT), np.uint8)


def _shoreline(row: float, width: int, rng: Generator) -> np.typing.NDArray[np.float64]:
    knots = rng.integers(2, 9)
    bends = np.interp(np.arange(width), np.linspace(0, width, knots), rng.normal(0, rng.choice([1, 8, 25]), knots))
    return np.asarray(row + bends + rng.normal(0, 0.06) * (np.arange(width) - width / 2))


def _lay(scene: Scene, pixels: Pixels, edge: np.typing.NDArray[np.float64]) -> None:
    """Cover all below `edge`."""
    height, width = scene.size
    top = int(np.clip(edge.min(), 0, height - 2))
    below = (np.arange(top, height, dtype=np.float32)[:, None] >= edge.astype(np.float32)).view(np.uint8)
    cv2.copyTo(frames.resize(pixels, (height - top, width)), below, scene.pixels[top:])
    scene.owners[top:][below.view(bool)] = 0


def _expanse(strip: Pixels, size: Size, rng: Generator) -> Pixels:
    """A strip of water, repeated to about `size`. Harbours and rivers are duller than the sea, and brown or green."""
    grey = rng.random()
    tint = np.array([1, 1 + rng.normal(0, 0.04), 1 - grey * rng.uniform(0, 0.2)]) * rng.uniform(0.6, 1.25)
    tinted = cv2.transform(strip, ((1 - grey) * np.eye(3) + grey / 3) * tint[:, None])
    more = max(0, round(size[0] * strip.shape[1] / size[1] * rng.uniform(0.5, 1.3)) - len(strip))
    return np.asarray(cv2.copyMakeBorder(tinted, 0, more, 0, 0, cv2.BORDER_REFLECT), np.uint8)
