"""From encoded bytes to the network's input. Training and serving both decode here."""

from typing import NamedTuple

import cv2
import numpy as np
import simplejpeg
from numpy.typing import NDArray

from seamask import images
from seamask.errors import BadImageError
from seamask.images import Size, fitted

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
        orientation = images.orientation(image)
        on_its_side = orientation in (5, 6, 7, 8)
        size = (image.width, image.height) if on_its_side else (image.height, image.width)
        height, width = fitted(size, within)
        image.draft("RGB", (height, width) if on_its_side else (width, height))
        plain = _decode_strictly(data, image.size)
        if plain is not None and orientation == 1 and image.mode != "CMYK":
            return plain, size
        return np.asarray(images.as_displayed(image)), size


def _decode_strictly(data: bytes, drafted: tuple[int, int]) -> Pixels | None:
    """The pixels that Pillow would give, a quarter sooner. None for a JPEG with an oddity, which is left to Pillow.

    Pillow paints grey the rest of a frame whose data ends early at a marker, as a camera's half-sent one does.
    """
    try:
        pixels: Pixels = simplejpeg.decode_jpeg(data, min_width=drafted[0], min_height=drafted[1])
    except ValueError as error:
        if "premature end" in str(error).lower():
            raise BadImageError(f"it is damaged or cut short ({error})") from error
        return None
    return pixels if pixels.shape[1::-1] == drafted else None


def resize(pixels: NDArray[np.uint8], size: Size) -> NDArray[np.uint8]:
    """Resize without aliasing: halve by averaging, then interpolate the rest of the way."""
    while pixels.shape[:2] != size:
        height, width = pixels.shape[:2]
        step = max(size[1], (width + 1) // 2), max(size[0], (height + 1) // 2)
        pixels = np.asarray(cv2.resize(pixels, step, interpolation=cv2.INTER_LINEAR), np.uint8)
    return pixels


def letterbox(pixels: Pixels, image_size: Size, input_size: Size) -> Frame:
    height, width = fitted(image_size, input_size)
    padded = np.empty((*input_size, 3), np.uint8)
    padded[height:] = padded[:height, width:] = PADDING
    padded[:height, :width] = resize(pixels, (height, width))
    return Frame(padded, (height, width), image_size)


def prepare(data: bytes, input_size: Size) -> Frame:
    return letterbox(*decode(data, input_size), input_size)
