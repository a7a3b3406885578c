"""Training's subcommands."""

import json
from pathlib import Path
from typing import Annotated

import typer

from seamask.extras import needs_extra
from seamask.remote import Remote, with_remote
from seamask.terminal import out as console

Dataset = Annotated[Path, typer.Argument(help="A folder with <split>/ photos and <split>.json in COCO form.")]


def train(
    preset: Annotated[
        str, typer.Argument(help="Such as solov2-gala-lite or algaemask-lite; docs/models.md lists all.")
    ],
    dataset: Dataset,
    out: Annotated[Path, typer.Option(help="The run's folder. The same command resumes it.")],
    minutes: Annotated[float | None, typer.Option(min=0.01, help="Fit the whole schedule into this time.")] = None,
    steps: Annotated[int | None, typer.Option(min=1, help="Train for this many steps instead.")] = None,
    backgrounds: Annotated[Path | None, typer.Option(help="A folder of photos that show no object.")] = None,
    start: Annotated[str | None, typer.Option("--from", help="A run or a starter whose weights to start from.")] = None,
    attention: Annotated[str | None, typer.Option(help="none, se, ca, eca, scse, triplet or gala.")] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, help="Fixes the first weights and every scene.")] = 0,
    batch_scale: Annotated[int, typer.Option(min=1, help="Multiply the preset's batch, to keep a GPU busy.")] = 1,
    devices: Annotated[int, typer.Option(min=1, help="GPUs on each machine; with none, CPU processes.")] = 1,
    nodes: Annotated[int, typer.Option(min=1, help="Machines, as docs/training.md describes.")] = 1,
    workers: Annotated[int | None, typer.Option(min=0, help="Processes that compose each device's scenes.")] = None,
) -> None:
    """Train a model, on a GPU if there is one. With neither --minutes nor --steps, the preset sets the length."""
    if minutes and steps:
        raise typer.BadParameter("give --minutes or --steps, not both")
    with needs_extra("train"):
        from seamask_training.train import Machines, Settings, train

    settings = Settings(preset, dataset, backgrounds, attention, minutes, steps, seed, start, batch_scale)
    train(settings, out, Machines(devices, nodes, workers))


@with_remote
def evaluate(
    model: Annotated[str, typer.Argument(metavar="RUN_OR_MODEL_NAME", help="A run, a weights file or a served model.")],
    dataset: Dataset,
    remote: Remote,
    split: Annotated[str | None, typer.Option(help="The split to score; by default the validation photos.")] = None,
    json_file: Annotated[Path | None, typer.Option("--json", help="Also save every figure in this file.")] = None,
    errors: Annotated[Path, typer.Option(help="Where to draw the worst errors.")] = Path("out/errors.jpg"),
) -> None:
    """Score a run or a served model: COCO's AP and AR by size and class, and its false and missed objects."""
    with needs_extra("train"):
        from seamask_training import evaluate, runs
        from seamask_training.data.dataset import read_split, read_validation

        photos = read_split(dataset, split) if split else read_validation(dataset)
        weights = runs.weights_path(Path(model))
        if not remote.url and (weights.is_file() or Path(model).name != model):
            report = evaluate.evaluate_weights(weights, photos, errors)
        else:
            with remote.client(timeout_s=60) as client:
                report = evaluate.evaluate_served(client, model, photos, errors)
    console.print(evaluate.as_table(report), soft_wrap=False)
    console.print(f"Drew the worst errors in {errors}")
    console.print(evaluate.as_text(report))
    if json_file:
        json_file.parent.mkdir(parents=True, exist_ok=True)
        json_file.write_text(json.dumps(report, indent=2))
