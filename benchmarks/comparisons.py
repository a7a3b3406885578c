"""The papers' comparisons: several models trained for the same steps, on the same data and with the same seed.

    python benchmarks/comparisons.py TABLE_OR_ROW... DATASET --out RUNS [--steps N]

A row is PRESET, PRESET:ATTENTION or PRESET:ATTENTION:SEED. The same command resumes, and skips what is done.
"""

import json
import subprocess
import sys
import timeit
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from common import publish, table

from seamask.files import replacing
from seamask_serving.machine import describe_machine
from seamask_training import predictor, runs, weights
from seamask_training.data.dataset import read_validation
from seamask_training.models.attention import ATTENTION
from seamask_training.presets import ABLATIONS

TABLES = {
    "gala-lite": [f"solov2-gala-lite:{each}" for each in ("none", "se", "ca", "gala", "gala:1")],
    "algae-lite": ["algaemask-lite", "algaemask-lite-no-sepc", "algaemask-lite-no-attention"],
    "gala-attention": [f"solov2-gala-paper:{each}" for each in ATTENTION],
    "gala-backbones": [f"solov2-gala-{size}:{each}" for size in ("r18", "r34", "paper") for each in ("none", "gala")],
    "algae-ablations": ["algaemask-paper", *(name for name in ABLATIONS if "lite" not in name), "centermask"],
}
SEAMASK = [sys.executable, "-c", "from seamask.cli import main; main()"]
SCORES = ("AP", "AP_small", "AP_medium", "AP_large")
TIMED_FRAMES = 30


def train_and_score(row: str, dataset: Path, out: Path, options: list[str]) -> Path:
    preset, attention, seed = [*row.split(":"), "", ""][:3]
    run = out / row.replace(":", "-")
    switches = ["--seed", seed or "0", *(["--attention", attention] if attention else [])]
    # Even for a finished run, because `train` refuses one that had other settings.
    subprocess.run([*SEAMASK, "train", preset, dataset, "--out", run, *switches, *options], check=True)
    if not (run / "scores.json").exists():
        with replacing(run / "scores.json") as scores:
            command = ["evaluate", run.resolve(), dataset, "--json", scores, "--errors", run / "errors.jpg"]
            subprocess.run([*SEAMASK, *command], check=True, stdout=subprocess.DEVNULL)
    return run


def measure(run: Path, dataset: Path) -> list[str]:
    model, card = weights.load(runs.weights_path(run))
    model = predictor.for_inference(model)
    frames = [photo.frame(card.input_size) for photo in read_validation(dataset).photos[:TIMED_FRAMES]]
    seconds = [
        min(timeit.repeat(partial(predictor.run, model, each.pixels[None]), number=1, repeat=2)) for each in frames
    ]
    scores = json.loads((run / "scores.json").read_bytes())["mask"]
    return [
        *("-" if scores[name] is None else f"{scores[name]:.3f}" for name in SCORES),
        f"{sum(each.numel() for each in model.parameters()) / 1e6:.3f}",
        f"{np.median(seconds) * 1000:.1f}",
    ]


def main(
    names: Annotated[list[str], typer.Argument(help=f"Rows, or tables: {', '.join(TABLES)}.")],
    dataset: Path,
    out: Annotated[Path, typer.Option()],
    steps: Annotated[int | None, typer.Option(help="By default each preset's own, which are its paper's.")] = None,
    backgrounds: Path | None = None,
    jobs: Annotated[int, typer.Option(help="Trainings at once. Timing waits until all are done.")] = 1,
    workers: int | None = None,
) -> None:
    rows = list(dict.fromkeys(row for name in names for row in TABLES.get(name, [name])))
    given = {"--steps": steps, "--backgrounds": backgrounds, "--workers": workers}
    options = [f"{name}={value}" for name, value in given.items() if value is not None]
    with ThreadPoolExecutor(jobs) as pool:
        done = list(pool.map(partial(train_and_score, dataset=dataset, out=out, options=options), rows))
    header = "Model", "Mask AP", "Small", "Medium", "Large", "M parameters", "ms a frame"
    method = f"{steps or 'Full'} steps on `{dataset.resolve().name}`. Times are of eager torch on {describe_machine()}."
    results = [(f"`{row}`", *measure(run, dataset)) for row, run in zip(rows, done, strict=True)]
    publish(names[0], method, table(header, results))


if __name__ == "__main__":
    typer.run(main)
