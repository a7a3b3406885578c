"""JPEGs, decoded at the smallest scale that will do, and never answered when a part is missing."""

import math
import re

import numpy as np
import simplejpeg
from numpy.typing import NDArray
from PIL import Image

from seamask import images
from seamask.contract import size_is_allowed
from seamask.errors import BadImageError
from seamask.images import Size, fitted

Decoded = tuple[NDArray[np.uint8], Size]  # RGB pixels, and the full size

SIGNATURE = b"\xff\xd8\xff"
METADATA, SCAN, END = b"\xff\xe1", b"\xff\xda", b"\xff\xd9"  # EXIF or XMP; the end of the header; that of the image
SCALABLE = {b"\xff\xc0", b"\xff\xc1", b"\xff\xc2"}  # baseline, extended and progressive
LOST_DATA = re.compile("premature end|instead of RST|bad Huffman code", re.IGNORECASE)
FILLER = 128  # the grey that libjpeg paints where it has no data


def decode(data: bytes, within: Size, buffer: NDArray[np.uint8] | None = None) -> Decoded:
    """Upright, and large enough to fill `within`. The pixels may be written over the start of `buffer`."""
    markers, orientation = _markers(data), 1
    if METADATA in markers or SCAN not in markers:
        with images.opened(data) as image:
            orientation = images.orientation(image)
    on_its_side = orientation >= 5
    within = (within[1], within[0]) if on_its_side else within
    pixels, size = (markers & SCALABLE and _strictly(data, within, buffer)) or _leniently(data, within)
    pixels = _without_overhang(pixels, size)
    if orientation != 1:
        pixels = np.asarray(images.turned(Image.fromarray(pixels), orientation))
    return pixels, (size[1], size[0]) if on_its_side else size


def _without_overhang(pixels: NDArray[np.uint8], size: Size) -> NDArray[np.uint8]:
    """At a reduced scale the last row or column may lie mostly outside the image, which would shift the masks."""
    scale = next(each for each in (1, 2, 4, 8) if pixels.shape[:2] == _reduced(size, each))
    height, width = (max(1, int(side / scale + 0.5)) for side in size)
    return pixels[:height, :width]


def _reduced(size: Size, scale: int) -> Size:
    return math.ceil(size[0] / scale), math.ceil(size[1] / scale)


def _markers(data: bytes) -> set[bytes]:
    """Those of the header, as far as it is regular. This takes a twentieth of the time that Pillow's reading does."""
    markers, at = set(), 2
    while SCAN not in markers and (marker := data[at : at + 2]).startswith(b"\xff"):
        markers.add(marker)
        at += 2 + int.from_bytes(data[at + 2 : at + 4])
    return markers


def _strictly(data: bytes, within: Size, buffer: NDArray[np.uint8] | None) -> Decoded | None:
    """None for a JPEG with an oddity, or past the limits. The first oddity stops the decoding."""
    try:
        size = simplejpeg.decode_jpeg_header(data)[:2]
        if not size_is_allowed(*size):
            return None
        room = min(side // needed for side, needed in zip(size, fitted(size, within), strict=True))
        scale = next((each for each in (8, 4, 2) if each <= room), 1)  # libjpeg's other scales are slow
        height, width = _reduced(size, scale)
        buffer = buffer if buffer is not None and buffer.size >= height * width * 3 else None
        return simplejpeg.decode_jpeg(data, min_height=height, min_width=width, buffer=buffer), size
    except ValueError as error:
        if LOST_DATA.search(str(error)):
            raise BadImageError(f"it is damaged or cut short ({error})") from error
        return None


def _leniently(data: bytes, within: Size) -> Decoded:
    """Pillow passes over oddities, and also over data that ends early at a marker, as a half-sent frame's does."""
    pixels, size = _with_pillow(data, within)
    if (pixels[-1, -1] == FILLER).all():  # if the picture is whole, more data cannot change it
        start, end, rest = data.rpartition(END)
        if (pixels[-1] == FILLER).all() or (_with_pillow(start + b"U" * 256 + end + rest, within)[0] != pixels).any():
            raise BadImageError("it is damaged or cut short (its last rows have no data)")
    return pixels, size


def _with_pillow(data: bytes, within: Size) -> Decoded:
    with images.opened(data) as image:
        size = image.height, image.width
        image.draft("RGB", fitted(size, within)[::-1])
        return np.asarray(image.convert("RGB")), size
