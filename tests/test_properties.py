"""What holds for any input."""

from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import pytest
from helpers import encoded, iou, seascape
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from PIL import Image, ImageDraw
from pycocotools import mask as coco_mask

from seamask import BadImageError, images, rle
from seamask_serving import frames, parity
from seamask_serving.graph import Slots
from seamask_serving.masks import to_instances
from seamask_serving.repository import FLOAT_GRAPH, STARTERS
from seamask_serving.runtimes import ONNXRUNTIME
from seamask_serving.seascape import draw_seascape

INPUT = (136, 240)
sides, shares = st.integers(150, 900), st.floats(0, 0.3)


@given(sides, sides, st.tuples(shares, shares, shares, shares), st.sampled_from(["JPEG", "BMP"]))
def test_paste_undoes_the_resize(height, width, margins, kind):
    picture, (left, top, right, bottom) = Image.new("L", (width, height)), margins
    ImageDraw.Draw(picture).ellipse((left * width, top * height, (1 - right) * width, (1 - bottom) * height), 255)
    frame = frames.prepare(encoded(picture, kind, quality=95), INPUT)
    region = np.float32([[0, 0, INPUT[1], INPUT[0]]])
    slots = Slots(np.float32([1]), np.int32([0]), region, frame.pixels[None, ..., 0], np.float32([0]))
    found = to_instances(slots, frame.fitted_size, frame.image_size, 0.5, ["disc"])
    drawn = np.asarray(picture) > 0
    assert iou(found.rle[0], rle.encode(drawn)) > 0.97
    shift = np.argwhere(found.masks()[0]).mean(0) - np.argwhere(drawn).mean(0)
    assert np.abs(shift).max() < 0.4 * max(1, height / frame.fitted_size[0])  # in the network's pixels


@given(sides, sides, st.integers(0, 2**32 - 1))
def test_the_sdk_halves_pixels_just_as_the_server_would(height, width, seed):
    pixels = np.random.default_rng(seed).integers(0, 256, (height, width, 3), np.uint8)
    halved = np.asarray(images.halved(Image.fromarray(pixels), INPUT))
    size = images.fitted((height, width), INPUT)
    assert np.array_equal(frames.resize(halved, size), frames.resize(pixels, size))


@given(arrays(bool, array_shapes(min_dims=3, max_dims=3, max_side=5)), st.integers(1, 300))
def test_the_rle_is_read_as_pycocotools_reads_it(masks, zoom):
    encodings = [rle.encode(mask.repeat(zoom, 0).repeat(3, 1)) for mask in masks]
    assert np.array_equal(rle.decode(encodings), coco_mask.decode(encodings).transpose(2, 0, 1))


@cache
def saved_forms():
    photo = Image.fromarray(np.random.default_rng(0).integers(0, 256, (12, 16, 3), np.uint8)).resize((320, 240))
    jpeg = encoded(photo)
    return {
        "JPEG": jpeg,
        "progressive": encoded(photo, progressive=True),
        "restarts": encoded(photo, restart_marker_rows=1),
        "CMYK": encoded(photo.convert("CMYK")),
        "odd header": jpeg.replace(b"\xff\xdb", b"\0\0\xff\xdb", 1),
        "PNG": encoded(photo, "PNG"),
        "WEBP": encoded(photo, "WEBP"),
        "BMP": encoded(photo, "BMP"),
        "TIFF": encoded(photo, "TIFF"),
        "LZW": encoded(photo, "TIFF", compression="tiff_lzw"),
    }


@pytest.mark.parametrize("form", saved_forms())
@given(st.floats(0, 0.95), st.sampled_from(["nothing", "an end marker", "zeros", "the next frame"]))
@pytest.mark.filterwarnings("ignore::UserWarning")  # Pillow's, on a TIFF's missing tags
def test_a_half_received_frame_is_never_decoded(form, share, then):
    """A format with no structure in its pixels cannot show that they were filled in."""
    whole = saved_forms()[form]
    frames.prepare(whole, INPUT)
    header = whole.find(b"\xff\xda") + 14 if then == "the next frame" else 0  # before it, that frame is the picture
    part = whole[: max(header, int(len(whole) * share))]
    tails = {"an end marker": b"\xff\xd9", "zeros": bytes(len(whole) - len(part)), "the next frame": whole}
    with pytest.raises(BadImageError):
        frames.prepare(part + (tails.get(then, b"") if whole.startswith(b"\xff\xd8") else b""), INPUT)


@cache
def scenes():
    views = [draw_seascape(algae=True), images.load(seascape()), draw_seascape(ships=False)]
    return [images.to_bytes(view.crop((left, 0, 1920, 1080)).reduce(2)) for view in views for left in (0, 500)]


requests = st.tuples(st.integers(0, 5), st.sampled_from([None, 0.05, 0.99]), st.sampled_from([None, (90, 160)]))


@pytest.mark.parametrize("model", ["ships", "algae"])
@settings(max_examples=4)
@given(st.lists(requests, min_size=5, max_size=8))
def test_a_served_answer_does_not_depend_on_its_company(client, model, batch):
    def answer(request):
        scene, threshold, size = request
        return client.segment(scenes()[scene], model, threshold=threshold, output_size=size).to_coco()

    with ThreadPoolExecutor(len(batch)) as pool:
        assert list(pool.map(answer, batch)) == list(map(answer, batch))


@pytest.mark.parametrize("model", ["ships", "algae"])
def test_the_float_graph_answers_a_batch_as_it_does_each_frame(model):
    network = ONNXRUNTIME.load(STARTERS / f"{model}_backbone_heads" / "1" / FLOAT_GRAPH, 1)
    batch = [frames.prepare(data, (544, 960)) for data in scenes()[::2]]
    measured = parity.agreement(parity.answers(network, batch, 1), parity.answers(network, batch, len(batch)))
    assert measured.mask_iou > 0.999
    assert measured.score_error < 1e-5
