"""Post-training INT8 quantisation with NNCF."""

import logging
from collections.abc import Sequence

import nncf
import onnx

from seamask_serving.frames import Frame
from seamask_serving.graph import PIXELS

# How many of their inputs are features. The others are coordinates, classes and logits.
FEATURE_INPUTS = {"GridSample": 1, "Equal": 0, "Sigmoid": 0}


def quantize(model: onnx.ModelProto, frames: Sequence[Frame]) -> onnx.ModelProto:
    """The convolutions in INT8, with ranges measured on `frames`. Ranking, NMS and masks stay in float."""
    nncf.set_log_level(logging.ERROR)
    quantized: onnx.ModelProto = nncf.quantize(
        model,
        nncf.Dataset([{PIXELS: frame.pixels[None]} for frame in frames]),
        subset_size=len(frames),
        preset=nncf.QuantizationPreset.MIXED,
        ignored_scope=nncf.Scope(names=_float_nodes(model.graph), validate=False),
    )
    return quantized


def _float_nodes(graph: onnx.GraphProto) -> list[str]:
    """Attention's products, and every node that makes no feature for a convolution: coordinates, ranking and NMS."""
    features: set[str] = set()
    names = []
    for node in reversed(graph.node):
        makes_features = node.op_type == "Conv" or features.intersection(node.output)
        if makes_features:
            features.update(node.input[: FEATURE_INPUTS.get(node.op_type)])
        if not makes_features or node.op_type in ("MatMul", "Softmax"):
            names.append(node.name)
    return names
