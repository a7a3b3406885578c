"""What a CPU can check of the `pytorch` runtime's GPU path."""

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from seamask_serving import parity, runtimes
from seamask_serving.graph import Slots
from seamask_serving.plans.check import sample_frames
from seamask_serving.repository import STARTERS, select
from seamask_training import predictor, runs, weights
from seamask_training.models.families import build_model
from seamask_training.presets import PRESETS
from seamask_training.runtime import in_fp16


class Recorder(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.operators = set()

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        self.operators.add(function.overloadpacket.__name__)
        return function(*args, **kwargs or {})


@pytest.mark.parametrize("name", ["solov2-gala-lite", "solov2-gala-r18", "algaemask-lite", "centermask"])
def test_nothing_passes_between_host_and_device_so_a_cuda_graph_can_hold_it(name):
    model = build_model(PRESETS[name].architecture, 2).eval()
    with torch.no_grad(), Recorder() as recorder:
        model(torch.zeros(1, 192, 256, 3, dtype=torch.uint8))
    assert "convolution" in recorder.operators
    assert not recorder.operators & {"lift_fresh", "_local_scalar_dense", "nonzero", "masked_select", "equal"}


@pytest.mark.parametrize("name", ["ships", "algae"])
def test_fp16_keeps_the_answers_and_their_types(name):
    model, _ = weights.load(runs.find_weights(name))
    frames = sample_frames((288, 512))[1:4]

    def half(pixels):
        slots = Slots(*(output.numpy() for output in in_fp16(model, torch.tensor(pixels))))
        assert [output.dtype for output in slots] == ["float32", "int32", "float32", "uint8", "float32"]
        return slots

    expected = parity.answers(lambda pixels: predictor.run(model, pixels), frames)
    parity.require(parity.agreement(expected, parity.answers(half, frames)), parity.FP16_LIMITS, "FP16 differs")


@pytest.mark.parametrize(
    ("gpu", "native", "expected"),
    [(None, False, "openvino"), (None, True, "openvino"), ("L4", False, "pytorch"), ("L4", True, "tensorrt")],
)
def test_the_fastest_runtime_of_a_machine_is_picked(gpu, native, expected, monkeypatch):
    monkeypatch.setattr(runtimes, "find_gpu", lambda: gpu)
    monkeypatch.setattr(runtimes, "torch_has_gpu", lambda: bool(gpu))
    monkeypatch.setattr(runtimes, "has_native_backend", lambda name: native and name in ("tensorrt", "onnxruntime"))
    monkeypatch.setattr(runtimes, "find_spec", lambda library: True)
    assert select(STARTERS)[0].runtime.name == expected
