"""Whether a running Triton is well, and whether it has finished its work. It reports ready whatever its steps do."""

import re
import time
from collections import Counter
from contextlib import closing
from http.client import HTTPConnection, HTTPException
from pathlib import Path

from seamask.connection import Address
from seamask.contract import PREPROCESS
from seamask_serving.pulse import CLOSED, read_beats

# A step is hung when one piece of work takes this many checks. Under overload the work waits, but goes on.
HUNG_CHECKS = 45
CHECK_INTERVAL_S = 1.0
SAMPLE = re.compile(
    r'^nv_inference_(request_success|request_failure|pending_request_count){model="([^"]+)".*} (\S+)$', re.M
)


class Health:
    def __init__(self, pulses: Path, metrics: Address) -> None:
        self.pulses, self.metrics = pulses, metrics
        self._last: dict[str, object] = {}
        self._unchanged: Counter[str] = Counter()

    def fault(self) -> str | None:
        """Call this once in each CHECK_INTERVAL_S."""
        signs: dict[str, object] = {}
        for pid, beat in read_beats(self.pulses).items():
            if not _is_running(pid):
                return f"the step {beat.step} (process {pid}) died"
            signs[f"the step {beat.step} (process {pid})"] = beat.counter
        if counts := self._counts():  # a native backend has no pulse, but its queue must move
            finished, waiting = counts
            signs |= {f"the step {name}": finished[name] for name in waiting if waiting[name]}
        else:
            signs["Triton"] = 0
        self._unchanged = Counter(
            {name: self._unchanged[name] + 1 for name, sign in signs.items() if self._last.get(name) == sign}
        )
        self._last = signs
        return next((f"{name} hangs" for name, checks in self._unchanged.items() if checks >= HUNG_CHECKS), None)

    def drain(self, timeout_s: float) -> None:
        """Let the requests that were accepted finish, and refuse later ones. Triton would fail those between steps."""
        deadline, accepted, idle = time.monotonic() + timeout_s, None, 0
        while idle < 2 and time.monotonic() < deadline and (counts := self._counts()):
            finished, waiting = counts
            if accepted is None:
                accepted = Counter(
                    {name: count for name, count in (finished + waiting).items() if name.endswith(PREPROCESS)}
                )
            if accepted <= finished:
                (self.pulses / CLOSED).touch()
                busy = waiting.total() or any(beat.busy for beat in read_beats(self.pulses).values())
                idle = 0 if busy else idle + 1
            time.sleep(0.03)

    def _counts(self) -> tuple[Counter[str], Counter[str]] | None:
        """For each model, the requests that it has finished, and those that wait for it."""
        try:
            with closing(HTTPConnection(*self.metrics, timeout=CHECK_INTERVAL_S)) as connection:
                connection.request("GET", "/metrics")
                text = connection.getresponse().read().decode()
        except (OSError, HTTPException):
            return None
        finished, waiting = Counter[str](), Counter[str]()
        for name, model, value in SAMPLE.findall(text):
            (waiting if name == "pending_request_count" else finished)[model] += int(float(value))
        return finished, waiting


def _is_running(pid: int) -> bool:
    try:
        return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b") ")[2][:1] not in b"ZX"
    except OSError:
        return False
