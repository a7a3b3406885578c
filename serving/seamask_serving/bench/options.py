"""What a load test is asked for."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

DEFAULT_P99_MS = 150


class Scenario(StrEnum):
    FLAT_OUT = "flat-out"
    STEADY = "steady"
    TOGETHER = "together"
    SWEEP = "sweep"
    CAPACITY = "capacity"
    NO_BATCHING = "no-batching"


@dataclass(frozen=True)
class Options:
    frames: Path | None = None
    models: tuple[str, ...] = ()
    scenarios: frozenset[Scenario] = frozenset(Scenario)
    streams: int = 7
    fps: float = 10
    p99_ms: float | None = None
    seconds: float = 6
    repository: Path | None = None
    runtime: str | None = None
