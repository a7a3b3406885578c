"""Train a peer on the starter's data, and export it: train.py NAME DATA_FOLDER MINUTES OUT_FOLDER."""

import json
import shutil
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
import offline  # noqa: F401
import torch
from ultralytics import YOLO
from ultralytics.data.converter import merge_multi_segment
from ultralytics.engine import trainer

SERVED_SIZE = (544, 960)
TRAINING_SIDE = 416  # with Ultralytics' scale jitter this reaches the size that a square photo is served at


def write_dataset(data: Path, target: Path) -> Path:
    for split in ("train", "val"):
        coco = json.loads((data / "ships" / f"{split}.json").read_bytes())
        outlines = defaultdict(list)
        for row in coco["annotations"]:
            parts = row["segmentation"]
            points = np.concatenate(merge_multi_segment(parts)) if len(parts) > 1 else np.reshape(parts[0], (-1, 2))
            outlines[row["image_id"]].append(points)
        shutil.copytree(data / "ships" / split, target / "images" / split, dirs_exist_ok=True)
        (target / "labels" / split).mkdir(parents=True, exist_ok=True)
        for image in coco["images"]:
            shares = [(each / (image["width"], image["height"])).clip(0, 1) for each in outlines[image["id"]]]
            lines = [" ".join(map(str, (0, *each.flat))) for each in shares]
            (target / "labels" / split / image["file_name"]).with_suffix(".txt").write_text("\n".join(lines))
    shutil.copytree(data / "backgrounds", target / "images" / "train" / "backgrounds", dirs_exist_ok=True)
    config = {"path": str(target), "train": "images/train", "val": "images/val", "names": ["ship"]}
    (target / "data.yaml").write_text(json.dumps(config))
    return target / "data.yaml"


def train(name: str, dataset: Path, minutes: float, out: Path) -> None:
    model, on_gpu = YOLO(f"{name}.yaml"), torch.cuda.is_available()
    if on_gpu:
        settings = {"imgsz": 640, "batch": 32, "nbs": 32, "cache": "ram", "workers": 4}
    else:
        settings = {"imgsz": TRAINING_SIDE, "batch": 8, "nbs": 8, "device": "cpu", "amp": False}
        model.add_callback("on_train_start", lambda run: run.model.to(memory_format=torch.channels_last))
        model.add_callback("on_train_start", lambda _: torch.set_num_threads(1))
        if torch.cpu.get_capabilities().get("avx512_bf16"):  # as the starter does; Ultralytics offers it only on a GPU
            trainer.autocast = lambda *_, **__: torch.autocast("cpu", torch.bfloat16)
    # A run of a few epochs needs a short warm-up, and a step for every batch.
    model.train(
        data=dataset, time=minutes / 60, optimizer="AdamW", lr0=2e-3, warmup_epochs=0.3, warmup_bias_lr=0.0,
        close_mosaic=0, mosaic=0.5, val=False, plots=False, project=out, name=name, exist_ok=True, **settings,
    )  # fmt: skip
    (out / name / "trained").write_text(f"{minutes:g} minutes on {'a GPU' if on_gpu else 'one core'}")


def main(name: str, data: Path, minutes: float, out: Path) -> None:
    dataset, weights = write_dataset(data, out / name / "data"), out / name / "weights" / "last.pt"
    if not (out / name / "trained").exists():
        train(name, dataset, minutes, out)
    for kind in ("onnx", "openvino"):
        YOLO(weights).export(format=kind, imgsz=SERVED_SIZE, quantize=8, data=dataset, fraction=0.25)
        YOLO(weights).export(format=kind, imgsz=SERVED_SIZE)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), float(sys.argv[3]), Path(sys.argv[4]).resolve())
