"""When a measure has really crossed a level."""

from collections import deque
from dataclasses import dataclass, field

AGREEMENT = 0.8  # of the frames in the hold time, so that a few misses neither raise nor cancel an alarm


@dataclass
class Alarm:
    measure: str  # a field of a frame's row
    level: float
    hold_s: float
    raised: bool = False
    _window: deque[tuple[float, bool]] = field(default_factory=deque)

    def crossed(self, value: float, clock_s: float) -> bool:
        """Take one frame's value. True if `raised` has just changed."""
        window, above = self._window, value >= self.level
        window.append((clock_s, above))
        while len(window) > 1 and window[1][0] <= clock_s - self.hold_s:
            window.popleft()
        if above == self.raised or window[0][0] > clock_s - self.hold_s:
            return False
        if sum(side == above for _, side in window) < AGREEMENT * len(window):
            return False
        self.raised = above
        return True

    def forget(self) -> None:
        """After a gap, the hold time starts again."""
        self._window.clear()
