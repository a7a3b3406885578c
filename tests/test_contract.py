"""The wire contract, through plain tritonclient and a real Triton."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tritonclient.grpc as triton
from helpers import encoded, seascape
from PIL import Image
from pycocotools import mask as coco_mask
from runtimes import batch_sizes

from seamask import BadImageError
from seamask_serving.seascape import draw_seascape


def infer(server, *images, **optional):
    arrays = {"image": np.array([[image] for image in images], object), **optional}
    inputs = [
        triton.InferInput(name, array.shape, triton.np_to_triton_dtype(array.dtype)).set_data_from_numpy(array)
        for name, array in arrays.items()
    ]
    with triton.InferenceServerClient(server.url) as client:
        result = client.infer("ships", inputs, client_timeout=60)
    return {output.name: (output.datatype, result.as_numpy(output.name)) for output in result.get_response().outputs}


@pytest.mark.parametrize(
    ("image", "size", "count"),
    [
        pytest.param(seascape(), [1080, 1920], 2, id="two ships"),
        pytest.param(encoded(draw_seascape(ships=False)), [1080, 1920], 0, id="an empty sea"),
        pytest.param(encoded(Image.new("RGB", (1, 1), "navy"), "PNG"), [1, 1], 0, id="1 x 1"),
    ],
)
def test_types_and_shapes(server, image, size, count):
    outputs = infer(server, image)
    assert {name: (datatype, array.shape) for name, (datatype, array) in outputs.items()} == {
        "boxes": ("FP32", (1, count, 4)),
        "scores": ("FP32", (1, count)),
        "class_ids": ("INT32", (1, count)),
        "class_names": ("BYTES", (1, count)),
        "masks": ("BYTES", (1, count)),
        "image_size": ("INT32", (1, 2)),
        "truncated": ("BOOL", (1, 1)),
    }
    assert outputs["image_size"][1].tolist() == [size]
    assert not outputs["truncated"][1].any()


def test_masks_are_coco_rle_at_the_output_size(server):
    outputs = {
        name: array[0] for name, (_, array) in infer(server, seascape(), output_size=np.int32([[540, 480]])).items()
    }
    assert outputs["image_size"].tolist() == [540, 480]
    assert outputs["class_names"].tolist() == [b"ship", b"ship"]
    assert outputs["scores"][0] >= outputs["scores"][1]
    for counts, box in zip(outputs["masks"], outputs["boxes"], strict=True):
        rows, columns = coco_mask.decode({"size": [540, 480], "counts": counts}).nonzero()
        assert box.tolist() == [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
    assert max(outputs["boxes"].tolist()) == pytest.approx([345, 238, 440, 281], abs=6)  # the ship on the right


@pytest.mark.parametrize(
    ("images", "optional", "cause"),
    [
        ([b""], {}, "empty"),
        ([seascape()[:20_000]], {}, "cut short"),
        ([seascape()] * 2, {}, "batch-size"),
        ([seascape()], {"score_threshold": np.float32([[np.nan]])}, "from 0 to 1"),
        ([seascape()], {"score_threshold": np.float32([[50]])}, "from 0 to 1"),
        ([seascape()], {"output_size": np.int32([[0, 0]])}, "output_size"),
        ([seascape()], {"output_size": np.int32([[60_000, 60_000]])}, "output_size"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_request_is_an_invalid_argument(server, images, optional, cause):
    with pytest.raises(triton.InferenceServerException, match=f"INVALID_ARGUMENT.*{cause}"):
        infer(server, *images, **optional)


def test_requests_are_batched_and_each_gets_its_own_answer(server, client):
    picture = draw_seascape()
    good = [encoded(picture.crop((20 * index, 0, 1920, 1080)).reduce(2)) for index in range(7)]
    requests = [(image, threshold) for threshold in (None, 0.05, 0.99) for image in [*good, b"junk", good[0][:900]]]

    def answer(request):
        try:
            return client.segment(request[0], "ships", threshold=request[1]).to_coco()
        except BadImageError:
            return "refused"

    alone = [answer(request) for request in requests]
    assert alone.count("refused") == 6
    before = batch_sizes(server.url, "ships")
    with ThreadPoolExecutor(len(requests)) as pool:
        assert list(pool.map(answer, requests * 2)) == alone * 2
    assert max(batch_sizes(server.url, "ships") - before) > 1
