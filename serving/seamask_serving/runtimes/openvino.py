"""The tuned CPU path."""

from pathlib import Path
from typing import Any

import numpy as np
import openvino
from numpy.typing import NDArray
from openvino import opset13 as ops

from seamask_serving.graph import Slots, lowest_thresholds
from seamask_serving.machine import has_vnni
from seamask_serving.runtimes import Network

LARGEST_SAFE_WEIGHT = 64  # 2 x 255 x 64 fits in 16 signed bits


def compile_for_one_frame(path: Path, threads: int, **more_settings: object) -> Any:
    """Frame by frame at a fixed shape is quicker than whole batches, whose activations overflow the cache."""
    core = openvino.Core()
    model = core.read_model(path)
    if not has_vnni():
        halve_weights(model)
    model.reshape({each: [1, *(side.get_length() for side in each.partial_shape[1:])] for each in model.inputs})
    settings = {
        "INFERENCE_NUM_THREADS": threads,
        "INFERENCE_PRECISION_HINT": "f32",  # for what is not INT8: bf16 would round coordinates to several pixels
        "ENABLE_CPU_PINNING": False,  # every instance would pin itself to the same cores
    }
    return core.compile_model(model, "CPU", settings | more_settings)


def halve_weights(model: Any) -> None:
    """Without VNNI, pairs of INT8 products are summed in 16 bits. Full weights overflow there, and ruin the masks."""
    for node in model.get_ops():
        if node.get_type_name() == "If":
            halve_weights(node.get_then_body())
        elif node.get_type_name() == "Convolution":
            stored = scaled = node.input_value(1).get_node()
            while stored.get_input_size():
                stored = stored.input_value(0).get_node()
            if stored.get_element_type() == openvino.Type.i8 and np.abs(stored.data).max() > LARGEST_SAFE_WEIGHT:
                halves = ops.convert(ops.constant(np.rint(stored.data / 2).astype(np.int8)), "f32")
                scales = ops.multiply(scaled.input_value(1), np.float32(2))  # weights have no zero point
                node.input(1).replace_source_output(ops.multiply(halves, scales).output(0))


def load(path: Path, threads: int) -> Network:
    model = compile_for_one_frame(path, threads)
    request, inputs = model.create_infer_request(), len(model.inputs)
    places = [model.outputs.index(model.output(name)) for name in Slots._fields]

    def run_one(*row: NDArray[Any]) -> list[NDArray[Any]]:
        outputs = request.infer(row[:inputs], share_inputs=True).to_tuple()
        return [outputs[place] for place in places]

    def run(pixels: NDArray[np.uint8], thresholds: NDArray[np.float32] | None = None) -> Slots[NDArray[Any]]:
        thresholds = lowest_thresholds(len(pixels)) if thresholds is None else thresholds
        if len(pixels) == 1:
            return Slots(*run_one(pixels, thresholds))
        return Slots(*map(np.concatenate, zip(*map(run_one, pixels[:, None], thresholds[:, None]), strict=True)))

    return run
