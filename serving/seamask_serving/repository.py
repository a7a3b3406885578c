"""A model repository's files, and reading them."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from google.protobuf import text_format
from tritonclient.grpc.model_config_pb2 import ModelConfig

from seamask import contract
from seamask_serving.errors import RepositoryError
from seamask_serving.machine import find_gpu
from seamask_serving.runtimes import ONNXRUNTIME, PYTORCH, RUNTIMES, Runtime, fastest_first

STARTERS = Path(__file__).parent / "starters"
FORMAT_VERSION = 1
CONFIG_FILE = "config.pbtxt"
MODEL_VERSION = "1"
FLOAT_GRAPH, INT8_GRAPH, WEIGHTS_FILE = "model.onnx", "model.int8.onnx", "weights.safetensors"
PLAN_FILE, PLAN_SIDE_FILE = "model.plan", "model.plan.json"
NETWORK_FILES = {FLOAT_GRAPH, INT8_GRAPH, WEIGHTS_FILE, PLAN_FILE}  # a runtime loads one of them
CHECKSUMS_FILE = "SHA256SUMS"  # beside them, as `sha256sum` writes it


def check_name(name: str) -> None:
    """Triton 2.51 hands a model's name to a shell, unquoted."""
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}", name):
        raise RepositoryError(
            f"{name!r} cannot name a model: use up to 64 of A-Z, a-z, 0-9, _ and -, with none of _ and - first"
        )
    if name.endswith(contract.STEP_SUFFIXES):
        raise RepositoryError(f"{name!r} cannot name a model: it ends like the name of a step")


def config_file(runtime: Runtime) -> Path:
    """Where Triton's `--model-config-name` looks in a model's folder."""
    return Path(CONFIG_FILE) if runtime == ONNXRUNTIME else Path("configs", f"{runtime.name}.pbtxt")


def read_config(path: Path) -> ModelConfig:
    try:
        return text_format.Parse(path.read_text("utf-8-sig"), ModelConfig())
    except (OSError, UnicodeError, text_format.ParseError) as error:
        raise RepositoryError(f"cannot read {path}: {error}") from error


def write_config(path: Path, config: ModelConfig) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text_format.MessageToString(config, use_short_repeated_primitives=True), "utf-8")


def write_checksums(folder: Path) -> None:
    """Of the network's files in `folder`. A plan has its own."""
    files = (folder / name for name in sorted(NETWORK_FILES - {PLAN_FILE}))
    (folder / CHECKSUMS_FILE).write_text("".join(f"{_sha256(file)}  {file.name}\n" for file in files if file.exists()))


def check_whole(file: Path) -> None:
    """A runtime would load a graph with damaged numbers, and answer wrongly. The first release wrote no checksums."""
    if not file.is_file():
        raise RepositoryError(f"{file} is missing; copy the repository again, or export it again")
    sums = file.with_name(CHECKSUMS_FILE)
    words = sums.read_text(errors="replace").split() if sums.exists() else []
    expected = dict(zip(words[1::2], words[::2], strict=False)).get(file.name)
    if expected and expected != _sha256(file):
        raise RepositoryError(f"{file} is damaged: it does not match {CHECKSUMS_FILE}; copy or export it again")


def _sha256(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()


@dataclass(frozen=True)
class Model:
    """An ensemble and its steps, with the runtime chosen for it."""

    name: str
    repository: Path
    info: contract.ModelInfo
    runtime: Runtime

    def folder(self, suffix: str = "") -> Path:
        return self.repository / f"{self.name}{suffix}"

    def config(self, suffix: str = "") -> ModelConfig:
        """The runtime's own if there is one, as with Triton's `--model-config-name`."""
        own = self.folder(suffix) / config_file(self.runtime)
        return read_config(own if own.exists() else self.folder(suffix) / CONFIG_FILE)

    def describe(self) -> str:
        file, info = self.config(contract.BACKBONE_HEADS).default_model_filename, self.info
        half = file == PLAN_FILE or (self.runtime == PYTORCH and self.runtime.on_gpu)
        precision = "INT8" if file == INT8_GRAPH else "FP16" if half else "float"
        return (
            f"{self.name} on {self.runtime.name} ({precision}{f', {find_gpu()}' if self.runtime.on_gpu else ''}): "
            f"classes {', '.join(info['classes'])}; threshold {info['score_threshold']:g}; "
            f"weights {info['weights_sha256'][:12]}\n  Trained on {info['trained_on']}"
        )


def select(repository: Path, names: Sequence[str] = (), runtime: Runtime | None = None) -> list[Model]:
    """The named models, or all. Each gets `runtime`, or else the fastest that it and this machine have."""
    if not repository.is_dir():
        raise RepositoryError(f"{repository} is not a folder")
    steps = repository.glob(f"[!.]*{contract.BACKBONE_HEADS}")
    present = sorted(step.name.removesuffix(contract.BACKBONE_HEADS) for step in steps)
    if not present:
        raise RepositoryError(f"{repository} holds no model; `seamask export` writes one")
    for name in names:
        if name not in present:
            raise RepositoryError(f"{repository} has no model {name!r}; its models are: {', '.join(present)}")
    return [_open(repository, name, runtime) for name in dict.fromkeys(names or present)]


def _open(repository: Path, name: str, wanted: Runtime | None) -> Model:
    check_name(name)
    path = repository / name / CONFIG_FILE
    parameters = {key: value.string_value for key, value in read_config(path).parameters.items()}
    try:
        if (version := int(parameters["format_version"])) > FORMAT_VERSION:
            raise RepositoryError(
                f"{path} has format {version}, and this seamask reads up to {FORMAT_VERSION}: upgrade seamask"
            )
        info = contract.from_parameters(parameters)
    except (KeyError, ValueError) as error:
        raise RepositoryError(f"{path} has a missing or damaged parameter: {error}") from error

    network = repository / f"{name}{contract.BACKBONE_HEADS}"
    exported = [runtime for runtime in RUNTIMES if (network / config_file(runtime)).is_file()]
    runtime = wanted or next((runtime for runtime in fastest_first() if runtime in exported), ONNXRUNTIME)
    if runtime not in exported:
        raise RepositoryError(f"{name} was not exported for {runtime.name}; export it with --runtime {runtime.name}")
    if obstacle := runtime.obstacle():
        raise obstacle
    return Model(name, repository, info, runtime)
