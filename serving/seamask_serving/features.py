"""The part of an ONNX graph that may lose precision. Coordinates, attention logits, ranking and NMS may not."""

import onnx

# How many of their inputs are features. The others are coordinates, classes, logits and shapes.
FEATURE_INPUTS = {"GridSample": 1, "Reshape": 1, "Slice": 1, "Expand": 1, "Equal": 0, "Sigmoid": 0, "Shape": 0}


def feature_nodes(graph: onnx.GraphProto) -> set[str]:
    """The names of the convolutions and of the nodes that make their inputs, but for attention's products."""
    features: set[str] = set()
    names = set()
    for node in reversed(graph.node):
        if node.op_type == "Conv" or features.intersection(node.output):
            features.update(node.input[: FEATURE_INPUTS.get(node.op_type)])
            if node.op_type not in ("MatMul", "Softmax"):
                names.add(node.name)
    return names
