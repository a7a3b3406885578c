"""Masks and labels drawn on a picture, with Pillow alone."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from seamask import rle

COLOURS = ("#ff3b30", "#ffd60a", "#30d158", "#ff6ec7", "#00e5ff", "#ff9500", "#bf8cff", "#b4ff39")
TINT = 80  # of 255


def draw_objects(picture: Image.Image, masks: list[rle.Rle], labels: Sequence[str]) -> None:
    """Tint, outline and label each mask in place. The first is drawn on top."""
    line = max(1, round(max(picture.size) / 800))
    font = ImageFont.load_default(max(11, max(picture.size) // 90))
    pen = ImageDraw.Draw(picture)
    boxes = rle.boxes(masks).astype(int).tolist()
    for index in reversed(range(len(masks))):
        x0, y0, x1, y1 = boxes[index]
        colour = COLOURS[index % len(COLOURS)]
        first, strip = rle.columns(masks[index])
        mask = np.ascontiguousarray(strip[y0:y1, x0 - first : x1 - first])
        around = np.pad(mask, line)
        step = 2 * line
        inside = around[step:, line:-line] & around[:-step, line:-line]
        inside &= around[line:-line, step:] & around[line:-line, :-step]
        opacity = mask * np.where(inside, np.uint8(TINT), np.uint8(255))
        picture.paste(colour, (x0, y0, x1, y1), Image.fromarray(opacity))

        _, _, width, height = font.getbbox(labels[index])
        left, top = max(0, min(x0, picture.width - width - 4)), max(0, y0 - height - 4)
        pen.rectangle((left, top, left + width + 4, top + height + 2), fill=colour)
        pen.text((left + 2, top), labels[index], fill="black", font=font)
