"""The folder that Triton really loads: configs sized to this machine, and links to everything else.

The user's repository is never written to, and its path, which Triton 2.51 would hand to a shell, is never passed on.
"""

import math
import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from seamask import contract
from seamask_serving.graph import THREADS
from seamask_serving.repository import CONFIG_FILE, MODEL_VERSION, Model, write_config
from seamask_serving.runtimes import RUNTIMES

MAX_INSTANCES = 8  # each is a process with its own copy of the libraries


class Sizing(NamedTuple):
    """Instances of each step, and threads for each instance of the network."""

    preprocess: int
    backbone_heads: int
    postprocess: int
    threads: int

    @classmethod
    def for_cores(cls, cores: int) -> "Sizing":
        threads = math.ceil(cores / MAX_INSTANCES)
        return cls(min(math.ceil(cores / 2), MAX_INSTANCES), cores // threads, min(math.ceil(cores / 4), 4), threads)


def usable_cores() -> int:
    """The cores that this process may run on, or its container's CPU quota if that is less."""
    cores = len(os.sched_getaffinity(0))
    with suppress(OSError, ValueError):  # no such file, or a quota of "max"
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        cores = min(cores, math.ceil(int(quota) / int(period)))
    return cores


def step_source(step: str) -> str:
    """The whole of a `model.py`."""
    return f"from seamask_serving.steps.{step} import TritonPythonModel  # noqa: F401\n"


def stage_model(model: Model, sizing: Sizing, target: Path) -> None:
    ensemble = target / model.name
    write_config(ensemble / CONFIG_FILE, model.config())
    (ensemble / MODEL_VERSION).mkdir()
    for suffix, count in zip(contract.STEP_SUFFIXES, sizing, strict=False):
        config, folder = model.config(suffix), target / f"{model.name}{suffix}"
        for group in config.instance_group:
            group.count = count
        if suffix == contract.BACKBONE_HEADS:
            config.parameters[THREADS].string_value = str(sizing.threads)
        write_config(folder / CONFIG_FILE, config)
        for name in (MODEL_VERSION, "warmup"):
            if (source := model.folder(suffix) / name).exists():
                (folder / name).symlink_to(source.resolve())


def stage_backends(target: Path) -> None:
    """A `model.py` in a backend's folder makes it a Python-based backend."""
    for runtime in RUNTIMES:
        (target / runtime.backend).mkdir(parents=True)
        (target / runtime.backend / "model.py").write_text(step_source("backbone_heads"))
