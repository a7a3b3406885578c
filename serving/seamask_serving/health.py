"""Whether a running Triton is well, and whether it has finished its work. It reports ready whatever its steps do."""

import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from seamask.connection import Address
from seamask.contract import BACKBONE_HEADS, PREPROCESS
from seamask_serving.counts import Counts, read_counts
from seamask_serving.process import is_running
from seamask_serving.pulse import CLOSED, read_beats

# A step is hung when one piece of work takes this many checks. Under overload the work waits, but goes on.
HUNG_CHECKS = 45
CHECK_INTERVAL_S = 1.0
MOST_IN_HAND = 64  # requests in the batches of a step's instances, which no metric shows


class Health:
    def __init__(self, pulses: Path, metrics: Address) -> None:
        self.pulses, self.metrics = pulses, metrics
        self._last: dict[str, object] = {}
        self._unchanged: Counter[str] = Counter()

    def fault(self) -> str | None:
        """Call this once in each CHECK_INTERVAL_S."""
        signs: dict[str, object] = {}
        for pid, beat in read_beats(self.pulses).items():
            if not is_running(pid):
                return f"the step {beat.step} (process {pid}) died"
            signs[f"the step {beat.step} (process {pid})"] = beat.counter
        if counts := read_counts(self.metrics):  # a native backend has no pulse, but it must run what waits for it
            for name in +counts.waiting:
                network = name.removesuffix(PREPROCESS) + BACKBONE_HEADS  # which preprocess may be waiting for
                signs[f"the step {name}"] = counts.batches[name], counts.batches[network]
        else:
            signs["Triton"] = 0
        self._unchanged = Counter(
            {name: self._unchanged[name] + 1 for name, sign in signs.items() if self._last.get(name) == sign}
        )
        self._last = signs
        return next((f"{name} hangs" for name, checks in self._unchanged.items() if checks >= HUNG_CHECKS), None)

    def drain(self, timeout_s: float) -> None:
        """Let the requests that were accepted finish, and refuse later ones. Triton would fail those between steps."""
        deadline = time.monotonic() + timeout_s
        if not (first := read_counts(self.metrics)):
            return
        entries = [name for name in first.waiting if name.endswith(PREPROCESS)]
        last = {name: first.answered[name] + first.waiting[name] + MOST_IN_HAND for name in entries}
        self._wait(
            lambda now: all(not now.waiting[name] or now.answered[name] >= last[name] for name in last), deadline
        )
        (self.pulses / CLOSED).touch()
        self._wait(lambda now: not (now.waiting.total() or self._any_busy()), deadline)

    def _any_busy(self) -> bool:
        return any(beat.busy for beat in read_beats(self.pulses).values())

    def _wait(self, condition: Callable[[Counts], bool], deadline: float) -> None:
        """It must hold several times in a row, because a request between a queue and its step shows in neither."""
        held = 0
        while held < 3 and time.monotonic() < deadline and (counts := read_counts(self.metrics)):
            held = held + 1 if condition(counts) else 0
            time.sleep(0.03)
