"""What a frame costs with no server: the steps' own work, and decoding with the convolutions alone."""

import time
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from seamask import contract
from seamask_serving import frames
from seamask_serving.graph import Slots
from seamask_serving.masks import to_instances
from seamask_serving.repository import INT8_GRAPH, MODEL_VERSION, Model
from seamask_serving.runtimes.openvino import compile_for_one_frame, load, openvino  # with its telemetry off

INPUT_SIZE = (544, 960)


load_once = cache(load)


def int8_graph(model: Model) -> Path:
    return model.folder(contract.BACKBONE_HEADS) / MODEL_VERSION / INT8_GRAPH


def steps_ms(model: Model, jpegs: list[bytes]) -> float:
    """The three steps, called one after another."""
    cv2.setNumThreads(1)
    network, threshold = load_once(int8_graph(model), 1), np.float32([[model.info["score_threshold"]]])
    started = time.thread_time()
    for data in jpegs:
        frame = frames.prepare(data, INPUT_SIZE)
        slots = Slots(*(each[0] for each in network(frame.pixels[None], threshold)))
        to_instances(slots, frame.fitted_size, frame.image_size, threshold[0, 0], model.info["classes"])
    return (time.thread_time() - started) * 1000 / len(jpegs)


def floor_ms(graph: Path, half_scale: bool, jpegs: list[bytes]) -> tuple[float, float]:
    """Decoding, and by OpenVINO's own counters the convolutions of a frame with no object."""
    started = time.thread_time()
    for data in jpegs:
        frames.decode(data, INPUT_SIZE if half_scale else (1080, 1920))
    decoding_ms = (time.thread_time() - started) * 1000 / len(jpegs)

    quickest = openvino.Core().get_property("CPU", "INFERENCE_PRECISION_HINT")
    model = compile_for_one_frame(graph, 1, PERF_COUNT=True, INFERENCE_PRECISION_HINT=quickest)
    request = model.create_infer_request()
    while time.thread_time() < started + 4:
        request.infer([np.ones(list(each.shape), each.element_type.to_dtype()) for each in model.inputs])
    nodes = [node for node in request.profiling_info if "Convolution" in node.node_type]
    return decoding_ms, sum(node.real_time.total_seconds() for node in nodes) * 1000
