"""Writing a model's four folders, and moving them into a repository."""

import io
import shutil
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from PIL import Image

from seamask import contract, wire
from seamask_export.configs import GEOMETRY, Configs
from seamask_serving.errors import RepositoryError
from seamask_serving.repository import (
    CONFIG_FILE,
    MODEL_VERSION,
    PLAN_SIDE_FILE,
    STARTERS,
    config_file,
    select,
    write_checksums,
    write_config,
)
from seamask_serving.runtimes import ONNXRUNTIME, TENSORRT, Runtime
from seamask_serving.staging import step_source
from seamask_training.data.aside import writing_aside


def folder_names(name: str) -> list[str]:
    """The network's is last, because a server finds models by it."""
    return [name + suffix for suffix in ("", contract.PREPROCESS, contract.POSTPROCESS, contract.BACKBONE_HEADS)]


def check_free(repository: Path, name: str) -> None:
    if repository.exists():
        with writing_aside(repository):  # which first undoes a killed export
            _refuse_taken(repository, name)


def _is_taken(repository: Path, name: str) -> bool:
    return any((repository / folder).exists() for folder in folder_names(name))


def _refuse_taken(repository: Path, name: str) -> None:
    if _is_taken(repository, name):
        raise RepositoryError(f"{repository} already has {name!r}; choose another --name, or pass --replace")


def lay_out(target: Path, configs: Configs, files: Mapping[Runtime, Path]) -> None:
    """Write the model into `target`. `files` gives what each runtime loads. A server can build a missing plan."""
    ensemble, preprocess, postprocess, network = (target / folder for folder in folder_names(configs.name))
    write_config(ensemble / CONFIG_FILE, configs.ensemble())
    write_config(preprocess / CONFIG_FILE, configs.preprocess())
    write_config(postprocess / CONFIG_FILE, configs.postprocess())
    for runtime, file in files.items():
        write_config(network / config_file(runtime), configs.backbone_heads(runtime, file.name))
        if configs.ensemble(file.name) != configs.ensemble():
            write_config(ensemble / config_file(runtime), configs.ensemble(file.name))

    blank = io.BytesIO()
    Image.new("RGB", (64, 36), "grey").save(blank, "JPEG")
    contents = {
        ensemble / MODEL_VERSION / ".keep": b"",  # Triton wants the folder, and git keeps no empty one
        preprocess / MODEL_VERSION / "model.py": step_source("preprocess").encode(),
        preprocess / "warmup" / contract.IMAGE.name: wire.serialize_image(blank.getvalue()),
        postprocess / MODEL_VERSION / "model.py": step_source("postprocess").encode(),
        postprocess / "warmup" / GEOMETRY.name: np.array(configs.info["input_size"] * 2, "<i4").tobytes(),
    }
    stored = [file for runtime, file in files.items() if runtime != TENSORRT]
    if TENSORRT in files and files[TENSORRT].exists():
        stored += [files[TENSORRT], files[TENSORRT].with_name(PLAN_SIDE_FILE)]
    contents |= {network / MODEL_VERSION / file.name: file.read_bytes() for file in stored}
    for path, content in contents.items():
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content)
    write_checksums(network / MODEL_VERSION)


def publish(
    repository: Path, configs: Configs, files: Mapping[Runtime, Path], replace: bool, with_starters: bool = False
) -> None:
    """Write aside, then rename. If that fails, the repository is put back as it was."""
    with writing_aside(repository) as aside:
        if not replace:
            _refuse_taken(repository, configs.name)
        lay_out(aside.new, configs, files)
        starters = [model.name for model in select(STARTERS, runtime=ONNXRUNTIME)] if with_starters else []
        lacking = [name for name in starters if name != configs.name and not _is_taken(repository, name)]
        copied = [folder for name in lacking for folder in folder_names(name)]
        for folder in copied:
            shutil.copytree(STARTERS / folder, aside.new / folder, ignore=shutil.ignore_patterns("__pycache__"))
        aside.move_in(copied + folder_names(configs.name))
