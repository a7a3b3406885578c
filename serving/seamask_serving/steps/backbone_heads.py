"""Runs the network on a dynamic batch. This is the body of every Python-based backend."""

from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

import numpy as np
from triton_python_backend_utils import get_input_tensor_by_name

from seamask_serving.graph import THREADS
from seamask_serving.pulse import Pulse
from seamask_serving.runtimes import OPENVINO, RUNTIMES
from seamask_serving.steps.base import read_config, respond


class TritonPythonModel:
    def initialize(self, args: dict[str, str]) -> None:
        config, parameters = read_config(args)
        runtime = next(runtime for runtime in RUNTIMES if runtime.backend == config["backend"])
        path = Path(args["model_repository"], args["model_version"], config["default_model_filename"])
        self.inputs = [tensor["name"] for tensor in config["input"]]
        self.network = runtime.load(path, int(parameters.get(THREADS, 1)))
        self.one_by_one = runtime == OPENVINO  # it would only take a joined batch apart again
        self.pulse = Pulse(args["model_name"])

    def execute(self, requests: list[Any]) -> list[Any]:
        groups = [[request] for request in requests] if self.one_by_one else [requests]
        return [response for group in groups for response in self._run(group)]

    def _run(self, requests: list[Any]) -> list[Any]:
        columns = [[get_input_tensor_by_name(each, name).as_numpy() for each in requests] for name in self.inputs]
        with self.pulse.working():
            slots = self.network(*(each[0] if len(each) == 1 else np.concatenate(each) for each in columns))._asdict()
        ends = accumulate((len(part) for part in columns[0]), initial=0)
        return [respond({name: output[start:end] for name, output in slots.items()}) for start, end in pairwise(ends)]
