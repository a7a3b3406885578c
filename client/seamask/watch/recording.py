"""Annotated video. It is fragmented MP4, which still plays after a kill."""

from contextlib import suppress
from fractions import Fraction
from pathlib import Path

import av
from av.container import OutputContainer
from PIL import Image

from seamask.terminal import err
from seamask.watch.events import file_name
from seamask.watch.journal import file_stamp

MILLISECOND = Fraction(1, 1000)
FILE_S = 3600


class Recording:
    """A new file starts each hour, and when the camera's size changes."""

    def __init__(self, folder: Path, camera: str) -> None:
        self.folder, self.camera = folder, camera
        self._file: OutputContainer | None = None
        self._size, self._start_s, self._last_ms, self._failed = (0, 0), 0.0, 0, False

    def add(self, picture: Image.Image, clock_s: float) -> None:
        if self._failed:
            return
        try:
            if picture.size != self._size or not 0 <= clock_s - self._start_s < FILE_S:
                self._begin(picture.size, clock_s)
            frame = av.VideoFrame.from_image(picture)
            self._last_ms = max(self._last_ms + 1, round((clock_s - self._start_s) * 1000))
            frame.pts, frame.time_base = self._last_ms, MILLISECOND
            self._encode(frame)
        except (av.FFmpegError, OSError) as error:
            self._failed = True
            err.print(f"The video of {self.camera} stops here: {error.strerror}", style="red")

    def close(self) -> None:
        if self._file:
            with suppress(av.FFmpegError, OSError), self._file:
                self._encode(None)
        self._file = None

    def _begin(self, size: tuple[int, int], clock_s: float) -> None:
        self.close()
        self._size, self._start_s, self._last_ms = size, clock_s, -1
        path = self.folder.absolute() / f"{file_name(self.camera)}-{file_stamp()}.mp4"
        fragments = {"movflags": "empty_moov+default_base_moof", "frag_duration": "2000000", "flush_packets": "1"}
        self._file = av.open(str(path), "w", options=fragments)
        stream = self._file.add_stream("libx264", options={"preset": "ultrafast", "tune": "zerolatency", "crf": "26"})
        encoder = stream.codec_context
        encoder.width, encoder.height = (side + side % 2 for side in size)
        encoder.pix_fmt, encoder.time_base, encoder.thread_count = "yuv420p", MILLISECOND, 1

    def _encode(self, frame: av.VideoFrame | None) -> None:
        assert self._file
        self._file.mux(self._file.streams.video[0].encode(frame))
