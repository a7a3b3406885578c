"""The libraries that can run a `_backbone_heads` step. Each has a module with `load(path, threads) -> Network`."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seamask_serving.errors import RepositoryError
from seamask_serving.graph import Slots

Network = Callable[[NDArray[np.uint8]], Slots[NDArray[Any]]]  # a batch of pixels to its slots


@dataclass(frozen=True)
class Runtime:
    name: str
    backend: str  # Triton's name for it
    module: str
    library: str
    extra: str  # the one that installs the library

    @property
    def installed(self) -> bool:
        return find_spec(self.library) is not None

    def load(self, path: Path, threads: int) -> Network:
        network: Network = import_module(self.module).load(path, threads)
        return network


# The container has a native backend called `openvino`, which would win over a Python-based one of that name.
OPENVINO = Runtime("openvino", "seamask_openvino", "seamask_serving.runtimes.openvino", "openvino", "serve")
ONNXRUNTIME = Runtime("onnxruntime", "onnxruntime", "seamask_serving.runtimes.onnxruntime", "onnxruntime", "serve")
PYTORCH = Runtime("pytorch", "seamask_pytorch", "seamask_training.runtime", "timm", "train")
RUNTIMES = (OPENVINO, ONNXRUNTIME, PYTORCH)  # fastest first


def named(name: str) -> Runtime:
    for runtime in RUNTIMES:
        if runtime.name == name:
            return runtime
    raise RepositoryError(f"there is no runtime {name!r}; choose from {', '.join(each.name for each in RUNTIMES)}")
