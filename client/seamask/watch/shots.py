"""A frame that is ready to send."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field

from av import VideoFrame
from av.video.reformatter import VideoReformatter
from PIL import Image

from seamask.images import Size, fitted, to_bytes


@dataclass(frozen=True)
class Shot:
    data: bytes
    size: Size | None  # the camera's, if `data` may be smaller
    picture: Callable[[], Image.Image]  # at the camera's size
    clock_s: float  # what hold times are measured on: the place in a file, or else any steady clock
    place: dict[str, str | float] = field(default_factory=dict)  # where in its file or folder it is
    arrived: float = field(default_factory=time.monotonic)


class Shrinker:
    """Makes shots no larger than the network needs, so that neither side codes pixels that would be thrown away."""

    def __init__(self, within: Size) -> None:
        self.within = within
        self._scaler = VideoReformatter()

    def shoot(self, frame: VideoFrame, arrived: float, in_file: bool) -> Shot:
        on_its_side = frame.rotation % 180 == 90
        size = (frame.width, frame.height) if on_its_side else (frame.height, frame.width)
        data = to_bytes(self._upright(frame, min(size, fitted(size, self.within))))
        position_s = frame.time if in_file else None
        clock_s = arrived if position_s is None else position_s
        place: dict[str, str | float] = {} if position_s is None else {"position_s": round(position_s, 3)}
        return Shot(data, size, lambda: self._upright(frame, size), clock_s, place, arrived)

    def _upright(self, frame: VideoFrame, size: Size) -> Image.Image:
        height, width = size[::-1] if frame.rotation % 180 == 90 else size
        scaled = self._scaler.reformat(frame, width, height, "rgb24", interpolation="AREA", threads=1)
        picture = Image.fromarray(scaled.to_ndarray())
        return picture.rotate(frame.rotation, expand=True) if frame.rotation % 90 == 0 != frame.rotation else picture
