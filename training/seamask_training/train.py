"""A training run: started, or resumed from its folder."""

import logging
import os
import pickle
import time
import warnings
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

import lightning
import torch
from rich.progress import BarColumn, Progress, TaskProgressColumn

from seamask.terminal import out
from seamask_serving.repository import WEIGHTS_FILE
from seamask_training import runs, weights
from seamask_training.data import dataset
from seamask_training.data.batches import Batches
from seamask_training.data.composer import CACHED_PHOTOS, Composer
from seamask_training.errors import RunError
from seamask_training.learner import Learner
from seamask_training.models.families import build_model
from seamask_training.presets import get_preset
from seamask_training.schedule import Schedule
from seamask_training.supervisor import Supervisor
from seamask_training.transfer import transfer
from seamask_training.validation import Validation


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


def train(settings: Settings, run: Path) -> None:
    started = time.monotonic()
    preset = get_preset(settings.preset, settings.attention)
    recipe = preset.recipe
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
        trained_on += f", after {start[1].trained_on}"
    identity = {name: value for name, value in asdict(settings).items() if name not in ("dataset", "backgrounds")}
    identity |= {"data": trained_on, "classes": list(classes)}

    resumed = _resume(run, identity)
    if resumed and resumed.finished:
        out.print(f"{run} has already finished. Choose another --out to train again.")
        return
    dataset.check_photos([*training.photos, *held_out.photos, *backgrounds, *held_backgrounds])
    budget_s = settings.minutes * 60 if settings.minutes else None
    schedule = resumed or Schedule(budget_s, settings.steps or recipe.default_steps(len(training.photos)))

    lightning.seed_everything(settings.seed, verbose=False)
    card = weights.ModelCard(
        preset=settings.preset,
        architecture=preset.architecture,
        classes=classes,
        input_size=preset.input_size,
        score_threshold=0.5,  # each validation chooses it anew
        trained_on=trained_on,
    )
    _quieten_libraries()
    model = build_model(card.architecture, len(classes), pretrained=not (resumed or start))
    if start and not resumed:
        transfer(*start, model, card)
    model.to(memory_format=torch.channels_last)
    workers = min(12, os.cpu_count() or 1) if torch.cuda.is_available() else 0  # on a CPU they would only compete
    composer = Composer(
        training.photos, backgrounds, classes, card.input_size, recipe.augmentation, CACHED_PHOTOS // max(1, workers)
    )
    learner = Learner(model, recipe, schedule, Batches(composer, recipe.batches, settings.seed), workers, identity)
    validation = Validation(held_out.photos, held_backgrounds, classes, card.input_size, recipe.augmentation)

    runs.save_samples(run / runs.SAMPLES_FOLDER, training.photos, backgrounds, card.input_size)
    columns = "{task.description}", BarColumn(), TaskProgressColumn(), "{task.fields[left]} left"
    with Progress(*columns, console=out, transient=True) as bar:
        trainer = lightning.Trainer(
            accelerator="cuda" if torch.cuda.is_available() else "cpu",
            devices=1,
            precision=_precision(),
            max_epochs=-1,
            gradient_clip_val=recipe.max_gradient_norm,
            callbacks=[Supervisor(run, learner, validation, card, bar, started)],
            logger=False,
            enable_checkpointing=False,
            enable_progress_bar=False,
            enable_model_summary=False,
        )
        verb = f"Resuming at step {schedule.step}:" if resumed else "Training"
        out.print(f"{verb} {settings.preset} on {trained_on} ({trainer.strategy.root_device}, {trainer.precision})")
        trainer.fit(learner, ckpt_path=run / runs.CHECKPOINT_FILE if resumed else None, weights_only=True)
    out.print(f"Wrote {WEIGHTS_FILE}, curves.png and predictions.jpg in {run}")


def _resume(run: Path, identity: dict[str, Any]) -> Schedule | None:
    """The schedule in the run's checkpoint, or None for a new run."""
    path = run / runs.CHECKPOINT_FILE
    if not path.exists():
        if (run / WEIGHTS_FILE).exists():
            raise RunError(f"{run} holds weights but no checkpoint to resume; choose another --out")
        return None
    try:
        stored = torch.load(path, map_location="cpu", weights_only=True)["seamask"]
    except (OSError, RuntimeError, KeyError, EOFError, pickle.UnpicklingError) as error:
        raise RunError(f"{path} is damaged, or is not a seamask checkpoint") from error
    weights.check_format(path, stored["format_version"])
    for name, value in stored["settings"].items():
        if identity[name] != value:
            raise RunError(
                f"{run} holds a run with {name} {value!r}, not {identity[name]!r}; "
                "repeat its settings to resume it, or choose another --out"
            )
    return Schedule(**stored["schedule"])


def _precision() -> Literal["bf16-mixed", "16-mixed", "32-true"]:
    """Mixed precision wherever the hardware has it. Emulated, it is slower than float32."""
    if torch.cuda.is_available():
        return "bf16-mixed" if torch.cuda.is_bf16_supported(including_emulation=False) else "16-mixed"
    features = torch.cpu.get_capabilities()
    return "bf16-mixed" if features.get("avx512_bf16") or features.get("amx_bf16") else "32-true"


def _quieten_libraries() -> None:
    """Drop advice that does not apply: batches are resumable, and frozen layers are meant to be in evaluation mode."""
    for name in ("lightning.pytorch", "timm"):
        logging.getLogger(name).setLevel(logging.ERROR)
    warnings.filterwarnings("ignore", module="lightning")
