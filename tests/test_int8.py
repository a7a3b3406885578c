"""Quantising and tuning, on a network just large enough to meet each rewrite."""

import numpy as np
import onnx
import pytest
import torch
from torch import nn
from torch.nn import functional

from seamask_export import graph, int8
from seamask_serving.frames import Frame
from seamask_serving.graph import Slots
from seamask_serving.runtimes import OPENVINO, openvino
from seamask_training.models.segmenter import filled, mask_bytes, slots_in_use

SIZE, SLOTS, WIDTH = (16, 24), 4, 32
PIXELS = np.random.default_rng(0).integers(0, 256, (4, *SIZE, 3), np.uint8)


class Tiny(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem, self.scores, self.masks = (
            nn.Conv2d(3, WIDTH, 2, 2),
            nn.Conv2d(WIDTH, 1, 1),
            nn.Conv2d(WIDTH, SLOTS, 1),
        )
        self.kernel = nn.Parameter(torch.randn(WIDTH, WIDTH, 9) / 17)  # reshaped in the graph, as SEPC's are

    def forward(self, pixels, threshold):
        x = (self.stem(pixels.float().permute(0, 3, 1, 2)) / 128).relu()
        x = functional.conv2d(x, self.kernel.unflatten(2, (3, 3)), padding=1).relu()
        best = self.scores(x.mean(2, keepdim=True)).flatten(1).sigmoid().topk(SLOTS + 1).values
        scores = best[:, :SLOTS]
        count = slots_in_use(scores, threshold)
        scores = scores.narrow(1, 0, count)
        masks = mask_bytes(self.masks(functional.interpolate(x, scale_factor=2.0)) * 10).narrow(1, 0, count)
        return filled(Slots(scores, scores.int(), scores[..., None].repeat(1, 1, 4), masks, best[:, SLOTS:]), SLOTS)


@pytest.fixture(scope="module")
def exported():
    torch.manual_seed(0)
    return (model := Tiny()), graph.to_onnx(model, SIZE, with_threshold=True)


@pytest.mark.parametrize("as_without_vnni", [False, True])
def test_the_largest_products_do_not_overflow(as_without_vnni, tmp_path, monkeypatch):
    if as_without_vnni:
        monkeypatch.setattr(openvino, "has_vnni", lambda: False)
    torch.manual_seed(0)
    model, white = Tiny(), np.full((1, *SIZE, 3), 255, np.uint8)
    for weight, value in ((model.stem.weight, 0.1), (model.kernel, 0.002), (model.masks.weight, 0.005)):
        nn.init.constant_(weight, value)
    frames = [Frame(white[0], SIZE, SIZE)]
    onnx.save(int8.quantize(graph.to_onnx(model, SIZE, with_threshold=True), frames, True), tmp_path / "int8.onnx")
    expected = model(torch.from_numpy(white), torch.zeros(1, 1)).slot_masks.numpy().astype(int)
    assert np.abs(OPENVINO.load(tmp_path / "int8.onnx", 1)(white).slot_masks - expected).max() <= 2


@pytest.mark.parametrize("skip_empty", [False, True])
def test_the_tuned_graph_answers_as_torch_and_may_skip_an_empty_frame(exported, skip_empty, tmp_path):
    model, proto = exported
    onnx.save(int8.quantize(proto, [Frame(each, SIZE, SIZE) for each in PIXELS], skip_empty), tmp_path / "int8.onnx")
    network = OPENVINO.load(tmp_path / "int8.onnx", 1)
    expected = model(torch.from_numpy(PIXELS), torch.zeros(len(PIXELS), 1))
    actual = network(PIXELS, np.float32([[0], [1], [0], [0]]))
    rest = [0, 2, 3]
    np.testing.assert_allclose(actual.slot_scores[rest], expected.slot_scores.detach()[rest], atol=0.005)
    assert np.abs(actual.slot_masks[rest] - expected.slot_masks.numpy()[rest].astype(int)).max() <= 2
    assert expected.slot_masks.float().std() > 8
    assert actual.slot_masks[1].any() != skip_empty
