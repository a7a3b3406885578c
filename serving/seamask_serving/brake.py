"""Holds preprocess back while the later steps are behind, so that overload is refused at once, by the first queue.

Without it a frame would wait its turn and be decoded, only to be refused at the network's queue.
"""

import json
import os
import time

from seamask.contract import BACKBONE_HEADS, POSTPROCESS, PREPROCESS
from seamask_serving.counts import read_counts

VARIABLE = "SEAMASK_BRAKE"  # from the launcher: the host and port of the metrics, and the instances of preprocess
# A queue holds 64: the backlog, what the instances pass on between their looks at it, and what they have in hand.
BACKLOG, BETWEEN_LOOKS = 20, 32
PAUSE_S = 0.05


def environment(metrics: tuple[str, int], instances: int) -> dict[str, str]:
    return {VARIABLE: json.dumps([*metrics, instances])}


class Brake:
    """It does nothing in another step, or without the launcher's variable."""

    def __init__(self, step: str) -> None:
        self._later = [step.removesuffix(PREPROCESS) + suffix for suffix in (BACKBONE_HEADS, POSTPROCESS)]
        self._metrics: tuple[str, int] | None = None
        self._allowed = 0
        if step.endswith(PREPROCESS) and (setting := os.environ.get(VARIABLE)):
            host, port, self._instances = json.loads(setting)
            self._metrics = host, port

    def wait(self) -> None:
        """Call this before each frame."""
        if not self._metrics:
            return
        if self._allowed <= 0:
            while (counts := read_counts(self._metrics)) and sum(counts.waiting[s] for s in self._later) > BACKLOG:
                time.sleep(PAUSE_S)
            self._allowed = BETWEEN_LOOKS
        self._allowed -= self._instances
