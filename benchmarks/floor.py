"""What a frame costs with no server: the steps' own work, and decoding with the convolutions alone."""

import time
from pathlib import Path

import cv2
import numpy as np

from seamask import contract
from seamask_serving import frames
from seamask_serving.graph import Slots
from seamask_serving.masks import to_instances
from seamask_serving.repository import INT8_GRAPH, MODEL_VERSION, Model
from seamask_serving.runtimes.openvino import load, openvino  # with its telemetry off

INPUT_SIZE = (544, 960)


class Pipeline:
    """The three steps, called one after another."""

    def __init__(self, model: Model) -> None:
        self.info, self.graph = model.info, model.folder(contract.BACKBONE_HEADS) / MODEL_VERSION / INT8_GRAPH
        self.network = load(self.graph, 1)
        cv2.setNumThreads(1)

    def cpu_ms(self, jpegs: list[bytes]) -> float:
        started, threshold = time.thread_time(), np.float32([[self.info["score_threshold"]]])
        for data in jpegs:
            frame = frames.prepare(data, INPUT_SIZE)
            slots = Slots(*(each[0] for each in self.network(frame.pixels[None], threshold)))
            to_instances(slots, frame.fitted_size, frame.image_size, threshold[0, 0], self.info["classes"])
        return (time.thread_time() - started) * 1000 / len(jpegs)


def floor_ms(graph: Path, half_scale: bool, jpegs: list[bytes]) -> tuple[float, float]:
    """Decoding, and by OpenVINO's own counters the convolutions."""
    started = time.thread_time()
    for data in jpegs:
        frames.decode(data, INPUT_SIZE if half_scale else (1080, 1920))
    decoding_ms = (time.thread_time() - started) * 1000 / len(jpegs)

    model = openvino.Core().read_model(graph)
    model.reshape({each: [1, *(side.get_length() for side in each.partial_shape[1:])] for each in model.inputs})
    settings = {"INFERENCE_NUM_THREADS": 1, "ENABLE_CPU_PINNING": False, "PERF_COUNT": True}
    request = openvino.Core().compile_model(model, "CPU", settings).create_infer_request()
    while time.thread_time() < started + 4:
        request.infer([np.ones(list(each.shape), each.element_type.to_dtype()) for each in model.inputs])
    nodes = [node for node in request.profiling_info if "Convolution" in node.node_type]
    return decoding_ms, sum(node.real_time.total_seconds() for node in nodes) * 1000
