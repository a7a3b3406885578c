"""The tuned CPU path."""

from pathlib import Path
from typing import Any

import numpy as np
import openvino
from numpy.typing import NDArray

from seamask_serving.graph import Slots, lowest_thresholds
from seamask_serving.runtimes import Network


def load(path: Path, threads: int) -> Network:
    core = openvino.Core()
    model = core.read_model(path)
    # Frame by frame at a fixed shape is quicker than whole batches, whose activations overflow the cache.
    model.reshape({each: [1, *(side.get_length() for side in each.partial_shape[1:])] for each in model.inputs})
    settings = {
        "INFERENCE_NUM_THREADS": threads,
        "INFERENCE_PRECISION_HINT": "f32",  # for what is not INT8: bf16 would round coordinates to several pixels
        "ENABLE_CPU_PINNING": False,  # every instance would pin itself to the same cores
    }
    request = core.compile_model(model, "CPU", settings).create_infer_request()

    inputs = len(model.inputs)

    def run(pixels: NDArray[np.uint8], thresholds: NDArray[np.float32] | None = None) -> Slots[NDArray[Any]]:
        rows = zip(pixels, lowest_thresholds(len(pixels)) if thresholds is None else thresholds, strict=True)
        answers = [request.infer([each[None] for each in row[:inputs]], share_inputs=True) for row in rows]
        return Slots(*(np.concatenate([answer[name] for answer in answers]) for name in Slots._fields))

    return run
