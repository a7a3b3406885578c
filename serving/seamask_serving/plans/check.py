"""Holding a new plan's answers against ONNX Runtime's."""

from pathlib import Path

import numpy as np
from PIL import ImageOps

from seamask.images import Size
from seamask_serving import frames, parity
from seamask_serving.frames import Frame
from seamask_serving.machine import usable_cores
from seamask_serving.plans.builder import TUNED_BATCH
from seamask_serving.runtimes import ONNXRUNTIME, Network
from seamask_serving.seascape import draw_seascape


def blank_frames(size: Size) -> list[Frame]:
    """White and black, where an overflow is likeliest."""
    return [Frame(np.full((*size, 3), level, np.uint8), size, size) for level in (255, 0)]


def sample_frames(size: Size) -> list[Frame]:
    """One tuned batch and one frame more. They are drawn, because a repository holds no photo."""
    scene = draw_seascape(algae=True)
    views = [scene, scene.crop((100, 300, 1400, 1030)), scene.crop((900, 400, 1920, 1080))]
    pictures = [np.asarray(each) for view in views for each in (view, ImageOps.mirror(view))]
    return [*blank_frames(size), *(frames.letterbox(each, (len(each), each.shape[1]), size) for each in pictures)]


def check_plan(plan: Network, graph: Path, size: Size) -> None:
    samples = sample_frames(size)
    expected = parity.answers(ONNXRUNTIME.load(graph, usable_cores()), samples)
    measured = parity.agreement(expected, parity.answers(plan, samples, TUNED_BATCH))
    parity.require(measured, parity.FP16_LIMITS, "the TensorRT plan differs from ONNX Runtime")
