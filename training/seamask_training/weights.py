"""Weights as a safetensors file that says what it is."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path

import safetensors.torch
from pydantic import BaseModel
from safetensors import SafetensorError, safe_open
from torch import Tensor

from seamask.files import replacing
from seamask.images import Size
from seamask_training.errors import RunError
from seamask_training.models.families import Architecture, build_model
from seamask_training.models.segmenter import Segmenter

FORMAT_VERSION = 1


class ModelCard(BaseModel, frozen=True):
    """Holds the architecture itself, so that a later change to a preset cannot change stored weights."""

    format_version: int = FORMAT_VERSION
    preset: str
    architecture: Architecture
    classes: tuple[str, ...]
    input_size: Size
    score_threshold: float
    trained_on: str


def save(path: Path, model: Segmenter, card: ModelCard) -> None:
    """Kernels are stored in FP16. Biases and norm statistics, which are few and can overflow it, stay as they are."""
    tensors = {
        name: (tensor.half() if tensor.ndim > 1 else tensor).cpu().contiguous()
        for name, tensor in model.state_dict().items()
    }
    stored = card.model_dump(mode="json") | {"tensors_sha256": _digest(tensors)}
    with replacing(path) as partial:
        partial.write_bytes(safetensors.torch.save(tensors, metadata={"seamask": json.dumps(stored)}))


def load(path: Path, slots: int | None = None) -> tuple[Segmenter, ModelCard]:
    """The model in a weights file, in evaluation mode, with its own number of slots or with `slots`."""
    if not path.is_file():
        raise RunError(f"there are no weights at {path}; `seamask train` writes them at its first validation")
    try:
        with safe_open(path, "pt") as file:
            stored = json.loads((file.metadata() or {})["seamask"])
        check_format(path, stored["format_version"])
        if slots:
            stored["architecture"]["slots"] = slots
        card = ModelCard.model_validate(stored)
        tensors = safetensors.torch.load(path.read_bytes())
        if stored.get("tensors_sha256") not in (None, _digest(tensors)):  # the first release stored none
            raise ValueError("its numbers differ from those that were saved")
        if not all(tensor.isfinite().all() for tensor in tensors.values()):
            raise ValueError("some of its numbers are not finite")
        model = build_model(card.architecture, len(card.classes))
        model.load_state_dict(tensors)
    except (OSError, SafetensorError, KeyError, TypeError, ValueError, RuntimeError) as error:
        raise RunError(f"{path} is damaged, or is not a seamask weights file: {error}") from error
    return model.eval(), card


def check_format(path: Path, version: int) -> None:
    if version > FORMAT_VERSION:
        raise RunError(f"{path} has format {version}, and this seamask reads up to {FORMAT_VERSION}: upgrade seamask")


def _digest(tensors: Mapping[str, Tensor]) -> str:
    return hashlib.sha256(b"".join(tensors[name].numpy().tobytes() for name in sorted(tensors))).hexdigest()
