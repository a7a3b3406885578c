"""Post-training INT8 quantisation with NNCF."""

import logging
from collections.abc import Sequence

import nncf
import onnx
from onnxscript import optimizer

from seamask_export.tuning import tune
from seamask_serving.features import feature_nodes
from seamask_serving.frames import Frame
from seamask_serving.graph import PIXELS, THRESHOLD, lowest_thresholds

LARGEST_KERNEL = 2**24  # in numbers


def quantize(model: onnx.ModelProto, frames: Sequence[Frame], skip_empty: bool = False) -> onnx.ModelProto:
    """The convolutions in INT8, with ranges measured on `frames`. Ranking, NMS and masks stay in float."""
    nncf.set_log_level(logging.ERROR)
    # torch leaves the reshaping of a large kernel in the graph, and NNCF then cannot find the kernel.
    model = optimizer.optimize(model, input_size_limit=LARGEST_KERNEL, output_size_limit=LARGEST_KERNEL)
    features = feature_nodes(model.graph)
    quantized: onnx.ModelProto = nncf.quantize(
        model,
        nncf.Dataset([{PIXELS: frame.pixels[None], THRESHOLD: lowest_thresholds(1)} for frame in frames]),
        subset_size=len(frames),
        preset=nncf.QuantizationPreset.MIXED,
        ignored_scope=nncf.Scope(
            names=[node.name for node in model.graph.node if node.name not in features], validate=False
        ),
    )
    return tune(quantized, skip_empty)
