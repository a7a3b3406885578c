"""A torch model between the server's own preprocess and postprocess, so that what is scored is what is served."""

from collections.abc import Sequence
from typing import Any

import torch
from numpy.typing import NDArray

from seamask.instances import Instances
from seamask_serving.frames import Frame
from seamask_serving.graph import Slots, lowest_thresholds
from seamask_serving.masks import read_slots
from seamask_training.hardware import best_device
from seamask_training.models.segmenter import Segmenter


def for_inference(model: Segmenter) -> Segmenter:
    """The model on a GPU if there is one, in the memory layout that its pixels arrive in."""
    return model.eval().to(best_device(), memory_format=torch.channels_last)  # type: ignore[call-overload,no-any-return]


def run(model: Segmenter, *inputs: NDArray[Any]) -> Slots[NDArray[Any]]:
    with torch.no_grad():
        slots = model(*(torch.tensor(each, device=next(model.parameters()).device) for each in inputs))
    return Slots(*(output.cpu().numpy() for output in slots))


def predict(model: Segmenter, frame: Frame, classes: Sequence[str]) -> Instances:
    return read_slots(run(model, frame.pixels[None], lowest_thresholds(1)), frame, classes)
