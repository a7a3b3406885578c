"""What is recorded of an answered frame."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from seamask import coverage
from seamask.contract import ModelInfo, finds_algae
from seamask.instances import Instances
from seamask.watch.site import Camera


def describe(
    camera: Camera, answers: Mapping[str, Instances], infos: Mapping[str, ModelInfo], with_masks: bool
) -> dict[str, Any]:
    """A model with an algae class measures algae. Every object of any other model is a ship."""
    height, width = size = next(iter(answers.values())).image_size
    water = camera.water_in(size)
    row: dict[str, Any] = {"width": width, "height": height, "objects": [], "coverage": {}}
    for model, found in answers.items():
        row["coverage"] |= dict.fromkeys(infos[model]["classes"], 0.0)
        row["coverage"] |= {name: round(share, 6) for name, share in found.coverage(water).items()}
        if finds_algae(infos[model]):
            row["algae_coverage"] = max(row.get("algae_coverage", 0.0), round(found.algae_coverage(water), 6))
        else:  # two ship models see the same ships
            row["ships"] = max(row.get("ships", 0), int(np.sum(coverage.touches(found.rle, size, water))))
        for name, score, box, mask in zip(found.class_name, found.confidence, found.xyxy, found.rle, strict=True):
            entry = {
                "model": model,
                "class_name": name,
                "score": round(float(score), 3),
                "box": box.astype(int).tolist(),
            }
            row["objects"].append(entry | {"mask": mask["counts"]} if with_masks else entry)
    return row | {"truncated": any(found.truncated for found in answers.values())}
