"""From a run to a model in a repository, with every graph checked against torch first."""

import hashlib
import math
import shlex
import tempfile
from collections.abc import Collection
from functools import partial
from pathlib import Path
from typing import TypeVar

import onnx

from seamask.contract import ModelInfo, check_threshold
from seamask.images import Size
from seamask.terminal import out
from seamask_export import graph, int8
from seamask_export.configs import Configs
from seamask_export.repository import check_free, publish
from seamask_serving import parity
from seamask_serving import repository as layout
from seamask_serving.frames import Frame
from seamask_serving.machine import usable_cores
from seamask_serving.plans import fp16
from seamask_serving.plans.check import blank_frames
from seamask_serving.plans.provide import check_buildable, provide_plan
from seamask_serving.runtimes import ONNXRUNTIME, OPENVINO, PYTORCH, TENSORRT, Network, Runtime
from seamask_training import predictor, runs, weights
from seamask_training.data.dataset import read_unlabelled
from seamask_training.errors import RunError

CALIBRATION_PHOTOS = 128
PARITY_PHOTOS = 24

Item = TypeVar("Item")


def export(
    run: Path,
    name: str,
    repository: Path,
    runtimes: Collection[Runtime],
    *,
    photos: Path | None = None,
    slots: int | None = None,
    threshold: float | None = None,
    quantize: bool = True,
    plan: bool = False,
    replace: bool = False,
    with_starters: bool = False,
) -> None:
    """The float graph, which ONNX Runtime runs, is written whatever `runtimes` says.

    With `plan`, TensorRT's is built now. Without it, a server builds its own.
    """
    if plan:
        check_buildable()
    layout.check_name(name)
    if not replace:
        check_free(repository, name)
    source = runs.weights_path(run)
    model, card = weights.load(source, slots)
    if threshold is not None:
        check_threshold(threshold)
        card = card.model_copy(update={"score_threshold": threshold})
    frames = _sample_frames(photos or source.parent / runs.SAMPLES_FOLDER, card.input_size)
    checked = [*_spread(frames, PARITY_PHOTOS), *blank_frames(card.input_size)]
    expected = parity.answers(partial(predictor.run, model), checked)

    with tempfile.TemporaryDirectory() as scratch:
        files = {ONNXRUNTIME: Path(scratch, layout.FLOAT_GRAPH), PYTORCH: Path(scratch, layout.WEIGHTS_FILE)}
        weights.save(files[PYTORCH], model, card)
        digest = hashlib.sha256(files[PYTORCH].read_bytes()).hexdigest()
        out.print(f"Exporting {card.preset} to ONNX")
        proto = graph.to_onnx(model, card.input_size)
        onnx.save(proto, files[ONNXRUNTIME])

        def check(what: str, network: Network, limits: parity.Agreement, advice: str = "") -> None:
            measured = parity.agreement(expected, parity.answers(network, checked))
            parity.require(measured, limits, f"{what} differs from torch", advice)
            out.print(
                f"Checked {what} against torch on {len(checked)} frames: "
                f"mask IoU {measured.mask_iou:.3f}, score error {measured.score_error:.4f}"
            )

        check("the float graph", ONNXRUNTIME.load(files[ONNXRUNTIME], usable_cores()), parity.FLOAT_LIMITS)
        if OPENVINO in runtimes and quantize:
            files[OPENVINO] = Path(scratch, layout.INT8_GRAPH)
            sparse = graph.to_onnx(model, card.input_size, with_threshold=True)
            skip_empty = card.architecture.family == "solov2"  # FCOS has a candidate to rescore in nearly every frame
            onnx.save(int8.quantize(sparse, frames, skip_empty), files[OPENVINO])
            network = OPENVINO.load(files[OPENVINO], usable_cores())
            check("the INT8 graph", network, parity.INT8_LIMITS, " Train for longer, or export with --no-int8.")
        elif OPENVINO in runtimes:
            files[OPENVINO] = files[ONNXRUNTIME]
            check("the float graph on OpenVINO", OPENVINO.load(files[OPENVINO], usable_cores()), parity.FLOAT_LIMITS)
        if TENSORRT in runtimes:
            files[TENSORRT] = Path(scratch, layout.PLAN_FILE)
            check("the FP16 graph", fp16.Emulation(fp16.to_fp16(proto)), parity.FP16_LIMITS, fp16.ADVICE)
            if plan:
                provide_plan(files[ONNXRUNTIME], digest, Path(scratch))
        if PYTORCH not in runtimes:
            del files[PYTORCH]
        publish(repository, Configs(name, _info(card, digest), proto), files, replace, with_starters)
    out.print(f"Wrote {name} to {repository}. To serve it: seamask serve --repository {shlex.quote(str(repository))}")


def _sample_frames(folder: Path, input_size: Size) -> list[Frame]:
    if not folder.is_dir():
        raise RunError(f"export needs real photos, and {folder} is not a folder; give one with --photos")
    return [photo.frame(input_size) for photo in _spread(read_unlabelled(folder), CALIBRATION_PHOTOS)]


def _spread(items: list[Item], most: int) -> list[Item]:
    return items[:: math.ceil(len(items) / most)]


def _info(card: weights.ModelCard, digest: str) -> ModelInfo:
    return ModelInfo(
        classes=list(card.classes),
        score_threshold=card.score_threshold,
        weights_sha256=digest,
        trained_on=card.trained_on,
        preset=card.preset,
        input_size=list(card.input_size),
        slots=card.architecture.slots,
        format_version=layout.FORMAT_VERSION,
    )
