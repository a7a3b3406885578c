"""The tuned CPU path."""

from pathlib import Path
from typing import Any

import numpy as np
import openvino
from numpy.typing import NDArray

from seamask_serving.graph import Slots, lowest_thresholds
from seamask_serving.runtimes import Network


def compile_for_one_frame(path: Path, threads: int, **more_settings: object) -> Any:
    """Frame by frame at a fixed shape is quicker than whole batches, whose activations overflow the cache."""
    core = openvino.Core()
    model = core.read_model(path)
    model.reshape({each: [1, *(side.get_length() for side in each.partial_shape[1:])] for each in model.inputs})
    settings = {
        "INFERENCE_NUM_THREADS": threads,
        "INFERENCE_PRECISION_HINT": "f32",  # for what is not INT8: bf16 would round coordinates to several pixels
        "ENABLE_CPU_PINNING": False,  # every instance would pin itself to the same cores
    }
    return core.compile_model(model, "CPU", settings | more_settings)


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
