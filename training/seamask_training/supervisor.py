"""What happens between training steps: the clock, the progress bar, validation and checkpoints."""

import json
import time
from contextlib import nullcontext
from datetime import timedelta
from pathlib import Path
from typing import Any

import lightning
from rich.progress import Progress

from seamask.files import replacing
from seamask_serving.repository import WEIGHTS_FILE
from seamask_training import plots, weights
from seamask_training.learner import Learner
from seamask_training.runs import CHECKPOINT_FILE
from seamask_training.validation import Validation

CHECKPOINT_INTERVAL_S = 30


class Supervisor(lightning.Callback):
    def __init__(
        self,
        run: Path,
        learner: Learner,
        validation: Validation,
        card: weights.ModelCard,
        bar: Progress,
        started: float,
    ) -> None:
        """`started` is the `time.monotonic` from which the run's time counts."""
        self.run, self.learner, self.validation, self.card, self.bar = run, learner, validation, card, bar
        self.task = bar.add_task("starting", total=1.0, left="")
        self.last_tick, self.saved_at_s = started, learner.schedule.elapsed_s

    def on_train_batch_end(self, trainer: lightning.Trainer, *_: Any, **__: Any) -> None:
        schedule = self.learner.schedule
        # With several devices the first one's clock decides, so that all validate, save and stop at the same step.
        schedule.elapsed_s += trainer.strategy.broadcast(self._tick())
        recent = schedule.losses[-50:]
        loss = sum(value for row in recent for name, value in row.items() if name != "step") / len(recent)
        left = timedelta(seconds=round(schedule.remaining_s))
        self.bar.update(
            self.task, completed=schedule.progress, description=f"step {schedule.step}, loss {loss:.3f}", left=left
        )
        trainer.should_stop = schedule.progress >= 1
        if validating := schedule.validation_is_due:
            if trainer.is_global_zero:  # alone, so that each photo counts once
                self._validate(loss)
            schedule.count_validation(trainer.strategy.broadcast(self._tick()))
            self._tick()  # the others have only waited
            schedule.finished = trainer.should_stop
        if validating or schedule.elapsed_s - self.saved_at_s > CHECKPOINT_INTERVAL_S:
            path = self.run / CHECKPOINT_FILE
            with replacing(path) if trainer.is_global_zero else nullcontext(path) as partial:
                trainer.save_checkpoint(partial, weights_only=False)  # all take part, and the first writes
            self.saved_at_s = schedule.elapsed_s

    def _tick(self) -> float:
        before, self.last_tick = self.last_tick, time.monotonic()
        return self.last_tick - before

    def _validate(self, loss: float) -> None:
        schedule, model = self.learner.schedule, self.learner.result
        self.bar.update(self.task, description="validating")
        verdict = self.validation.run(model.eval(), schedule.validation_limit_s)
        model.train()
        row = {"step": schedule.step, "photos": len(verdict.photos), "score_threshold": verdict.score_threshold}
        row |= {name: verdict.metrics[name] or 0.0 for name in ("AP", "AP50", "AP75")}
        schedule.validations.append(row)

        card = self.card.model_copy(update={"score_threshold": verdict.score_threshold})
        weights.save(self.run / WEIGHTS_FILE, model, card)
        plots.save_curves(self.run / "curves.png", schedule.losses, schedule.validations)
        plots.save_sheet(self.run / "predictions.jpg", verdict)
        with replacing(self.run / "history.json") as partial:
            partial.write_text(json.dumps({"validations": schedule.validations, "losses": schedule.losses}))
        self.bar.console.print(
            f"step {schedule.step}: loss {loss:.3f}, mask AP {row['AP']:.3f} on {row['photos']} photos, "
            f"threshold {verdict.score_threshold:.2f}, {timedelta(seconds=round(schedule.remaining_s))} left"
        )
