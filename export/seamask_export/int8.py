"""Post-training INT8 quantisation with NNCF."""

import logging
from collections.abc import Sequence

import nncf
import onnx

from seamask_serving.frames import Frame
from seamask_serving.graph import PIXELS


def quantize(model: onnx.ModelProto, frames: Sequence[Frame]) -> onnx.ModelProto:
    """The convolutions in INT8, with ranges measured on `frames`. Ranking, NMS and masks stay in float."""
    nncf.set_log_level(logging.ERROR)
    quantized: onnx.ModelProto = nncf.quantize(
        model,
        nncf.Dataset([{PIXELS: frame.pixels[None]} for frame in frames]),
        subset_size=len(frames),
        preset=nncf.QuantizationPreset.MIXED,
        ignored_scope=nncf.Scope(names=_after_the_convolutions(model.graph), validate=False),
    )
    return quantized


def _after_the_convolutions(graph: onnx.GraphProto) -> list[str]:
    """The nodes whose results reach no convolution."""
    feeds_convolution: set[str] = set()
    tail = []
    for node in reversed(graph.node):
        if node.op_type == "Conv" or feeds_convolution.intersection(node.output):
            feeds_convolution.update(node.input)
        else:
            tail.append(node.name)
    return tail
