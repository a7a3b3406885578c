"""The folder that Triton really loads: configs sized to this machine, and copies of the files that they name.

The user's repository is never written to, and its path, which Triton 2.51 would hand to a shell, is never passed on.
A restart loads what the first start did, even if the repository has since been replaced.
"""

import math
import shutil
from pathlib import Path
from typing import NamedTuple

from seamask import contract
from seamask.files import visible_files
from seamask_serving.graph import THREADS
from seamask_serving.machine import usable_cores
from seamask_serving.plans.provide import provide_plan
from seamask_serving.repository import (
    CONFIG_FILE,
    FLOAT_GRAPH,
    MODEL_VERSION,
    NETWORK_FILES,
    Model,
    check_whole,
    write_config,
)
from seamask_serving.runtimes import RUNTIMES, TENSORRT

MAX_INSTANCES = 8  # each is a process with its own copy of the libraries
CPU_BATCH = 2  # a larger batch is no quicker there, and holds frames back from an idle instance


class Sizing(NamedTuple):
    """Instances of each step, and threads for each instance of the network."""

    preprocess: int
    backbone_heads: int
    postprocess: int
    threads: int

    @classmethod
    def for_cores(cls, cores: int, on_gpu: bool = False) -> "Sizing":
        if on_gpu:  # one instance of the network gets the largest batches, and the cores go to decoding
            return cls(min(math.ceil(cores * 2 / 3), MAX_INSTANCES), 1, min(math.ceil(cores / 3), 4), 1)
        threads = math.ceil(cores / MAX_INSTANCES)
        return cls(
            min(cores, math.ceil(cores / 2) + 1, MAX_INSTANCES), cores // threads, min(math.ceil(cores / 4), 4), threads
        )


def step_source(step: str) -> str:
    """The whole of a `model.py`."""
    return f"from seamask_serving.steps.{step} import TritonPythonModel  # noqa: F401\n"


def stage_model(model: Model, target: Path, batching: bool = True) -> None:
    sizing = Sizing.for_cores(usable_cores(), model.runtime.on_gpu)
    ensemble = target / model.name
    write_config(ensemble / CONFIG_FILE, model.config())
    (ensemble / MODEL_VERSION).mkdir()
    for suffix, count in zip(contract.STEP_SUFFIXES, sizing, strict=False):
        config, folder = model.config(suffix), target / f"{model.name}{suffix}"
        for group in config.instance_group:
            group.count = count
        if not model.runtime.on_gpu:
            config.max_batch_size = CPU_BATCH
        if not batching or suffix == contract.PREPROCESS:  # an earlier export let preprocess batch
            config.max_batch_size = 1
            del config.optimization.cuda.graph_spec[1:]
        if suffix == contract.BACKBONE_HEADS and model.runtime == TENSORRT:
            graph = model.folder(suffix) / MODEL_VERSION / FLOAT_GRAPH
            check_whole(graph)
            provide_plan(graph, model.info["weights_sha256"], folder / MODEL_VERSION)
        elif suffix == contract.BACKBONE_HEADS:
            check_whole(model.folder(suffix) / MODEL_VERSION / config.default_model_filename)
            config.parameters[THREADS].string_value = str(sizing.threads)
        write_config(folder / CONFIG_FILE, config)
        for name in (MODEL_VERSION, "warmup"):
            if not (folder / name).exists():
                _copy(model.folder(suffix) / name, folder / name, NETWORK_FILES - {config.default_model_filename})


def _copy(source: Path, target: Path, unused: set[str]) -> None:
    for file in visible_files(source):
        if file.name not in unused:
            copy = target / file.relative_to(source)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)


def add_python_backends(target: Path) -> None:
    """One for each runtime that `target` has no backend for. A `model.py` in its folder is all that it takes."""
    for runtime in RUNTIMES:
        if runtime.module and not (target / runtime.backend).exists():
            (target / runtime.backend).mkdir()
            (target / runtime.backend / "model.py").write_text(step_source("backbone_heads"))
