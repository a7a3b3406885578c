"""Contact sheets: photos side by side, with their labels drawn."""

import math
from collections.abc import Sequence
from pathlib import Path

from PIL import Image, ImageOps

from seamask import drawing, images
from seamask.files import replacing
from seamask_training.data.dataset import Photo

TILE = (480, 320)
COLUMNS = 4


def labelled(photo: Photo, prefix: str = "") -> Image.Image:
    picture = images.load(photo.path)
    names = [f"{prefix}{row.class_name}{' (box)' * row.box_only}" for row in photo.outlines]
    drawing.draw_objects(picture, [row.mask for row in photo.outlines], names)
    return picture


def tile(picture: Image.Image) -> Image.Image:
    return ImageOps.pad(picture, TILE)


def save(path: Path, tiles: Sequence[Image.Image]) -> None:
    sheet = Image.new("RGB", (COLUMNS * TILE[0], max(1, math.ceil(len(tiles) / COLUMNS)) * TILE[1]))
    for index, each in enumerate(tiles):
        sheet.paste(each, (index % COLUMNS * TILE[0], index // COLUMNS * TILE[1]))
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as partial:
        sheet.save(partial, quality=images.JPEG_QUALITY)
