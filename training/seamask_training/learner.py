"""The Lightning module: one training step, for a model of any family."""

import itertools
import math
from dataclasses import asdict
from typing import Any, cast

import cv2
import lightning
import torch
from torch import Tensor
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn
from torch.utils.data import DataLoader

from seamask_training.errors import RunError
from seamask_training.models.families import Architecture
from seamask_training.models.segmenter import Segmenter
from seamask_training.recipe import Recipe
from seamask_training.scenes.batches import Batch, Batches
from seamask_training.schedule import Schedule
from seamask_training.weights import FORMAT_VERSION

AVERAGE_SHARE = 0.03  # the moving average looks back over about this share of the steps so far


class Learner(lightning.LightningModule):
    def __init__(
        self,
        model: Segmenter,
        architecture: Architecture,
        recipe: Recipe,
        schedule: Schedule,
        batches: Batches,
        workers: int,
        settings: dict[str, Any],
    ) -> None:
        """`settings` identify the run, and go into its checkpoints."""
        super().__init__()
        self.model, self.architecture, self.recipe, self.schedule = model, architecture, recipe, schedule
        self.batches, self.workers, self.settings = batches, workers, settings
        self.average = AveragedModel(model, use_buffers=True).requires_grad_(False) if recipe.average_weights else None

    @property
    def result(self) -> Segmenter:
        """The model to validate and keep."""
        return cast(Segmenter, self.average.module) if self.average else self.model

    def train_dataloader(self) -> DataLoader[Batch]:
        steps = zip(itertools.count(self.schedule.step), itertools.repeat(self.global_rank))
        if self.workers:
            self.batches.composer.preload()
        return DataLoader(
            self.batches,
            batch_size=None,
            sampler=steps,
            num_workers=self.workers,
            pin_memory=self.on_gpu,
            worker_init_fn=lambda _: cv2.setNumThreads(0),
            multiprocessing_context="fork" if self.workers else None,
        )

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return self.recipe.build_optimizer(self.model.named_parameters())

    def on_train_batch_start(self, batch: Batch, batch_idx: int) -> None:
        for group in self.trainer.optimizers[0].param_groups:
            group["lr"] = group["full_lr"] * self.recipe.rate_factor(self.schedule.progress)

    def training_step(self, batch: Batch, batch_idx: int) -> Tensor:
        terms = self.model.losses(batch.pixels, batch.labels())
        stacked = torch.stack(list(terms.values()))
        values = dict(zip(terms, stacked.tolist(), strict=True))
        if not math.isfinite(sum(values.values())):
            raise RunError(f"the loss is not finite at step {self.schedule.step}; the last checkpoint is untouched")
        self.schedule.step += 1
        self.schedule.losses.append({"step": self.schedule.step} | values)
        return stacked.sum()

    def on_before_zero_grad(self, optimizer: torch.optim.Optimizer) -> None:
        if self.average:
            self.average.multi_avg_fn = get_ema_multi_avg_fn(1 - 1 / (1 + AVERAGE_SHARE * self.schedule.step))
            self.average.update_parameters(self.model)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["seamask"] = {
            "format_version": FORMAT_VERSION,
            "settings": self.settings,
            "architecture": asdict(self.architecture),
            "schedule": asdict(self.schedule),
        }
