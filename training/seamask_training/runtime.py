"""The `pytorch` runtime of a server: FP16 with CUDA graphs on a GPU, and otherwise the eager float32 baseline."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from seamask.images import Size
from seamask_serving.graph import MAX_BATCH, Slots
from seamask_serving.runtimes import Network
from seamask_training import predictor, weights
from seamask_training.models.segmenter import Segmenter

WARM_UP_RUNS = 3


def load(path: Path, threads: int) -> Network:
    torch.set_num_threads(threads)
    model, card = weights.load(path)
    model = predictor.for_inference(model)
    return CudaGraphs(model, card.input_size) if torch.cuda.is_available() else partial(predictor.run, model)


def in_fp16(model: Segmenter, pixels: Tensor) -> Slots[Tensor]:
    """Autocast's cache of weights is off, because a CUDA graph would go on reading it after it is freed."""
    with torch.no_grad(), torch.autocast(pixels.device.type, torch.float16, cache_enabled=False):
        slots: Slots[Tensor] = model(pixels)
    return slots


class CudaGraphs:
    """One captured graph for each batch size. They share an input buffer and a pool of memory."""

    def __init__(self, model: Segmenter, size: Size) -> None:
        self.model = model  # the graphs point into its weights
        self.host = torch.zeros(MAX_BATCH, *size, 3, dtype=torch.uint8, pin_memory=True)
        self.pixels = self.host.cuda()
        self.graphs: dict[int, tuple[torch.cuda.CUDAGraph, Slots[Tensor]]] = {}
        torch.backends.cudnn.benchmark = True
        pool, stream = torch.cuda.graph_pool_handle(), torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        for batch in range(MAX_BATCH, 0, -1):  # largest first, so that the others fit in its memory
            with torch.cuda.stream(stream):
                for _ in range(WARM_UP_RUNS):
                    in_fp16(model, self.pixels[:batch])
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph, pool, stream):
                self.graphs[batch] = graph, in_fp16(model, self.pixels[:batch])
        torch.cuda.synchronize()

    def __call__(self, pixels: NDArray[np.uint8]) -> Slots[NDArray[Any]]:
        batch = len(pixels)
        graph, slots = self.graphs[batch]
        self.host.numpy()[:batch] = pixels
        self.pixels[:batch].copy_(self.host[:batch], non_blocking=True)
        graph.replay()
        return Slots(*(output.cpu().numpy() for output in slots))
