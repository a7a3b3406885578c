"""From encoded bytes to the network's input. Training and serving both decode here."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags

from seamask import images

Size = tuple[int, int]  # height, width
Pixels = NDArray[np.uint8]  # [H, W, 3], RGB

PADDING = 114


class Frame(NamedTuple):
    pixels: Pixels  # at the network's size, padded right and bottom
    fitted_size: Size  # the part of `pixels` that the image fills
    image_size: Size  # the image as displayed


def decode(data: bytes, within: Size) -> tuple[Pixels, Size]:
    """The upright pixels and the full size. A JPEG is decoded at the smallest scale that still fills `within`."""
    with images.opened(data) as image:
        if image.format not in ("JPEG", "MPO"):
            upright = images.as_displayed(image)
            return np.asarray(upright), (upright.height, upright.width)
        on_its_side = image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
        size = (image.width, image.height) if on_its_side else (image.height, image.width)
        height, width = fitted(size, within)
        image.draft("RGB", (height, width) if on_its_side else (width, height))
        return np.asarray(images.as_displayed(image)), size


def fitted(size: Size, within: Size) -> Size:
    """The largest size inside `within` that has the proportions of `size`."""
    scale = min(within[0] / size[0], within[1] / size[1])
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def resize(pixels: NDArray[np.uint8], size: Size) -> NDArray[np.uint8]:
    """Resize without aliasing: halve by averaging, then interpolate the rest of the way."""
    while pixels.shape[:2] != size:
        height, width = pixels.shape[:2]
        step = max(size[1], (width + 1) // 2), max(size[0], (height + 1) // 2)
        pixels = np.asarray(cv2.resize(pixels, step, interpolation=cv2.INTER_LINEAR), np.uint8)
    return pixels


def letterbox(pixels: Pixels, image_size: Size, input_size: Size) -> Frame:
    height, width = fitted(image_size, input_size)
    padded = np.full((*input_size, 3), PADDING, np.uint8)
    padded[:height, :width] = resize(pixels, (height, width))
    return Frame(padded, (height, width), image_size)


def prepare(data: bytes, input_size: Size) -> Frame:
    return letterbox(*decode(data, input_size), input_size)
