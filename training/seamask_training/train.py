"""A training run: started, or resumed from its folder."""

import logging
import pickle
import time
import warnings
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

import lightning
import torch
from pydantic import TypeAdapter
from rich.progress import BarColumn, Progress, TaskProgressColumn

from seamask.terminal import out
from seamask_serving.machine import usable_cores
from seamask_serving.repository import WEIGHTS_FILE
from seamask_training import runs, weights
from seamask_training.data import dataset
from seamask_training.errors import RunError
from seamask_training.hardware import best_device, has_bf16
from seamask_training.learner import Learner
from seamask_training.models.families import Architecture, build_model
from seamask_training.presets import get_preset
from seamask_training.scenes.batches import Batches
from seamask_training.scenes.composer import Composer
from seamask_training.schedule import Schedule
from seamask_training.supervisor import Supervisor
from seamask_training.transfer import transfer
from seamask_training.validation import Validation

MAX_WORKERS = 16
AFTER = ", after "  # in `trained_on`, before what the starting weights were trained on


@dataclass(frozen=True)
class Settings:
    """What a user chooses. A run resumes only with the settings that it began with."""

    preset: str
    dataset: Path
    backgrounds: Path | None = None
    attention: str | None = None
    minutes: float | None = None
    steps: int | None = None
    seed: int = 0
    start: str | None = None  # a run, a weights file or a starter's name
    batch_scale: int = 1


@dataclass(frozen=True)
class Machines:
    """Where it runs. This may change when a run resumes."""

    devices: int = 1  # on each machine: GPUs, or else processes on the CPU
    nodes: int = 1
    workers: int | None = None  # processes that compose scenes, for each device


def train(settings: Settings, run: Path, machines: Machines = Machines()) -> None:
    started = time.monotonic()
    preset = get_preset(settings.preset, settings.attention)
    recipe = preset.recipe.scaled(settings.batch_scale, machines.devices * machines.nodes)
    training, held_out = dataset.read_for_training(settings.dataset)
    backgrounds, held_backgrounds = dataset.hold_out(
        dataset.read_unlabelled(settings.backgrounds) if settings.backgrounds else []
    )
    classes = training.classes
    trained_on = f"{len(training.photos)} photos of {settings.dataset.resolve().name}"
    if settings.backgrounds:
        trained_on += f" and {len(backgrounds)} photos of {settings.backgrounds.resolve().name} with no object"
    if training.description:
        trained_on += f" ({training.description})"
    start = weights.load(runs.find_weights(settings.start)) if settings.start else None
    if start:
        trained_on = AFTER.join(dict.fromkeys([trained_on, *start[1].trained_on.split(AFTER)]))
    identity = {name: value for name, value in asdict(settings).items() if name not in ("dataset", "backgrounds")}
    identity |= {"data": trained_on, "classes": list(classes)}

    # Weights keep the architecture that they were trained with, even if their preset has since changed.
    inherits = start and start[1].preset == settings.preset and not settings.attention
    architecture = start[1].architecture if start and inherits else preset.architecture
    resumed, architecture = _resume(run, identity, architecture)
    if resumed and resumed.finished:
        out.print(f"{run} has already finished. Choose another --out to train again.")
        return
    dataset.check_photos([*training.photos, *held_out.photos, *backgrounds, *held_backgrounds])
    budget_s = settings.minutes * 60 if settings.minutes else None
    schedule = resumed or Schedule(budget_s, settings.steps or recipe.default_steps(len(training.photos)))

    lightning.seed_everything(settings.seed, verbose=False)
    card = weights.ModelCard(
        preset=settings.preset,
        architecture=architecture,
        classes=classes,
        input_size=preset.input_size,
        score_threshold=0.5,  # each validation chooses it anew
        trained_on=identity["data"],
    )
    _quieten_libraries()
    model = build_model(card.architecture, len(classes), pretrained=not (resumed or start))
    if start and not resumed:
        transfer(*start, model, card)
    model.to(memory_format=torch.channels_last)
    workers = machines.workers
    if workers is None:  # on a CPU they would only compete
        workers = min(MAX_WORKERS, usable_cores() // machines.devices - 1) if best_device() == "cuda" else 0
    composer = Composer(training.photos, backgrounds, classes, card.input_size, recipe.augmentation)
    batches = Batches(composer, recipe.batches, settings.seed)
    learner = Learner(model, architecture, recipe, schedule, batches, max(0, workers), identity)
    validation = Validation(held_out.photos, held_backgrounds, classes, card.input_size, recipe.augmentation)

    if best_device() == "cuda" and machines.devices > torch.cuda.device_count():
        raise RunError(f"--devices is {machines.devices}, and this machine has {torch.cuda.device_count()} GPU(s)")
    trainer = lightning.Trainer(
        accelerator=best_device(),
        devices=machines.devices,
        num_nodes=machines.nodes,
        # A batch with no object leaves the mask head unused.
        strategy="ddp_find_unused_parameters_true" if machines.devices * machines.nodes > 1 else "auto",
        use_distributed_sampler=False,
        precision=_precision(),
        max_epochs=-1,
        gradient_clip_val=recipe.max_gradient_norm,
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )
    out.quiet = not trainer.is_global_zero
    if trainer.is_global_zero:
        runs.save_samples(run / runs.SAMPLES_FOLDER, training.photos, backgrounds, card.input_size)
    columns = "{task.description}", BarColumn(), TaskProgressColumn(), "{task.fields[left]} left"
    with Progress(*columns, console=out, transient=True) as bar:
        trainer.callbacks.append(Supervisor(run, learner, validation, card, bar, started))  # type: ignore[attr-defined]
        verb = f"Resuming at step {schedule.step}:" if resumed else "Training"
        where = f"{trainer.world_size} x {best_device()}, {trainer.precision}"
        out.print(f"{verb} {settings.preset} on {card.trained_on} ({where})")
        trainer.fit(learner, ckpt_path=run / runs.CHECKPOINT_FILE if resumed else None, weights_only=True)
    out.print(f"Wrote {WEIGHTS_FILE}, curves.png and predictions.jpg in {run}")


def _resume(run: Path, identity: dict[str, Any], architecture: Architecture) -> tuple[Schedule | None, Architecture]:
    """The schedule and architecture in the run's checkpoint. A new run has no schedule yet.

    `identity` takes the stored account of the starting weights, because a new release may have replaced them.
    """
    path = run / runs.CHECKPOINT_FILE
    if not path.exists():
        if (run / WEIGHTS_FILE).exists():
            raise RunError(f"{run} holds weights but no checkpoint to resume; choose another --out")
        return None, architecture
    try:
        stored = torch.load(path, map_location="cpu", weights_only=True)["seamask"]
    except (OSError, RuntimeError, KeyError, EOFError, pickle.UnpicklingError) as error:
        raise RunError(f"{path} is damaged, or is not a seamask checkpoint") from error
    weights.check_format(path, stored["format_version"])
    if (data := stored["settings"]["data"]).partition(AFTER)[0] == identity["data"].partition(AFTER)[0]:
        identity["data"] = data
    for name, value in stored["settings"].items():
        if identity[name] != value:
            raise RunError(
                f"{run} holds a run with {name} {value!r}, not {identity[name]!r}; "
                "repeat its settings to resume it, or choose another --out"
            )
    architecture = TypeAdapter(Architecture).validate_python(stored.get("architecture", architecture))
    return Schedule(**stored["schedule"]), architecture


def _precision() -> Literal["bf16-mixed", "16-mixed", "32-true"]:
    return "bf16-mixed" if has_bf16() else "16-mixed" if best_device() == "cuda" else "32-true"


def _quieten_libraries() -> None:
    """Drop advice that does not apply: batches are resumable, and frozen layers are meant to be in evaluation mode."""
    for name in ("lightning.pytorch", "timm"):
        logging.getLogger(name).setLevel(logging.ERROR)
    warnings.filterwarnings("ignore", module="lightning")
