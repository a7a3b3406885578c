"""One connection to a camera, or one pass through a video file, in which the newest frame wins.

A thread only reads packets, and keeps those since the last keyframe. They are decoded when a frame is asked for.
"""

import math
import threading
import time
from contextlib import suppress
from typing import TypeAlias

import av
from av.container import InputContainer

from seamask.errors import SeamaskError
from seamask.watch.source import Source

SILENCE_S = 5.0  # with no packet
BLINDNESS_S = 60.0  # with packets, but no picture
FRESH_PACKETS = 2  # before these, frames that no other depends on are not decoded
MAX_BACKLOG = 2000  # packets

Packet: TypeAlias = "av.Packet[av.VideoStream]"


class SourceError(SeamaskError):
    """A camera or a file gives no more pictures. The message never holds its URL."""


def reason(error: av.FFmpegError | OSError) -> str:
    """The error's own text would name the URL."""
    return f"it sent nothing for {SILENCE_S:g} s" if isinstance(error, av.ExitError) else str(error.strerror)


def open_video(source: Source) -> InputContainer:
    options = {"rtsp_transport": "tcp", "allowed_media_types": "video", "analyzeduration": "500000"}
    timeout = (2 * SILENCE_S, SILENCE_S) if source.url else None
    try:
        container = av.open(source.url or str(source.path), "r", options=options if source.url else {}, timeout=timeout)
    except (av.FFmpegError, OSError) as error:
        raise SourceError(reason(error)) from None
    if not container.streams.video or container.streams.video[0].codec_context is None:
        container.close()
        raise SourceError("it has no video that can be decoded")
    container.streams.video[0].codec_context.thread_count = 1  # cameras give the parallelism
    return container


class Stream:
    def __init__(self, source: Source, period_s: float) -> None:
        """`period_s` is how often a frame will be asked for."""
        container = open_video(source)
        formats = container.format.name
        self.is_still = bool(source.url) and (formats.endswith("_pipe") or formats == "image2")  # a snapshot URL
        self.is_file = bool(source.path or container.duration) and not self.is_still
        self._paced = self.is_file or formats == "hls"
        self._decoder, self._period_s = container.streams.video[0].codec_context, period_s
        self._changed, self._closed = threading.Condition(), threading.Event()
        self._backlog: list[Packet] = []
        self._has_gap = self._ended = False
        self._failure: str | None = None
        self._arrived, self._keyframe_interval_s = time.monotonic(), math.inf
        threading.Thread(target=self._read, args=(container,), daemon=True).start()

    def is_over(self) -> bool:
        """The last packet has been read, so there is no later frame to wait for."""
        return self._ended

    def close(self) -> None:
        self._closed.set()

    def newest(self, stop: threading.Event) -> tuple[av.VideoFrame, float] | None:
        """A frame that no earlier call gave, and when it arrived. None at the end of a file."""
        asked = time.monotonic()
        keyframe_only = self._period_s >= self._keyframe_interval_s > 0.25 and not self._ended
        while not stop.is_set():
            with self._changed:
                self._changed.wait_for(lambda: self._backlog or self._ended, 0.2)
                packets, self._backlog = self._backlog, []
                has_gap, self._has_gap = self._has_gap, False
                arrived, ended = self._arrived, self._ended
            if self._failure and time.monotonic() - arrived > 1:
                packets = []
            if keyframe_only and not (len(packets) <= FRESH_PACKETS and packets and packets[0].is_keyframe):
                packets = []
            elif has_gap:
                self._decoder.flush_buffers()
            if frame := self._decode(packets, drain=ended or bool(keyframe_only and packets)):
                return frame, arrived
            if ended:
                if self._failure:
                    raise SourceError(self._failure)
                return None
            if not self.is_file and time.monotonic() - arrived > SILENCE_S + 1:
                raise SourceError(f"it sent no video for {SILENCE_S:g} s")
            if not self.is_file and time.monotonic() - asked > BLINDNESS_S:
                raise SourceError(f"it sent nothing that can be decoded for {BLINDNESS_S:g} s")
        return None

    def _decode(self, packets: list[Packet], drain: bool) -> av.VideoFrame | None:
        newest = None
        for left, packet in zip(range(len(packets), -1, -1), [*packets, None] if drain else packets, strict=False):
            self._decoder.skip_frame = "NONREF" if left > FRESH_PACKETS else "DEFAULT"
            with suppress(av.FFmpegError):  # a damaged packet costs its own frame
                for frame in self._decoder.decode(packet):
                    newest = newest if frame.is_corrupt else frame
        if drain:
            self._decoder.flush_buffers()
        return newest

    def _read(self, container: InputContainer) -> None:
        failure = None if self.is_file or self.is_still else "its stream ended"
        origin, last_keyframe = None, -math.inf
        try:
            with container:
                for packet in container.demux(video=0):
                    if self._paced and packet.dts is not None:
                        place_s = float(packet.dts * packet.time_base)
                        if origin is None or abs(origin + place_s - time.monotonic()) > BLINDNESS_S:
                            origin = time.monotonic() - place_s
                        self._closed.wait(origin + place_s - time.monotonic())
                    if self._closed.is_set():
                        break
                    if packet.size:
                        self._keep(packet)
                    if packet.is_keyframe:
                        self._keyframe_interval_s, last_keyframe = self._arrived - last_keyframe, self._arrived
        except (av.FFmpegError, OSError) as error:
            failure = reason(error)
        finally:
            with self._changed:
                self._ended, self._failure = True, failure
                self._changed.notify()

    def _keep(self, packet: Packet) -> None:
        with self._changed:
            if self._backlog and (packet.is_keyframe or len(self._backlog) >= MAX_BACKLOG):
                self._backlog, self._has_gap = [], True
            self._backlog.append(packet)
            self._arrived = time.monotonic()
            self._changed.notify()
