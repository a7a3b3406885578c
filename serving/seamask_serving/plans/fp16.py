"""The mixed-precision graph. TensorRT is strongly typed, so the precision of a plan is that of its ONNX file."""

from typing import Any

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray
from onnx import TensorProto, helper

from seamask_serving.features import feature_nodes
from seamask_serving.graph import PIXELS, Slots
from seamask_serving.parity import ParityError

CONVOLUTIONS = ("Conv", "ConvTranspose")
# These stay in FP16 when a feature arrives in it. Norms, means and GridSample are not among them.
JOINS = ("Add", "Mul", "Concat")
FILTERS = ("Relu", "Sigmoid", "HardSwish", "HardSigmoid", "MaxPool", "Resize", "Reshape", "Transpose", "Split")
HALF = "/fp16"  # ends the name of each FP16 tensor
ADVICE = " Name the other runtimes with --runtime to export without it."


def to_fp16(model: onnx.ModelProto) -> onnx.ModelProto:
    """Features in FP16. The inputs, the outputs and all else keep their types."""
    features = feature_nodes(model.graph)
    nodes: list[onnx.NodeProto] = []
    made: set[str] = set()
    born_half: set[str] = set()

    def cast(name: str, to_half: bool) -> str:
        source, target = (name, name + HALF) if to_half else (name + HALF, name)
        if (name in born_half) != to_half and target not in made:
            nodes.append(_cast(source, target, TensorProto.FLOAT16 if to_half else TensorProto.FLOAT))
            made.add(target)
        return target

    result = onnx.ModelProto()
    result.CopyFrom(model)
    for node in result.graph.node:
        count = 1 if node.op_type in FILTERS else len(node.input)
        follows = node.op_type in (*JOINS, *FILTERS) and born_half.intersection(node.input[:count])
        half = node.name in features and bool(node.op_type in CONVOLUTIONS or follows)
        node.input[:] = [cast(name, half and index < count) for index, name in enumerate(node.input)]
        if half:
            born_half.update(node.output)
            node.output[:] = [name + HALF for name in node.output]
        nodes.append(node)
    _replace_nodes(result.graph, nodes)
    onnx.checker.check_model(result, full_check=True)
    return result


class Emulation:
    """Runs a mixed-precision graph on a CPU, with every FP16 tensor really rounded, and refuses an overflow.

    ONNX Runtime by itself would widen the FP16 parts to float32, and so hide both.
    """

    def __init__(self, model: onnx.ModelProto) -> None:
        self.peak = 0.0  # the largest FP16 magnitude so far; 65,504 is the most that it can hold
        widened = onnx.ModelProto()
        widened.CopyFrom(model)
        nodes, peaks = [], []
        for node in widened.graph.node:
            nodes.append(node)
            for index, name in enumerate(node.output):
                if name.endswith(HALF):
                    node.output[index] = f"{name}/exact"
                    peaks.append(f"{name}/peak")
                    nodes += [
                        _cast(f"{name}/exact", f"{name}/rounded", TensorProto.FLOAT16),
                        _cast(f"{name}/rounded", name, TensorProto.FLOAT),
                        helper.make_node("Abs", [name], [f"{name}/size"]),
                        helper.make_node("ReduceMax", [f"{name}/size"], peaks[-1:], keepdims=0),
                    ]
                    if node.op_type == "Cast":
                        node.attribute[0].i = TensorProto.FLOAT
        _replace_nodes(widened.graph, [*nodes, helper.make_node("Max", peaks, ["peak"])])
        widened.graph.output.append(helper.make_tensor_value_info("peak", TensorProto.FLOAT, []))
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self._session = onnxruntime.InferenceSession(widened.SerializeToString(), options, ["CPUExecutionProvider"])

    def __call__(self, pixels: NDArray[np.uint8]) -> Slots[NDArray[Any]]:
        *slots, peak = self._session.run([*Slots._fields, "peak"], {PIXELS: pixels})
        if not np.isfinite(peak):
            raise ParityError(f"the FP16 graph overflows. Nothing was written.{ADVICE}")
        self.peak = max(self.peak, float(peak))
        return Slots(*slots)


def _cast(source: str, target: str, to: int) -> onnx.NodeProto:
    return helper.make_node("Cast", [source], [target], name=f"{source} to {target}", to=to)


def _replace_nodes(graph: onnx.GraphProto, nodes: list[onnx.NodeProto]) -> None:
    graph.CopyFrom(helper.make_graph(nodes, graph.name, graph.input, graph.output, graph.initializer))
