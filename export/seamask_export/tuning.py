"""Rewrites of the quantised graph that spare OpenVINO work, and keep its answers."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from seamask_serving.graph import PIXELS, THRESHOLD, Slots

DEQUANTIZE = "DequantizeLinear"
Nodes = list[onnx.NodeProto]


def tune(model: onnx.ModelProto, skip_empty: bool) -> onnx.ModelProto:
    """With `skip_empty`, a frame with no candidate pays nothing for masks, and any other frame a little more."""
    model = onnx.shape_inference.infer_shapes(model)
    graph = model.graph
    _read_pixels_as_they_are(graph)
    _enlarge_without_requantising(graph)
    _pool_columns(graph)
    if skip_empty:
        _skip_masks_of_empty_frames(graph)
    del graph.value_info[:]
    onnx.checker.check_model(model, full_check=True)
    return model


def _read_pixels_as_they_are(graph: onnx.GraphProto) -> None:
    """They are bytes already. NNCF would scale them to the range that it saw, and clip what is brighter."""
    for _, quantize, dequantize in _quantised_after(graph, "Cast"):
        if _makers(graph)[quantize.input[0]].input[0] == PIXELS:
            graph.initializer.append(numpy_helper.from_array(np.ones((), np.float32), one := f"{dequantize.name}_one"))
            dequantize.input[:] = PIXELS, one


def _enlarge_without_requantising(graph: onnx.GraphProto) -> None:
    """Repeating pixels makes no new value."""
    for resize, _, dequantize in _quantised_after(graph, "Resize"):
        nearest = helper.get_node_attr_value(resize, "mode") == b"nearest"
        if nearest and _makers(graph)[resize.input[0]].op_type == DEQUANTIZE:
            dequantize.CopyFrom(helper.make_node("Identity", resize.output, dequantize.output, dequantize.name))


def _pool_columns(graph: onnx.GraphProto) -> None:
    """OpenVINO pools down a column ten times quicker than it takes the mean there."""
    constants, shapes = _constants(graph), _shapes(graph)
    for node in graph.node:
        if node.op_type == "ReduceMean" and len(shape := shapes.get(node.input[0], [])) == 4 and shape[2]:
            axes = constants[node.input[1]].tolist()
            if axes == [2] and helper.get_node_attr_value(node, "keepdims"):
                pool = helper.make_node("AveragePool", node.input[:1], node.output, kernel_shape=(shape[2], 1))
                node.CopyFrom(pool)


def _skip_masks_of_empty_frames(graph: onnx.GraphProto) -> None:
    """All that is not needed to rank the candidates goes under an If, which asks whether any reaches the threshold."""
    (comparison,) = (node for node in graph.node if THRESHOLD in node.input and node.op_type == "GreaterOrEqual")
    *slots, overflow = graph.output
    sizes = [node.output[0] for node in graph.node if node.op_type == "Shape" and node.input[0] == PIXELS]
    ranking = _ancestry(graph.node, [*comparison.output, overflow.name, *sizes])  # or the pixels would be copied in
    # Features cross as bytes, so each side dequantises for itself.
    ranked = {node.output[0] for node in ranking if node.op_type != DEQUANTIZE}
    masking = _ancestry([node for node in graph.node if node.output[0] not in ranked], [each.name for each in slots])
    leaving, masking = _crossing_channels_last(graph, masking, ranked)
    masks, none = _branch("masks", masking, slots), _branch("none", _empty_slots(graph, comparison.input[0]), slots)
    choice = [
        helper.make_node("Cast", comparison.output, ["reached"], to=onnx.TensorProto.INT32),
        helper.make_node("ReduceMax", ["reached"], ["most_reached"], keepdims=0),
        helper.make_node("Cast", ["most_reached"], ["any_reached"], to=onnx.TensorProto.BOOL),
        helper.make_node("If", ["any_reached"], Slots._fields[:-1], "if_any", then_branch=masks, else_branch=none),
    ]
    nodes = ranking + leaving + choice
    graph.CopyFrom(helper.make_graph(nodes, graph.name, graph.input, graph.output, graph.initializer))


def _crossing_channels_last(graph: onnx.GraphProto, branch: Nodes, outside: set[str]) -> tuple[Nodes, Nodes]:
    """The nodes to put before the branch, and its own. Its inputs are reordered unless declared as they lie in memory.

    It turns them back after dequantising. The other way round, the next convolution would run in float.
    """
    shapes, constants = _shapes(graph), _constants(graph)
    leaving, inside = {}, []
    for node in branch:
        if node.op_type != DEQUANTIZE or node.input[0] not in outside or len(shapes.get(node.input[0], ())) != 4:
            inside.append(node)
            continue
        feature, scale, *zero = node.input
        zero = [name for name in zero if constants[name].any()]
        last, values = f"{feature}_last", f"{node.output[0]}_last"
        leaving[feature] = helper.make_node("Transpose", [feature], [last], perm=(0, 2, 3, 1))
        inside.append(helper.make_node(DEQUANTIZE, [last, scale, *zero], [values]))
        inside.append(helper.make_node("Transpose", [values], node.output, perm=(0, 3, 1, 2)))
    return list(leaving.values()), inside


def _empty_slots(graph: onnx.GraphProto, low_scores: str) -> Nodes:
    (scores, *others, _), shapes = graph.output, _shapes(graph)
    nodes = [helper.make_node("Identity", [low_scores], [scores.name])]
    nodes.append(helper.make_node("Shape", [low_scores], ["batch"], end=1))
    for each in others:
        zero = helper.make_tensor("zero", each.type.tensor_type.elem_type, [1], [0])
        nodes += [
            helper.make_node("Constant", [], [f"{each.name}_row"], value_ints=shapes[each.name][1:]),
            helper.make_node("Concat", ["batch", f"{each.name}_row"], [f"{each.name}_shape"], axis=0),
            helper.make_node("ConstantOfShape", [f"{each.name}_shape"], [each.name], value=zero),
        ]
    return nodes


def _branch(name: str, nodes: Nodes, outputs: Sequence[onnx.ValueInfoProto]) -> onnx.GraphProto:
    """What it makes is renamed, as ONNX allows no name twice."""
    branch = helper.make_graph(nodes, name, [], outputs)
    own = {made: f"{name}/{made}" for made in _makers(branch)}
    for node in branch.node:
        node.input[:], node.output[:] = ([own.get(each, each) for each in side] for side in (node.input, node.output))
    for output in branch.output:
        output.name = own[output.name]
    return branch


def _ancestry(nodes: Sequence[onnx.NodeProto], tensors: Iterable[str]) -> Nodes:
    """Those of `nodes` that `tensors` depend on, in order."""
    needed, found = set(tensors), []
    for node in reversed(nodes):
        if needed.intersection(node.output):
            needed.update(node.input)
            found.append(node)
    return found[::-1]


def _quantised_after(graph: onnx.GraphProto, op_type: str) -> list[tuple[onnx.NodeProto, ...]]:
    """Each node of that type whose output is quantised, with the pair of nodes that does it."""
    makers = _makers(graph)
    pairs = [(makers.get(node.input[0]), node) for node in graph.node if node.op_type == DEQUANTIZE]
    chains = [(makers.get(first.input[0]), first, second) for first, second in pairs if first]
    return [(source, *pair) for source, *pair in chains if source and source.op_type == op_type]


def _makers(graph: onnx.GraphProto) -> dict[str, onnx.NodeProto]:
    return {name: node for node in graph.node for name in node.output if name}


def _constants(graph: onnx.GraphProto) -> dict[str, NDArray[Any]]:
    return {each.name: numpy_helper.to_array(each) for each in graph.initializer}


def _shapes(graph: onnx.GraphProto) -> dict[str, list[int]]:
    """A dynamic side is 0."""
    values = (*graph.value_info, *graph.output)
    return {value.name: [side.dim_value for side in value.type.tensor_type.shape.dim] for value in values}
