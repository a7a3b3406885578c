"""An event goes to the terminal, to its file with a snapshot, and to the camera's webhook."""

import hashlib
import os
import queue
import re
import threading
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import urllib3
from PIL import Image

from seamask.files import replacing
from seamask.terminal import err, out, printable
from seamask.watch.journal import Journal, file_stamp, timestamp

SNAPSHOTS = "snapshots"
WEBHOOK_QUEUE = 256
WEBHOOK_TIMEOUT_S = 5
WEBHOOK_RETRY = urllib3.Retry(
    4, redirect=False, backoff_factor=0.5, allowed_methods=None, status_forcelist=(429, 500, 502, 503, 504),
    respect_retry_after_header=False, raise_on_status=False,
)  # fmt: skip


def file_name(camera: str) -> str:
    """A name that is safe in a path, and differs for each camera."""
    plain = re.sub(r"[^\w-]+", "_", camera)[-40:].strip("_")
    return plain if plain == camera else f"{plain}-{hashlib.sha256(os.fsencode(camera)).hexdigest()[:6]}"


class Webhook:
    """Posts from its own thread, so that a slow receiver delays no camera. Its URL is a secret too."""

    def __init__(self, url: str) -> None:
        self._url = url
        self._waiting: queue.Queue[dict[str, Any] | None] = queue.Queue()
        self._thread = threading.Thread(target=self._deliver, daemon=True)
        self._thread.start()

    def send(self, event: dict[str, Any]) -> None:
        if self._waiting.qsize() < WEBHOOK_QUEUE:
            self._waiting.put(event)
        else:
            err.print(f"The webhook is {WEBHOOK_QUEUE} events behind; this one is only in the events file", style="red")

    def close(self) -> None:
        self._waiting.put(None)
        self._thread.join(WEBHOOK_TIMEOUT_S)

    def _deliver(self) -> None:
        while event := self._waiting.get():
            try:
                login = urllib3.util.parse_url(self._url).auth
                headers = urllib3.make_headers(basic_auth=login and unquote(login))
                status = urllib3.request(
                    "POST", self._url, json=event, headers=headers, retries=WEBHOOK_RETRY, timeout=WEBHOOK_TIMEOUT_S
                ).status
                fault = f"it answered {status}" if status >= 300 else None
            except (urllib3.exceptions.HTTPError, UnicodeError) as error:
                fault = type(getattr(error, "reason", error)).__name__
            if fault:
                err.print(f"The webhook did not take the event {event['event']}: {fault}", style="red")


class Events:
    def __init__(self, journal: Journal, webhooks: set[str]) -> None:
        self.journal = journal
        self._webhooks = {url: Webhook(url) for url in webhooks}

    def report(self, source: str, webhook: str | None, picture: Image.Image | None, **fields: Any) -> None:
        """`fields` has the `event`, and its `text` for people."""
        event = {"time": timestamp(), "source": source, **fields, "text": f"{source}: {fields['text']}"}
        event["snapshot"] = picture and self._save(picture, f"{file_stamp()}-{file_name(source)}-{event['event']}.jpg")
        self.journal.write(event)
        out.print(printable(f"{event['time']} {event['text']}"))
        if webhook:
            self._webhooks[webhook].send(event)

    def close(self) -> None:
        for webhook in self._webhooks.values():
            webhook.close()

    def _save(self, picture: Image.Image, name: str) -> str | None:
        try:
            (self.journal.folder / SNAPSHOTS).mkdir(exist_ok=True)
            with replacing(self.journal.folder / SNAPSHOTS / name) as partial:
                picture.save(partial, quality=85)
        except OSError as error:
            err.print(f"Cannot save a snapshot in {self.journal.folder}: {error.strerror}", style="red")
            return None
        return str(Path(SNAPSHOTS, name))
