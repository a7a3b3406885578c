"""Which loads are run, and the search for how many cameras a server carries."""

import math
import time
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from seamask.connection import Connection
from seamask.terminal import err
from seamask_serving.bench.analyzer import Analyzer, Load, Timing
from seamask_serving.bench.options import Scenario
from seamask_serving.bench.statistics import Counters, Step, read_counters, steps_between

SWEEP = (1, 2, 4, 7, 14, 28)


@dataclass(frozen=True)
class Result:
    model: str
    load: Load
    batching: bool
    timing: Timing
    steps: dict[str, Step]

    def meets(self, p99_ms: float) -> bool:
        return not self.timing.void and (self.timing.p99_ms or math.inf) <= p99_ms


class Tester:
    """Runs loads on one model of one server, each only once."""

    def __init__(self, analyzer: Analyzer, server: Connection, model: str, batching: bool) -> None:
        self.analyzer, self.server, self.model, self.batching = analyzer, server, model, batching
        self.results: dict[Load, Result] = {}

    def run(self, load: Load) -> Result:
        if load not in self.results:
            err.print(f"{self.model}: {load}{'' if self.batching else ', batching off'}")
            before = self._idle_counters()
            timing = self.analyzer.run(self.server, self.model, load)
            steps = steps_between(before, read_counters(self.server, self.model))
            self.results[load] = Result(self.model, load, self.batching, timing, steps)
        return self.results[load]

    def capacity(self, streams: int, fps: float, p99_ms: float) -> int:
        """The most cameras at `fps` that stay within `p99_ms`, by bisection below what the server does flat out."""
        most = math.floor((self.run(Load(max(streams, SWEEP[-1]))).timing.fps or 0) / fps)
        carried, too_many, cameras = 0, most + 1, math.ceil(0.85 * most)
        while too_many - carried > 1:
            if self.run(Load(cameras, fps)).meets(p99_ms):
                carried = cameras
            else:
                too_many = cameras
            cameras = max((carried + too_many) // 2, math.floor(0.85 * too_many) if not carried else 0)
        return carried

    def _idle_counters(self) -> Counters:
        """An overloaded run leaves a queue behind. Wait for it to empty, but not for other clients to stop."""
        counters = read_counters(self.server, self.model)
        for _ in range(20):
            time.sleep(0.25)
            if counters == (counters := read_counters(self.server, self.model)):
                break
        return counters


def loads(scenarios: Collection[Scenario], streams: int, fps: float) -> Iterator[Load]:
    if Scenario.FLAT_OUT in scenarios:
        yield Load(streams)
    if Scenario.STEADY in scenarios:
        yield Load(streams, fps)
    if Scenario.TOGETHER in scenarios:
        yield Load(streams, fps, together=True)
    if Scenario.SWEEP in scenarios:
        yield from map(Load, SWEEP)
