"""The pictures that a run leaves: its curves, and a sheet of predictions beside the labels."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from seamask.files import replacing
from seamask_training import sheets
from seamask_training.validation import Verdict

SHEET_PHOTOS = 12


def save_curves(path: Path, losses: Sequence[dict[str, float]], validations: Sequence[dict[str, float]]) -> None:
    figure = Figure(figsize=(11, 4), layout="constrained")
    loss_axes, ap_axes = figure.subplots(1, 2)
    names = list(losses[-1])  # a run that an earlier release began may have had fewer
    rows = np.array([[row.get(name, np.nan) for name in names] for row in losses])
    groups = np.array_split(rows, min(len(losses), 100))
    means = dict(zip(names, np.array([group.mean(0) for group in groups]).T, strict=True))
    steps = means.pop("step")
    for name, values in means.items():
        loss_axes.plot(steps, values, label=name)
    for name in ("AP", "AP50", "AP75"):
        ap_axes.plot([row["step"] for row in validations], [row[name] for row in validations], "o-", label=name)
    loss_axes.set(title="Training loss", xlabel="step", yscale="log")
    ap_axes.set(title="Validation mask AP", xlabel="step", ylim=(0, 1.02))
    for axes in (loss_axes, ap_axes):
        axes.legend()
        axes.grid(alpha=0.3)
    with replacing(path) as partial:
        figure.savefig(partial, dpi=110)


def save_sheet(path: Path, verdict: Verdict) -> None:
    """Two pairs a row. In each, the labels are on the left, and the answer at the default threshold on the right."""
    tiles: list[Image.Image] = []
    for photo, (_, found) in verdict.photos[:SHEET_PHOTOS]:
        predicted = found[found.confidence >= verdict.score_threshold].draw(photo.path)
        tiles += map(sheets.tile, (sheets.labelled(photo, "label: "), predicted))
    sheets.save(path, tiles)
