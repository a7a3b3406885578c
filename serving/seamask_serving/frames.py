"""From encoded bytes to the network's input. Training and serving both decode here."""

import warnings
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from seamask import images
from seamask.images import Size, fitted
from seamask_serving import jpeg

Pixels = NDArray[np.uint8]  # [H, W, 3], RGB

PADDING = 114

warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # the contract's limit is above Pillow's


class Frame(NamedTuple):
    pixels: Pixels  # at the network's size, padded right and bottom
    fitted_size: Size  # the part of `pixels` that the image fills
    image_size: Size  # the image as displayed


def decode(data: bytes, within: Size, buffer: Pixels | None = None) -> tuple[Pixels, Size]:
    """The upright pixels and the full size. The pixels are halved for as long as they still fill `within`.

    They may be written over the start of `buffer`.
    """
    images.check_length(len(data))
    if data.startswith(jpeg.SIGNATURE):
        return jpeg.decode(data, within, buffer)
    with images.opened(data) as image:
        upright = images.as_displayed(image)
        return np.asarray(images.halved(upright, within)), (upright.height, upright.width)


def resize(pixels: NDArray[np.uint8], size: Size) -> NDArray[np.uint8]:
    """Resize without aliasing: halve by averaging, then interpolate the rest of the way."""
    while pixels.shape[:2] != size:
        height, width = pixels.shape[:2]
        step = max(size[1], (width + 1) // 2), max(size[0], (height + 1) // 2)
        pixels = np.asarray(cv2.resize(pixels, step, interpolation=cv2.INTER_LINEAR), np.uint8)
    return pixels


def letterbox(pixels: Pixels, image_size: Size, input_size: Size) -> Frame:
    return _fill(np.empty((*input_size, 3), np.uint8), pixels, image_size)


def prepare(data: bytes, input_size: Size) -> Frame:
    """A JPEG that needs no resizing is decoded where it belongs, and NumPy then skips the copy."""
    padded = np.empty((*input_size, 3), np.uint8)
    return _fill(padded, *decode(data, input_size, padded))


def _fill(padded: Pixels, pixels: Pixels, image_size: Size) -> Frame:
    height, width = fitted(image_size, (padded.shape[0], padded.shape[1]))
    padded[:height, :width] = resize(pixels, (height, width))  # first, as `pixels` may lie in the padding
    padded[height:] = padded[:height, width:] = PADDING
    return Frame(padded, (height, width), image_size)
