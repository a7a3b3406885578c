"""Images as they are really saved get the clean photo's masks from a real Triton."""

import cv2
import numpy as np
import pytest
from helpers import encoded, iou, seascape
from PIL import ExifTags, Image

from seamask import images, rle

PHOTO = images.load(seascape()).reduce(2)
GREY, PALETTE = PHOTO.convert("L"), PHOTO.quantize()
DEEP = np.asarray(PHOTO)[..., ::-1].astype(np.uint16) * 257
DEEP_GREY = np.asarray(GREY).astype(np.uint16) * 257
QUICK = {
    "JPEG": {"quality": 95},
    "MPO": {"quality": 95},
    "PNG": {"compress_level": 1},
    "WEBP": {"quality": 95, "method": 0},
}


def saved(picture, kind="JPEG", **options):
    return encoded(picture, kind, **QUICK.get(kind, {}), **options)


def assert_same_objects(found, masks):
    """The best of `found` are `masks`."""
    assert masks
    assert list(found.image_size) == masks[0]["size"]
    assert all(max(iou(each, mask) for each in found.rle) > 0.85 for mask in masks)


def clean_masks(client, picture):
    found = client.segment(encoded(picture, "BMP"), "ships", threshold=0.05)
    return found[:2].rle


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF"])
def test_all_eight_orientations(client, kind):
    expected = clean_masks(client, PHOTO)
    for orientation in range(1, 9):
        undo = images.TURNS.get({6: 8, 8: 6}.get(orientation, orientation))
        exif = Image.Exif()
        exif[ExifTags.Base.Orientation] = orientation
        data = saved(PHOTO if undo is None else PHOTO.transpose(undo), kind, exif=exif)
        assert_same_objects(client.segment(data, "ships", threshold=0.05), expected)


def hidden_corner():
    """Transparent over black, and as a viewer shows it."""
    stored, shown = PHOTO.convert("RGBA"), PHOTO.copy()
    stored.paste((0, 0, 0, 0), (0, 0, 300, 100))
    shown.paste("white", (0, 0, 300, 100))
    return stored, shown


FORMS = {
    "CMYK": lambda: (saved(PHOTO.convert("CMYK")), PHOTO),
    "CMYK TIFF": lambda: (saved(PHOTO.convert("CMYK"), "TIFF"), PHOTO),
    "grey": lambda: (saved(GREY), GREY),
    "grey with alpha": lambda: (saved(GREY.convert("LA"), "PNG"), GREY),
    "palette": lambda: (saved(PALETTE, "PNG"), PALETTE.convert("RGB")),
    "alpha": lambda: (saved(hidden_corner()[0], "PNG"), hidden_corner()[1]),
    "alpha WebP": lambda: (saved(hidden_corner()[0], "WEBP"), hidden_corner()[1]),
    "16-bit PNG": lambda: (cv2.imencode(".png", DEEP)[1].tobytes(), PHOTO),
    "16-bit TIFF": lambda: (cv2.imencode(".tif", DEEP)[1].tobytes(), PHOTO),
    "16-bit grey": lambda: (saved(Image.fromarray(DEEP_GREY), "PNG"), GREY),
    "16-bit grey, big-endian": lambda: (saved(Image.fromarray(DEEP_GREY.astype(">u2")), "TIFF"), GREY),
    "progressive": lambda: (saved(PHOTO, progressive=True), PHOTO),
    "restart markers": lambda: (saved(PHOTO, restart_marker_rows=1), PHOTO),
    "multi-picture": lambda: (saved(PHOTO, "MPO", save_all=True, append_images=[PHOTO.rotate(180)]), PHOTO),
    "trailing bytes": lambda: (saved(PHOTO) + b"\0\0\0\x18ftypmp42 a motion photo's video", PHOTO),
    "padding before the end": lambda: (saved(PHOTO)[:-2] + bytes(40) + b"\xff\xd9", PHOTO),
    "damaged EXIF": lambda: (saved(PHOTO, exif=b"Exif\0\0MM\0*\xff\xff\xff\xff"), PHOTO),
}


@pytest.mark.parametrize("form", FORMS)
def test_other_forms(client, form):
    data, shown = FORMS[form]()
    assert_same_objects(client.segment(data, "ships", threshold=0.05), clean_masks(client, shown))


@pytest.mark.parametrize("size", [(961, 541), (1919, 1079), (3847, 2163)])
def test_odd_sizes(client, size):
    masks = [Image.fromarray(mask).resize(size) for mask in rle.decode(clean_masks(client, PHOTO))]
    found = client.segment(saved(images.load(seascape()).resize(size)), "ships", threshold=0.05)
    assert_same_objects(found, [rle.encode(np.asarray(mask)) for mask in masks])


def test_a_long_panorama(client):
    strip = images.load(seascape()).crop((0, 400, 1920, 640))
    panorama = strip.resize((strip.width * 4 + 3, strip.height * 4 + 1))
    assert_same_objects(client.segment(saved(panorama), "ships", threshold=0.05), clean_masks(client, panorama))
