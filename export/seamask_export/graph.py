"""A model as one ONNX graph: uint8 in, a dynamic batch, standard operators only."""

import logging
import warnings
from collections.abc import Iterable
from typing import Any

import onnx
import torch

from seamask.images import Size
from seamask_serving.graph import PIXELS, THRESHOLD, Slots
from seamask_training.models.segmenter import Segmenter

OPSET = 18


def to_onnx(model: Segmenter, input_size: Size, with_threshold: bool = False) -> onnx.ModelProto:
    """`with_threshold` gives the form for CPUs, whose work follows the objects."""
    inputs = {PIXELS: torch.zeros(2, *input_size, 3, dtype=torch.uint8)}
    if with_threshold:
        inputs[THRESHOLD] = torch.zeros(2, 1)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):  # about torch's own internals
        program = torch.onnx.export(
            model.eval(),
            tuple(inputs.values()),
            input_names=list(inputs),
            output_names=Slots._fields,
            dynamic_shapes=tuple({0: "batch"} for _ in inputs),
            opset_version=OPSET,
            verbose=False,
        )
    assert program
    proto: onnx.ModelProto = program.model_proto
    graph = proto.graph
    parts: Iterable[Any] = (graph, *graph.node, *graph.input, *graph.output, *graph.value_info, *graph.initializer)
    for part in parts:
        part.ClearField("metadata_props")  # stack traces, with the paths of the exporting machine
    onnx.checker.check_model(proto, full_check=True)
    return proto
