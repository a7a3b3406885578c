"""Getting a plan. It is built in another process, so that the GPU and host memory of the build are given back."""

import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

from seamask.extras import MissingExtraError
from seamask.files import cache_folder
from seamask_serving.errors import PlanError
from seamask_serving.machine import find_gpu
from seamask_serving.runtimes import TENSORRT


def check_buildable() -> None:
    if not find_gpu():
        raise PlanError(
            "a TensorRT plan is built on the GPU that will run it, and none is visible. "
            "Export without --runtime, and a server with a GPU builds its own plan when it starts"
        )
    if not find_spec(TENSORRT.library):
        raise MissingExtraError("TensorRT", TENSORRT.extra)


def provide_plan(graph: Path, weights_sha256: str, target: Path) -> None:
    """Put into `target` the plan beside `graph` if it is current, or else the cached one, or else a new one."""
    cache = os.environ.get("SEAMASK_PLAN_CACHE") or cache_folder() / "plans"
    arguments = map(str, (graph, weights_sha256, cache, target))
    if status := subprocess.run([sys.executable, "-m", "seamask_serving.plans", *arguments], check=False).returncode:
        raise PlanError(f"there is no TensorRT plan of {graph}: its build ended with status {status}")
