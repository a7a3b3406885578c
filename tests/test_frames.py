import numpy as np
import pytest
from helpers import encoded
from PIL import ExifTags, Image, ImageOps

from seamask import BadImageError, images
from seamask_serving import frames

INPUT = (64, 96)
GREYS = Image.fromarray(np.kron([[30, 90], [160, 230]], np.ones((120, 200))).astype(np.uint8))
PHOTO = GREYS.convert("RGB")


def assert_same_frame(data, picture):
    frame, expected = frames.prepare(data, INPUT), frames.prepare(encoded(picture, "PNG"), INPUT)
    assert frame.image_size == (picture.height, picture.width)
    assert frame.fitted_size == expected.fitted_size
    assert np.abs(frame.pixels.astype(int) - expected.pixels).mean() < 2


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_rotation_is_applied(format, orientation):
    tagged = PHOTO.copy()
    tagged.getexif()[ExifTags.Base.Orientation] = orientation
    assert_same_frame(encoded(PHOTO, format, exif=tagged.getexif()), ImageOps.exif_transpose(tagged))


@pytest.mark.parametrize(
    "data",
    [
        pytest.param(encoded(PHOTO, "BMP"), id="bmp"),
        pytest.param(encoded(GREYS), id="grey"),
        pytest.param(encoded(PHOTO.convert("CMYK")), id="cmyk"),
        pytest.param(encoded(PHOTO.quantize(), "PNG"), id="palette"),
        pytest.param(encoded(PHOTO.convert("RGBA"), "PNG"), id="alpha"),
        pytest.param(encoded(Image.fromarray(np.asarray(GREYS).astype(np.uint16) * 257), "PNG"), id="16-bit"),
        pytest.param(encoded(PHOTO, progressive=True), id="progressive"),
        pytest.param(encoded(PHOTO, "MPO", save_all=True, append_images=[PHOTO.rotate(180)]), id="multi-picture"),
        pytest.param(encoded(PHOTO) + b"\0trailing", id="trailing bytes"),
    ],
)
def test_other_forms_give_the_clean_frame(data):
    assert_same_frame(data, PHOTO)


@pytest.mark.parametrize(
    ("size", "fitted"),
    [((1080, 1920), (540, 960)), ((640, 640), (544, 544)), ((1, 1), (544, 544)), ((1, 9000), (1, 960))],
)
def test_padding_goes_right_and_bottom_only(size, fitted):
    frame = frames.prepare(encoded(Image.new("RGB", size[::-1], "white")), (544, 960))
    assert (frame.image_size, frame.fitted_size) == (size, fitted)
    assert (frame.pixels[: fitted[0], : fitted[1]] == 255).all()
    assert (frame.pixels == 255).sum() == 3 * fitted[0] * fitted[1]


def test_a_1080p_jpeg_is_decoded_at_half_scale():
    assert frames.decode(encoded(Image.new("RGB", (1920, 1080))), (544, 960))[0].shape == (540, 960, 3)


def test_shrinking_does_not_alias():
    stripes = np.tile(np.array([255, 0, 0, 0], np.uint8), (64, 256))
    assert np.abs(frames.resize(stripes, (8, 128)).astype(int) - 64).max() <= 1


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"<html>502 Bad Gateway", "not a JPEG.*<html>"),
        (encoded(PHOTO, "GIF"), "not a JPEG.*GIF8"),
        (encoded(PHOTO)[:-600], "cut short"),
        (encoded(PHOTO, "PNG")[:-200], "cut short"),
        (encoded(Image.new("1", (13_000, 13_000)), "PNG"), "limits"),
        (encoded(Image.new("1", (14_000, 14_000)), "PNG"), "limits"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_a_bad_image_is_refused_with_its_cause(data, cause):
    with pytest.raises(BadImageError, match=cause):
        frames.prepare(data, INPUT)


def test_an_array_is_read_as_bgr():
    assert images.load(np.full((2, 3, 3), (1, 2, 3), np.uint8)).getpixel((0, 0)) == (3, 2, 1)


@pytest.mark.parametrize(
    "source", [np.zeros((4, 4, 3)), np.zeros((3, 8, 8), np.uint8), np.zeros((0, 4, 3), np.uint8), None]
)
def test_what_is_not_an_image_is_refused(source):
    with pytest.raises(BadImageError):
        images.encode(source)
