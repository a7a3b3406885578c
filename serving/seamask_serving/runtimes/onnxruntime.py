"""The float graph on ONNX Runtime, for a server that has no native backend for it."""

from pathlib import Path

import onnxruntime

from seamask_serving.graph import PIXELS, Slots
from seamask_serving.runtimes import Network


def load(path: Path, threads: int) -> Network:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # the other steps need the cores
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    return lambda pixels: Slots(*session.run(Slots._fields, {PIXELS: pixels}))
