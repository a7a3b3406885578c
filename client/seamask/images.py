"""Images as callers hold them, turned into upright RGB or into bytes for the wire."""

import io
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, UnidentifiedImageError

from seamask.contract import IMAGE_FORMATS, MAX_IMAGE_BYTES, SIZE_LIMITS, size_is_allowed
from seamask.errors import BadImageError
from seamask.files import visible_files

ImageSource = str | os.PathLike[str] | bytes | bytearray | memoryview | Image.Image | NDArray[np.uint8]
Size = tuple[int, int]  # height, width

JPEG_QUALITY = 90
IMAGE_SUFFIXES = (".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".bmp", ".tif", ".tiff")
TURNS = {  # from EXIF's orientation to what makes the picture upright
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
OTHER_FORMATS = {  # by how a file starts, so that a refusal can name it
    rb"GIF8": "a GIF",
    rb"....ftypavi[fs]": "an AVIF",
    rb"....ftyp(he|mif1|msf1)": "an HEIC",
    rb"....ftyp": "an MP4 or QuickTime video",
    rb"\xff\x0a|....JXL ": "a JPEG XL",
    rb"\xff\x4f\xff\x51|....jP  ": "a JPEG 2000",
    rb"P[1-7]\s": "a PPM or PGM",
    rb"8BPS": "a Photoshop file",
    rb"%PDF": "a PDF",
    rb"PK\x03\x04": "a ZIP archive",
    rb"data:image/|/9j/|iVBORw0KGgo": "base64 text",
    rb"version https://git-lfs": "a Git LFS pointer",
    rb"\W*<.*(?<=<)svg": "an SVG",
    rb"\W*<[!?a-zA-Z]": "an HTML or XML page",
}


def fitted(size: Size, within: Size) -> Size:
    """The largest size inside `within` that has the proportions of `size`."""
    scale = min(within[0] / size[0], within[1] / size[1])
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def find_images(folder: Path) -> list[Path]:
    return [path for path in visible_files(folder) if path.suffix.lower() in IMAGE_SUFFIXES]


def is_photos(path: Path) -> bool:
    """Whether `path` names a photo or a folder of them, and so not a video."""
    return path.is_dir() or path.suffix.lower() in IMAGE_SUFFIXES


def photos_at(path: Path) -> list[Path]:
    """A folder's photos, or else `path` itself."""
    return find_images(path) if path.is_dir() else [path]


def encode(source: ImageSource) -> bytes:
    """The bytes to send. Files and bytes go as they are; pixels go as BMP, which is lossless and quick."""
    if isinstance(source, bytes | bytearray | memoryview):
        check_length(len(source))
        return bytes(source)
    if isinstance(source, str | os.PathLike):
        try:
            check_length(Path(source).stat().st_size)
            return Path(source).read_bytes()
        except OSError as error:
            raise BadImageError(f"cannot read {os.fspath(source)}: {error.strerror}") from error
    return to_bytes(view(source), "BMP")


def halved(picture: Image.Image, within: Size) -> Image.Image:
    """Halved for as long as that is just how a server would begin to fit it `within`, so the answer is the same."""
    height, width = fitted((picture.height, picture.width), within)
    while picture.height % 2 == picture.width % 2 == 0 and picture.height >= 2 * height and picture.width >= 2 * width:
        picture = picture.reduce(2)
    return picture


def to_bytes(picture: Image.Image, kind: str = "JPEG") -> bytes:
    buffer = io.BytesIO()
    picture.save(buffer, kind, quality=JPEG_QUALITY)
    return buffer.getvalue()


def snapshot(source: ImageSource) -> ImageSource:
    """`source` as it is now, even if its owner goes on to fill the same buffer with the next frame."""
    if isinstance(source, bytearray | memoryview):
        return bytes(source)
    if isinstance(source, Image.Image):
        with suppress(BadImageError):  # `encode` raises it in this image's turn
            return load(source)
    return source.copy() if isinstance(source, np.ndarray) else source


def load(source: ImageSource) -> Image.Image:
    """A new RGB image of `source`, as a viewer shows it."""
    picture = view(source)
    return picture.copy() if picture is source else picture


def view(source: ImageSource) -> Image.Image:
    """As `load`, but `source` itself if it is already that."""
    if isinstance(source, np.ndarray):
        return _from_bgr(source)
    if isinstance(source, Image.Image):
        with _decoding():
            _check_size(*source.size)
            return as_displayed(source)
    if not isinstance(source, str | os.PathLike | bytes | bytearray | memoryview):
        raise BadImageError(f"expected a path, bytes, a PIL image or a BGR array, not {type(source).__name__}")
    with opened(encode(source)) as image:
        return as_displayed(image)


@contextmanager
def opened(data: bytes) -> Iterator[Image.Image]:
    """The image with only its header read, and within the limits. A failure to decode it raises BadImageError."""
    check_length(len(data))
    if not data:
        raise BadImageError("it is empty")
    with _decoding():
        try:
            image = Image.open(io.BytesIO(data), formats=IMAGE_FORMATS)
        except UnidentifiedImageError:
            raise BadImageError(_unidentified(data[:512])) from None
        _check_size(*image.size)
        yield image


def orientation(image: Image.Image) -> int:
    """EXIF's: 1 is upright, and from 5 to 8 the stored picture lies on its side. Damaged EXIF counts as upright."""
    with suppress(Exception):  # of many types
        if (value := image.getexif()[ExifTags.Base.Orientation]) in TURNS:
            return int(value)
    return 1


def turned(image: Image.Image, orientation: int) -> Image.Image:
    """Upright. Pillow's `exif_transpose` also writes the EXIF anew, which fails on many a camera's."""
    if orientation in TURNS:
        image = image.transpose(TURNS[orientation])
        image.info = {}  # or it would be turned again
    return image


def as_displayed(image: Image.Image) -> Image.Image:
    """Decode `image` to 8-bit RGB with its EXIF rotation applied."""
    image.load()  # which turns a TIFF
    turn = orientation(image)
    if image.mode.startswith("I"):  # 16-bit grey, which Pillow's own conversion would clip to white
        image = Image.fromarray((np.asarray(image).clip(0, 65535) >> 8).astype(np.uint8))
    elif image.mode == "F":
        raise BadImageError("its pixels are floating-point numbers of no known range; save it with 8 or 16 bits")
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return turned(image if image.mode == "RGB" else image.convert("RGB"), turn)


def _unidentified(start: bytes) -> str:
    name = next((name for signature, name in OTHER_FORMATS.items() if re.match(signature, start, re.DOTALL)), None)
    rest = f"but {name}" if name else "or its header is damaged or cut short"
    return f"it is not a JPEG, PNG, WebP, BMP or TIFF, {rest}; it starts with {start[:40]!r}"


@contextmanager
def _decoding() -> Iterator[None]:
    try:
        yield
    except BadImageError:
        raise
    except Image.DecompressionBombError as error:
        raise BadImageError(f"it is too large; {SIZE_LIMITS}") from error
    except Exception as error:  # Pillow's decoders raise many types on damaged files
        raise BadImageError(f"it is damaged or cut short ({error})") from error


def _from_bgr(array: NDArray[np.uint8]) -> Image.Image:
    if array.dtype != np.uint8 or array.ndim < 2 or array.shape[2:] not in ((), (3,)):
        raise BadImageError(f"expected a uint8 array, [H, W, 3] in BGR or [H, W], not {array.dtype} {array.shape}")
    height, width = array.shape[:2]
    _check_size(width, height)
    if array.ndim == 2:
        return Image.fromarray(array).convert("RGB")
    return Image.frombytes("RGB", (width, height), np.ascontiguousarray(array).data, "raw", "BGR")


def check_length(length: int) -> None:
    if length > MAX_IMAGE_BYTES:
        raise BadImageError(f"it has {length:,} bytes, and the limit is {MAX_IMAGE_BYTES:,}")


def _check_size(width: int, height: int) -> None:
    if not size_is_allowed(height, width):
        raise BadImageError(f"it is {width} x {height}; {SIZE_LIMITS}")
