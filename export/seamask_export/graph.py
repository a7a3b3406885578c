"""A model as one ONNX graph: uint8 in, a dynamic batch, standard operators only."""

import logging
import warnings
from collections.abc import Iterable
from typing import Any

import onnx
import torch

from seamask_serving.frames import Size
from seamask_serving.graph import PIXELS, Slots
from seamask_training.models.segmenter import Segmenter

OPSET = 18


def to_onnx(model: Segmenter, input_size: Size) -> onnx.ModelProto:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):  # about torch's own internals
        program = torch.onnx.export(
            model.eval(),
            (torch.zeros(2, *input_size, 3, dtype=torch.uint8),),
            input_names=[PIXELS],
            output_names=Slots._fields,
            dynamic_shapes=({0: "batch"},),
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
