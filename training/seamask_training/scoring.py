"""pycocotools' AP and AR, and the choice of a default threshold."""

import io
from collections.abc import Sequence
from contextlib import redirect_stdout
from typing import Any, Literal, NamedTuple

import numpy as np
from pycocotools import mask as coco_mask
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from seamask.instances import Instances
from seamask_training.data.dataset import Outline

# In the order of COCOeval.stats.
METRICS = (
    "AP", "AP50", "AP75", "AP_small", "AP_medium", "AP_large",
    "AR1", "AR10", "AR100", "AR_small", "AR_medium", "AR_large",
)  # fmt: skip
ALL_CLASSES = "all"

Kind = Literal["segm", "bbox"]
Metrics = dict[str, float | None]  # None where no labelled object has that size


class Case(NamedTuple):
    """One image: what is there and what was found. Classes are matched by name."""

    truth: Sequence[Outline]
    found: Instances


def metrics(cases: Sequence[Case], classes: Sequence[str], kind: Kind = "segm") -> Metrics:
    if not classes:
        return dict.fromkeys(METRICS)
    evaluation = _match(cases, classes, kind)
    with redirect_stdout(io.StringIO()):
        evaluation.accumulate()
        evaluation.summarize()
    return {name: float(value) if value >= 0 else None for name, value in zip(METRICS, evaluation.stats, strict=True)}


def report(cases: Sequence[Case], classes: Sequence[str], boxes_only: bool = False) -> dict[str, Any]:
    """Mask and box metrics, over all classes and for each."""

    def both(names: Sequence[str]) -> dict[str, Metrics]:
        masks = dict.fromkeys(METRICS) if boxes_only else metrics(cases, names, "segm")
        return {"mask": masks, "box": metrics(cases, names, "bbox")}

    return {"photos": len(cases), **both(classes), "classes": {name: both([name]) for name in classes}}


def best_threshold(cases: Sequence[Case], classes: Sequence[str]) -> float:
    """The score with the best F0.5 at a mask IoU of 0.5: a false object costs an operator more than a missed one."""
    evaluation = _match(cases, classes, "segm")
    rows: list[Any] = [row for row in evaluation.evalImgs if row and row["aRng"] == evaluation.params.areaRng[0]]
    labelled = sum(np.count_nonzero(row["gtIgnore"] == 0) for row in rows)
    counted = ~np.concatenate([row["dtIgnore"][0] for row in rows]).astype(bool)
    scores = np.concatenate([row["dtScores"] for row in rows])[counted]
    matched = np.concatenate([row["dtMatches"][0] for row in rows])[counted] > 0

    thresholds = np.arange(5, 96) / 100
    kept = scores >= thresholds[:, None]
    f_score = 1.25 * (kept & matched).sum(1) / (0.25 * labelled + kept.sum(1)).clip(min=1e-9)
    near_best = thresholds[f_score >= f_score.max() - 0.002]  # take the middle of a plateau, not its edge
    return float(near_best[len(near_best) // 2])


def _match(cases: Sequence[Case], classes: Sequence[str], kind: Kind) -> COCOeval:
    truth: list[dict[str, Any]] = []
    found: list[dict[str, Any]] = []
    for image_id, case in enumerate(cases):
        truth += [
            {
                "image_id": image_id,
                "category_id": classes.index(outline.class_name),
                "segmentation": outline.mask,
                "iscrowd": int(outline.crowd),
                "area": outline.area or float(coco_mask.area(outline.mask)),
                "bbox": outline.bbox if len(outline.bbox or ()) == 4 else coco_mask.toBbox(outline.mask).tolist(),
            }
            for outline in case.truth
            if outline.class_name in classes
        ]
        for row, name in zip(case.found.to_coco(image_id), case.found.class_name, strict=True):
            if name in classes:
                area = coco_mask.area(row["segmentation"]) if kind == "segm" else row["bbox"][2] * row["bbox"][3]
                found.append({**row, "category_id": classes.index(name), "area": float(area)})

    def index(annotations: list[dict[str, Any]]) -> COCO:
        coco: Any = COCO()
        coco.dataset = {
            "images": [
                {"id": id_, "height": case.found.image_size[0], "width": case.found.image_size[1]}
                for id_, case in enumerate(cases)
            ],
            "categories": [{"id": id_} for id_ in range(len(classes))],
            "annotations": [{**row, "id": id_} for id_, row in enumerate(annotations, start=1)],  # 0 means unmatched
        }
        coco.createIndex()
        return coco

    with redirect_stdout(io.StringIO()):
        evaluation = COCOeval(index(truth), index(found), kind)
        evaluation.evaluate()
    return evaluation
