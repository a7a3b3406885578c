"""The libraries that can run a `_backbone_heads` step.

Triton's own backend runs a runtime where it has one. Otherwise a module does, with `load(path, threads) -> Network`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from seamask.errors import SeamaskError
from seamask.extras import MissingExtraError
from seamask_serving.errors import LaunchError, RepositoryError
from seamask_serving.graph import Slots
from seamask_serving.installations import has_native_backend
from seamask_serving.machine import find_gpu, torch_has_gpu

# From a batch of pixels to its slots. A graph that takes thresholds may be given those as well.
Network = Callable[..., Slots[NDArray[Any]]]


@dataclass(frozen=True)
class Runtime:
    name: str
    backend: str  # Triton's name for it
    module: str | None
    library: str
    extra: str  # the one that installs the library

    @property
    def on_gpu(self) -> bool:
        return torch_has_gpu() if self == PYTORCH else has_native_backend(self.backend) and find_gpu() is not None

    def obstacle(self) -> SeamaskError | None:
        """Why this machine cannot serve it, if it cannot."""
        if self == TENSORRT and not find_gpu():
            return LaunchError("the tensorrt runtime needs an NVIDIA GPU and its driver, and none is visible")
        if self == TENSORRT and not self.on_gpu:
            return LaunchError(
                "the embedded Triton has no tensorrt backend; use deploy/Dockerfile, or --runtime pytorch"
            )
        return None if find_spec(self.library) else MissingExtraError(f"the {self.name} runtime", self.extra)

    def load(self, path: Path, threads: int) -> Network:
        assert self.module
        network: Network = import_module(self.module).load(path, threads)
        return network


TENSORRT = Runtime("tensorrt", "tensorrt", None, "tensorrt_bindings", "tensorrt")
# The container has a native backend called `openvino`, which would win over a Python-based one of that name.
OPENVINO = Runtime("openvino", "seamask_openvino", "seamask_serving.runtimes.openvino", "openvino", "serve")
ONNXRUNTIME = Runtime("onnxruntime", "onnxruntime", "seamask_serving.runtimes.onnxruntime", "onnxruntime", "serve")
PYTORCH = Runtime("pytorch", "seamask_pytorch", "seamask_training.runtime", "timm", "train")
RUNTIMES = (TENSORRT, OPENVINO, ONNXRUNTIME, PYTORCH)


def fastest_first() -> list[Runtime]:
    """Those that this machine can serve: any that runs on its GPU, then the others."""
    return sorted((runtime for runtime in RUNTIMES if not runtime.obstacle()), key=lambda runtime: not runtime.on_gpu)


def named(name: str) -> Runtime:
    for runtime in RUNTIMES:
        if runtime.name == name:
            return runtime
    raise RepositoryError(f"there is no runtime {name!r}; choose from {', '.join(each.name for each in RUNTIMES)}")
