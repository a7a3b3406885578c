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

from seamask.contract import ModelInfo
from seamask.terminal import out
from seamask_export import graph, int8, parity
from seamask_export.configs import Configs
from seamask_export.repository import check_free, publish
from seamask_serving import repository as layout
from seamask_serving.frames import Frame, Size
from seamask_serving.runtimes import ONNXRUNTIME, OPENVINO, PYTORCH, Runtime
from seamask_serving.staging import usable_cores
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
    quantize: bool = True,
    replace: bool = False,
) -> None:
    """The float graph, which ONNX Runtime runs, is written whatever `runtimes` says."""
    layout.check_name(name)
    if not replace:
        check_free(repository, name)
    source = runs.weights_path(run)
    model, card = weights.load(source, slots)
    frames = _sample_frames(photos or source.parent / runs.SAMPLES_FOLDER, card.input_size)
    checked = _spread(frames, PARITY_PHOTOS)
    expected = parity.answers(partial(predictor.run, model), checked, card.classes)

    with tempfile.TemporaryDirectory() as scratch:
        files = {ONNXRUNTIME: Path(scratch, layout.FLOAT_GRAPH), PYTORCH: Path(scratch, layout.WEIGHTS_FILE)}
        weights.save(files[PYTORCH], model, card)
        digest = hashlib.sha256(files[PYTORCH].read_bytes()).hexdigest()
        out.print(f"Exporting {card.preset} to ONNX")
        proto = graph.to_onnx(model, card.input_size)
        onnx.save(proto, files[ONNXRUNTIME])

        def check(runtime: Runtime) -> None:
            is_int8 = files[runtime].name == layout.INT8_GRAPH
            network = runtime.load(files[runtime], usable_cores())
            measured = parity.agreement(expected, parity.answers(network, checked, card.classes))
            if is_int8:
                parity.require(measured, parity.INT8_LIMITS, "INT8", " Train for longer, or export with --no-int8.")
            else:
                parity.require(measured, parity.FLOAT_LIMITS, "float")
            out.print(
                f"{files[runtime].name} on {runtime.name} agrees with torch on {len(checked)} photos: "
                f"mask IoU {measured.mask_iou:.3f}, score error {measured.score_error:.4f}"
            )

        check(ONNXRUNTIME)
        if OPENVINO in runtimes:
            files[OPENVINO] = Path(scratch, layout.INT8_GRAPH) if quantize else files[ONNXRUNTIME]
            if quantize:
                onnx.save(int8.quantize(proto, frames), files[OPENVINO])
            check(OPENVINO)
        if PYTORCH not in runtimes:
            del files[PYTORCH]
        publish(repository, Configs(name, _info(card, digest), proto), files, replace)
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
