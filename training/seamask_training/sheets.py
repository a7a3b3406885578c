"""Contact sheets: photos side by side, with their labels drawn."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from seamask import drawing, images, rle
from seamask.files import replacing
from seamask_training.data.dataset import Photo

TILE = (480, 320)
COLUMNS = 4


def labelled(photo: Photo, prefix: str = "") -> Image.Image:
    """Shrunk to a tile first, so that the names stay legible."""
    picture = images.load(photo.path)
    picture.thumbnail(TILE)
    names = [f"{prefix}{row.class_name}{' (box)' * row.box_only}" for row in photo.outlines]
    drawing.draw_objects(picture, [_resized(row.mask, picture.size) for row in photo.outlines], names)
    return picture


def _resized(mask: rle.Rle, size: tuple[int, int]) -> rle.Rle:
    """An object smaller than a pixel keeps one."""
    shrunk = Image.fromarray(rle.decode([mask])[0] * np.float32(1)).resize(size, Image.Resampling.BOX)
    return rle.encode(np.asarray(shrunk) > 0)


def tile(picture: Image.Image) -> Image.Image:
    return ImageOps.pad(picture, TILE)


def save(path: Path, tiles: Sequence[Image.Image]) -> None:
    sheet = Image.new("RGB", (COLUMNS * TILE[0], max(1, math.ceil(len(tiles) / COLUMNS)) * TILE[1]))
    for index, each in enumerate(tiles):
        sheet.paste(each, (index % COLUMNS * TILE[0], index // COLUMNS * TILE[1]))
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as partial:
        sheet.save(partial, quality=images.JPEG_QUALITY)
