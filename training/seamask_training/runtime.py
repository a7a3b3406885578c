"""The `pytorch` runtime of a server: the eager model in float32, as a baseline."""

from functools import partial
from pathlib import Path

import torch

from seamask_serving.runtimes import Network
from seamask_training import predictor, weights


def load(path: Path, threads: int) -> Network:
    torch.set_num_threads(threads)
    model, _ = weights.load(path)
    return partial(predictor.run, predictor.for_inference(model))
