"""A camera's shots, at its rate. Each feed is a generator that does its work only when the next shot is wanted."""

import math
import threading
import time
from collections.abc import Callable, Generator
from contextlib import closing
from functools import partial
from pathlib import Path

import av

from seamask import images
from seamask.errors import BadImageError
from seamask.watch.shots import Shot, Shrinker
from seamask.watch.site import Camera
from seamask.watch.source import Source
from seamask.watch.stream import SourceError, Stream, open_video, reason

FIRST_PAUSE_S, LONGEST_PAUSE_S = 0.5, 8.0
FROZEN_S = 60.0

Feed = Generator[Shot | SourceError | BadImageError, None, None]


class Pace:
    """Turns at a steady rate, after a first that is taken at once. Time that was lost is not made up for."""

    def __init__(self, fps: float, stop: threading.Event) -> None:
        self.period_s, self.stop = 1 / fps, stop
        self._due = time.monotonic() + self.period_s

    def wait(self, unless: Callable[[], bool] = bool) -> None:
        while (left_s := self._due - time.monotonic()) > 0:
            if unless() or self.stop.wait(min(left_s, 0.25)):
                return
        self._due = max(self._due, time.monotonic() - self.period_s / 2) + self.period_s


def is_photos(source: Source) -> bool:
    return bool(source.path and images.is_photos(source.path))


def open_feed(camera: Camera, within: images.Size, every_frame: bool, stop: threading.Event) -> Feed:
    if camera.source.path and is_photos(camera.source):
        return _photos(camera.source.path, camera.fps, Pace(math.inf if every_frame else camera.fps, stop))
    if camera.source.path and every_frame:
        return _every_frame(camera.source, Shrinker(within))
    return _newest_frames(camera, Shrinker(within), stop)


def _photos(source: Path, fps: float, pace: Pace) -> Feed:
    paths = images.photos_at(source)
    if not paths:
        yield SourceError("the folder holds no photo; name each video file as a source of its own")
    for index, path in enumerate(paths):
        if index:
            pace.wait()
        try:
            data = images.encode(path)
        except BadImageError as error:
            yield error
        else:
            name = path.relative_to(source).as_posix() if source.is_dir() else path.name
            yield Shot(data, None, partial(images.load, data), index / fps, {"file": name})


def _every_frame(source: Source, shrinker: Shrinker) -> Feed:
    try:
        with open_video(source) as container:
            for frame in container.decode(video=0):
                yield shrinker.shoot(frame, time.monotonic(), in_file=True)
    except av.FFmpegError as error:
        yield SourceError(reason(error))
    except SourceError as error:
        yield error


def _newest_frames(camera: Camera, shrinker: Shrinker, stop: threading.Event) -> Feed:
    """A URL is tried again for ever, after longer and longer pauses."""
    pause_s, pace = FIRST_PAUSE_S, Pace(camera.fps, stop)
    last_data, changed = b"", time.monotonic()
    while not stop.is_set():
        connected = time.monotonic()
        try:
            with closing(Stream(camera.source, 1 / camera.fps)) as stream:
                taken = 0
                while newest := stream.newest(stop):
                    shot = shrinker.shoot(*newest, in_file=stream.is_file)
                    if shot.data != last_data or stream.is_file:
                        last_data, changed = shot.data, shot.arrived
                    elif shot.arrived - changed > max(FROZEN_S, 2 / camera.fps):
                        raise SourceError(f"its picture has not changed for {FROZEN_S:g} s")
                    taken += 1
                    yield shot
                    pace.wait(unless=stream.is_over)
                if not (taken or stop.is_set()):
                    raise SourceError("it has no frame that can be decoded")
                if stream.is_file:
                    return
                pace.wait()
        except SourceError as error:
            yield error
            if camera.source.path:
                return
            pause_s = FIRST_PAUSE_S if time.monotonic() - connected > 4 * LONGEST_PAUSE_S else pause_s
            stop.wait(pause_s)
            pause_s = min(2 * pause_s, LONGEST_PAUSE_S)
