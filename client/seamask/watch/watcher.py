"""One camera's loop. It has one request in flight, which gives each camera a fair share of a slow server."""

import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

from PIL import Image, ImageDraw

from seamask.client import Client
from seamask.contract import ModelInfo
from seamask.errors import BadImageError, BadRequestError, SeamaskError
from seamask.instances import Instances
from seamask.terminal import err, printable
from seamask.watch import rows
from seamask.watch.alarms import Alarm
from seamask.watch.events import Events
from seamask.watch.feeds import is_photos, open_feed
from seamask.watch.journal import Journal, timestamp
from seamask.watch.recording import Recording
from seamask.watch.shots import Shot
from seamask.watch.site import Camera
from seamask.watch.status import Status
from seamask.watch.stream import SourceError

SERVER_PAUSE_S = 0.5
SERVER_PATIENCE_S = 2.0  # one refused frame is no event


@dataclass(frozen=True)
class Shared:
    """What all the cameras use."""

    client: Client
    infos: Mapping[str, ModelInfo]
    frames: Journal
    events: Events
    stop: threading.Event
    every_frame: bool
    masks: bool
    video: bool


class Watcher:
    def __init__(self, camera: Camera, shared: Shared) -> None:
        self.camera, self.shared, self.status = camera, shared, Status(camera.name)
        self.failed = False  # a file or a photo could not be read
        levels: dict[str, Sequence[float]] = {"algae_coverage": camera.algae_levels, "ships": camera.ship_levels}
        self._alarms = [Alarm(name, level, camera.hold_s) for name, each in levels.items() for level in sorted({*each})]
        self._recording = Recording(shared.frames.folder, camera.name)
        self._last: tuple[Shot, dict[str, Instances]] | None = None
        self._camera_lost = self._server_lost = False
        self._failing_since: float | None = None

    def run(self) -> None:
        camera, shared = self.camera, self.shared
        heights, widths = zip(*(shared.infos[model]["input_size"] for model in camera.models), strict=True)
        keep_all = is_photos(camera.source) or bool(shared.every_frame and camera.source.path)
        feed = open_feed(camera, (max(heights), max(widths)), shared.every_frame, shared.stop)
        with closing(feed), closing(self._recording):
            for item in takewhile(lambda _: not shared.stop.is_set(), feed):
                if isinstance(item, SourceError):
                    self._lose_camera(item)
                elif isinstance(item, BadImageError):
                    self._skip(str(item))
                else:
                    while not self._answer(item) and not shared.stop.wait(SERVER_PAUSE_S) and keep_all:
                        pass
        if not (self._camera_lost or self._server_lost):
            self.status.state = "ended"

    def _answer(self, shot: Shot) -> bool:
        """False if the server failed, so that another try might work."""
        camera, shared, sent = self.camera, self.shared, time.monotonic()
        try:
            answers = {
                model: shared.client.segment(shot.data, model, threshold=camera.threshold, output_size=shot.size)
                for model in camera.models
            }
            row = rows.describe(camera, answers, shared.infos, shared.masks)
        except BadRequestError as error:
            self._skip(f"{shot.place.get('file', 'a frame')}: {error}")
            return True
        except SeamaskError as error:
            self._lose_server(error, sent)
            return False
        now = time.monotonic()
        times = {"latency_ms": round((now - sent) * 1000, 1), "age_ms": round((now - shot.arrived) * 1000, 1)}
        row = {"time": timestamp(now - shot.arrived), "source": camera.name, **shot.place, **times, **row}
        shared.frames.write(row)
        before, self._last = self.status.last, (shot, answers)
        self.status.count(row)
        self._report_changes(before, row, shot)
        if shared.video:
            self._recording.add(self._drawn(shot, answers), shot.clock_s)
        return True

    def _report_changes(self, before: dict[str, Any], row: dict[str, Any], shot: Shot) -> None:
        if self._server_lost:
            self._report("server_back", "the server answers again")
        if self._camera_lost:
            self._report("camera_back", "the camera is back")
        self._camera_lost, self._server_lost, self._failing_since = False, False, None
        size = {"width": row["width"], "height": row["height"]}
        if shot.size and before and not size.items() <= before.items():
            self._report("resolution_changed", f"the camera now sends {row['width']} x {row['height']}", **size)
        for alarm in self._alarms:
            if (value := row.get(alarm.measure)) is not None and alarm.crossed(value, shot.clock_s):
                self.status.alarms += 1 if alarm.raised else -1
                side = "at or above" if alarm.raised else "below"
                kind, text = "ships", f"{value} ship(s), {side} {alarm.level}"
                if alarm.measure != "ships":
                    kind, text = "algae", f"algae cover {value:.1%} of the water, {side} {alarm.level:.1%}"
                event = f"{kind}_{'above' if alarm.raised else 'below'}"
                self._report(event, text, level=alarm.level, value=value, **shot.place)

    def _lose_camera(self, error: SourceError) -> None:
        self.failed |= bool(self.camera.source.path)
        self._interrupt("camera lost")
        if not self._camera_lost:
            self._camera_lost = True
            self.status.losses += 1
            self._report("camera_lost", f"the camera is lost: {error}", reason=str(error))

    def _lose_server(self, error: SeamaskError, sent: float) -> None:
        if self.shared.stop.is_set():
            return
        self.status.unanswered += 1
        self._failing_since = self._failing_since or sent
        if time.monotonic() - self._failing_since >= SERVER_PATIENCE_S:
            self._interrupt("no answer")
            if not self._server_lost:
                self._server_lost = True
                self._report("server_lost", str(error), reason=str(error))

    def _interrupt(self, state: str) -> None:
        self.status.state = state
        for alarm in self._alarms:
            alarm.forget()

    def _skip(self, why: str) -> None:
        self.failed = True
        self.status.unanswered += 1
        err.print(printable(f"{self.camera.name}: {why}"), style="red")

    def _report(self, event: str, text: str, **fields: Any) -> None:
        picture = self._drawn(*self._last) if self._last else None
        self.shared.events.report(self.camera.name, self.camera.webhook, picture, event=event, text=text, **fields)

    def _drawn(self, shot: Shot, answers: Mapping[str, Instances]) -> Image.Image:
        picture = shot.picture()
        if (water := self.camera.water_in((picture.height, picture.width))) is not None:
            ImageDraw.Draw(picture).line([*map(tuple, water), tuple(water[0])], "white", 2)
        for found in answers.values():
            picture = found.draw(picture)
        return picture
