"""All the cameras, each in its own thread, from start to stop."""

import math
import signal
import threading
import time
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

from prometheus_client import CollectorRegistry, start_http_server
from rich.live import Live

from seamask.client import Client
from seamask.contract import ModelInfo, finds_algae
from seamask.errors import SeamaskError, ServerUnavailableError
from seamask.terminal import err, lossy_output, out
from seamask.watch.events import Events
from seamask.watch.journal import Journal
from seamask.watch.site import Camera
from seamask.watch.status import Metrics, Status, as_table
from seamask.watch.watcher import Shared, Watcher

SERVER_WAIT_S = 20
LAST_ANSWERS_S = 2


@dataclass(frozen=True)
class Options:
    folder: Path
    duration_s: float | None
    every_frame: bool
    masks: bool
    video: bool
    rotate_bytes: int
    metrics: tuple[str, int] | None


@lossy_output()
def watch(client: Client, cameras: Sequence[Camera], options: Options) -> bool:
    """Until the files or the duration end, or Ctrl-C or SIGTERM. False if input was unreadable or output was lost."""
    infos = _model_infos(client, cameras)
    options.folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as held:
        frames, event_file = (
            held.enter_context(closing(Journal(options.folder, name, options.rotate_bytes)))
            for name in ("frames", "events")
        )
        events = held.enter_context(closing(Events(event_file, {each.webhook for each in cameras if each.webhook})))
        stop = threading.Event()
        shared = Shared(client, infos, frames, events, stop, options.every_frame, options.masks, options.video)
        watchers = [Watcher(camera, shared) for camera in cameras]
        statuses = [watcher.status for watcher in watchers]
        if options.metrics:
            _serve_metrics(statuses, *options.metrics)
        out.print(f"Watching {len(cameras)} camera(s). Results go to {options.folder}. Ctrl-C stops it.")
        with Live(console=out, get_renderable=lambda: as_table(statuses), refresh_per_second=2):
            _run(watchers, stop, options.duration_s or math.inf)
    out.print()
    if not any(status.answered for status in statuses):
        err.print("No frame was answered.", style="red")
    return not (frames.lost or event_file.lost or any(watcher.failed for watcher in watchers))


def _model_infos(client: Client, cameras: Sequence[Camera]) -> dict[str, ModelInfo]:
    try:
        client.models()
    except ServerUnavailableError:
        err.print(f"Waiting up to {SERVER_WAIT_S} s for a server at {client.url}")
        client.wait_until_ready(SERVER_WAIT_S)
    infos = {model: client.info(model) for model in dict.fromkeys(name for each in cameras for name in each.models)}
    measured = {finds_algae(info) for info in infos.values()}
    for setting, of_algae in (("algae_levels", True), ("ship_levels", False)):
        asked = any(setting in each.model_fields_set and getattr(each, setting) for each in cameras)
        if asked and of_algae not in measured:
            raise SeamaskError(f"{setting} could never be crossed: none of the models {', '.join(infos)} finds those")
    return infos


def _serve_metrics(statuses: Sequence[Status], host: str, port: int) -> None:
    registry = CollectorRegistry()
    registry.register(Metrics(statuses))
    try:
        server, _ = start_http_server(port, host, registry)
    except OSError as error:
        raise SeamaskError(f"cannot serve metrics on {host} port {port}: {error.strerror}") from error
    out.print(f"Metrics on {host}:{server.server_port}")


def _run(watchers: Sequence[Watcher], stop: threading.Event, duration_s: float) -> None:
    crashes: list[Exception] = []

    def guarded(watcher: Watcher) -> None:
        try:
            watcher.run()
        except Exception as error:
            crashes.append(error)

    threads = [threading.Thread(target=guarded, args=(watcher,), daemon=True) for watcher in watchers]
    deadline, before = time.monotonic() + duration_s, signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        for thread in threads:
            thread.start()
        while time.monotonic() < deadline and not crashes and any(thread.is_alive() for thread in threads):
            time.sleep(0.05)
    except KeyboardInterrupt:
        pass
    finally:
        signal.signal(signal.SIGTERM, before)
        stop.set()
    deadline = time.monotonic() + LAST_ANSWERS_S
    for thread in threads:
        thread.join(max(0, deadline - time.monotonic()))
    if crashes:
        raise crashes[0]
