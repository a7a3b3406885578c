"""How far a run has come, by the clock or by steps."""

import math
from dataclasses import dataclass, field

VALIDATIONS = 8
VALIDATION_SHARE = 0.15  # the most of a timed run that one validation may take


@dataclass
class Schedule:
    """Runs for `budget_s`, validation included, or else for `total_steps`. Checkpoints store all of it."""

    budget_s: float | None
    total_steps: int
    step: int = 0
    finished: bool = False
    elapsed_s: float = 0.0
    validation_s: float | None = None  # how long the last one took
    validated_at_s: float = 0.0
    validated_at_progress: float = 0.0
    losses: list[dict[str, float]] = field(default_factory=list)
    validations: list[dict[str, float]] = field(default_factory=list)

    @property
    def validation_limit_s(self) -> float:
        return self.budget_s * VALIDATION_SHARE if self.budget_s else math.inf

    @property
    def progress(self) -> float:
        """From 0 to 1. A timed run keeps back the time for its last validation."""
        if not self.budget_s:
            return min(1.0, self.step / self.total_steps)
        reserve_s = min(self.validation_s or math.inf, self.validation_limit_s)
        return min(1.0, self.elapsed_s / (self.budget_s - reserve_s))

    @property
    def remaining_s(self) -> float:
        if self.budget_s:
            return max(0.0, self.budget_s - self.elapsed_s)
        return self.elapsed_s * (self.total_steps - self.step) / max(1, self.step)

    @property
    def validation_is_due(self) -> bool:
        """At the end, and at each eighth of the run so long as training gets most of the time."""
        next_eighth = int(self.progress * VALIDATIONS) > int(self.validated_at_progress * VALIDATIONS)
        affordable = self.elapsed_s - self.validated_at_s >= 5 * (self.validation_s or 0)
        return self.progress >= 1 or (next_eighth and affordable)

    def count_validation(self, duration_s: float) -> None:
        self.elapsed_s += duration_s
        self.validation_s, self.validated_at_s = duration_s, self.elapsed_s
        self.validated_at_progress = self.progress
