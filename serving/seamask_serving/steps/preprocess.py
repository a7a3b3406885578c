"""Checks a request, and turns its image into the network's pixels."""

from typing import Any

import numpy as np
import triton_python_backend_utils as triton

from seamask import contract
from seamask_serving import frames, graph
from seamask_serving.steps.base import RequestStep, Tensors


class TritonPythonModel(RequestStep):
    def execute(self, requests: list[Any]) -> list[Any]:
        if self.pulse.closed:
            # Responses that shared one error would free it twice, and crash Triton.
            refusals = (triton.TritonError("the server is stopping", triton.TritonError.UNAVAILABLE) for _ in requests)
            return [triton.InferenceResponse(error=refusal) for refusal in refusals]
        return super().execute(requests)

    def answer(self, inputs: Tensors) -> Tensors:
        threshold = float(inputs.get(contract.SCORE_THRESHOLD.name, [self.info["score_threshold"]])[0])
        contract.check_threshold(threshold)
        output_size = inputs[contract.OUTPUT_SIZE.name].tolist() if contract.OUTPUT_SIZE.name in inputs else None
        if output_size:
            contract.check_output_size(*output_size)
        height, width = self.info["input_size"]
        frame = frames.prepare(inputs[contract.IMAGE.name][0], (height, width))
        return {
            graph.PIXELS: frame.pixels,
            graph.GEOMETRY: np.array([*frame.fitted_size, *(output_size or frame.image_size)], np.int32),
            graph.THRESHOLD: np.array([max(threshold, contract.MIN_SCORE_THRESHOLD)], np.float32),
        }
