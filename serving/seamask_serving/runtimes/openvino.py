"""The tuned CPU path."""

from pathlib import Path
from typing import Any

import numpy as np
import openvino
from numpy.typing import NDArray

from seamask_serving.graph import Slots
from seamask_serving.runtimes import Network


def load(path: Path, threads: int) -> Network:
    core = openvino.Core()
    model = core.read_model(path)
    # Frame by frame at a fixed shape is quicker than whole batches, whose activations overflow the cache.
    model.reshape([1, *(side.get_length() for side in model.input().partial_shape[1:])])
    settings = {
        "INFERENCE_NUM_THREADS": threads,
        "INFERENCE_PRECISION_HINT": "f32",  # for what is not INT8: bf16 would round coordinates to several pixels
        "ENABLE_CPU_PINNING": False,  # every instance would pin itself to the same cores
    }
    request = core.compile_model(model, "CPU", settings).create_infer_request()

    def run(pixels: NDArray[np.uint8]) -> Slots[NDArray[Any]]:
        answers = [request.infer(frame[None], share_inputs=True) for frame in pixels]
        return Slots(*(np.concatenate([answer[name] for answer in answers]) for name in Slots._fields))

    return run
