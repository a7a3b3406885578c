"""A peer with no server around it: JPEG in, full-size RLE out. It answers JSON commands, one a line."""

import json
import os
import sys
import time
from functools import partial
from itertools import cycle
from pathlib import Path

import cv2
import numpy as np
import offline  # noqa: F401
import onnxruntime
import openvino
import torch
from pycocotools import mask as coco_mask
from ultralytics import YOLO

SERVED_SIZE = (544, 960)
FILES = {
    ("torch", "float"): "last.pt",
    ("torch", "bf16"): "last.pt",
    ("onnxruntime", "float"): "last.onnx",
    ("onnxruntime", "INT8"): "last_int8.onnx",
    ("openvino", "float"): "last_openvino_model",
    ("openvino", "bf16"): "last_openvino_model",
    ("openvino", "INT8"): "last_int8_openvino_model",
}
THREADS = len(os.sched_getaffinity(0))
COMPILE, SESSION = openvino.Core.compile_model, onnxruntime.InferenceSession


class Peer:
    def load(self, weights: str, runtime: str, precision: str) -> None:
        """Ultralytics has no option for a runtime's threads or precision, so they are slipped in."""
        settings = {"INFERENCE_NUM_THREADS": THREADS, "ENABLE_CPU_PINNING": False}
        if precision != "INT8":
            settings["INFERENCE_PRECISION_HINT"] = "bf16" if precision == "bf16" else "f32"
        openvino.Core.compile_model = lambda core, model, device_name, config: COMPILE(
            core, model, "CPU", config | settings
        )
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = THREADS
        onnxruntime.InferenceSession = lambda path, *_, **__: SESSION(path, options)
        model = YOLO(Path(weights, FILES[runtime, precision]), task="segment")
        self.predict = partial(model.predict, imgsz=SERVED_SIZE, retina_masks=True, device="cpu", verbose=False)
        self.predict(np.zeros((1080, 1920, 3), np.uint8))
        if (runtime, precision) == ("torch", "bf16"):
            model.predictor.inference = partial(in_bf16, model.predictor.inference)
        torch.set_num_threads(THREADS)
        cv2.setNumThreads(THREADS)

    def segment(self, data: bytes, threshold: float) -> list[tuple[float, dict]]:
        (result,) = self.predict(cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR), conf=threshold)
        masks = result.masks.data.byte().numpy() if result.masks is not None else []
        rles = [coco_mask.encode(cv2.transpose(mask).T) for mask in masks]  # the quickest way to column order
        return [
            (score, {**rle, "counts": rle["counts"].decode()})
            for score, rle in zip(result.boxes.conf.tolist(), rles, strict=True)
        ]

    def answers(self, paths: list[str], threshold: float) -> list:
        return [self.segment(Path(path).read_bytes(), threshold) for path in paths]

    def run(self, paths: list[str], streams: int, seconds: float, threshold: float) -> dict:
        """The streams take turns, so a frame's latency is the time since that stream's last answer."""
        frames, started = cycle([Path(path).read_bytes() for path in paths]), time.perf_counter()
        ends, masks = [started] * streams, 0
        while ends[-1] < started + seconds:
            masks += len(self.segment(next(frames), threshold))
            ends.append(time.perf_counter())
        latencies = [end - sent for sent, end in zip(ends, ends[streams:], strict=False)]
        return {"fps": len(latencies) / (ends[-1] - started), "latencies": latencies, "masks": masks}


def in_bf16(inference, *arguments, **options):
    with torch.autocast("cpu", torch.bfloat16):
        outputs = inference(*arguments, **options)
    return torch.utils._pytree.tree_map_only(torch.Tensor, torch.Tensor.float, outputs)


if __name__ == "__main__":
    replies, peer = os.fdopen(os.dup(1), "w", buffering=1), Peer()
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # Ultralytics logs there
    for line in sys.stdin:
        command, *arguments = json.loads(line)
        print(json.dumps(getattr(peer, command)(*arguments)), file=replies)
