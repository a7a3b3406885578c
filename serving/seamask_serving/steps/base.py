"""What the steps share."""

import json
import traceback
from abc import ABC, abstractmethod
from typing import Any

import cv2
import triton_python_backend_utils as triton
from numpy.typing import NDArray

from seamask import contract
from seamask.errors import BadImageError, BadRequestError
from seamask_serving.pulse import Pulse

Tensors = dict[str, NDArray[Any]]


def read_config(args: dict[str, str]) -> tuple[dict[str, Any], dict[str, str]]:
    """The step's config, and its parameters."""
    config = json.loads(args["model_config"])
    return config, {name: value["string_value"] for name, value in config.get("parameters", {}).items()}


def respond(tensors: Tensors) -> Any:
    return triton.InferenceResponse([triton.Tensor(name, array) for name, array in tensors.items()])


class RequestStep(ABC):
    """Answers each request of a batch alone, so that a failure touches no other."""

    def initialize(self, args: dict[str, str]) -> None:
        cv2.setNumThreads(1)  # instances give the parallelism
        self.info = contract.from_parameters(read_config(args)[1])
        self.pulse = Pulse(args["model_name"])

    @abstractmethod
    def answer(self, inputs: Tensors) -> Tensors:
        """Neither side has a batch dimension."""

    def execute(self, requests: list[Any]) -> list[Any]:
        return [self._respond(request) for request in requests]

    def _respond(self, request: Any) -> Any:
        try:
            with self.pulse.working():
                outputs = self.answer({tensor.name(): tensor.as_numpy()[0] for tensor in request.inputs()})
            return respond({name: array[None] for name, array in outputs.items()})
        except BadRequestError as error:
            prefix = contract.BAD_IMAGE if isinstance(error, BadImageError) else ""
            failure = triton.TritonError(f"{prefix}{error}", triton.TritonError.INVALID_ARG)
        except Exception as error:
            triton.Logger.log_error(traceback.format_exc())
            failure = triton.TritonError(f"{type(error).__name__}: {error}", triton.TritonError.INTERNAL)
        return triton.InferenceResponse(error=failure)
