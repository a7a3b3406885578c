"""Video files, and cameras that play them into a real mediamtx."""

import json
import socket
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from fractions import Fraction
from itertools import count

import av
from helpers import SEAMASK
from PIL import Image

from seamask_serving.seascape import draw_seascape


def write_video(path, seconds, size=(640, 360), fps=20, empty_s=0, rotation=0):
    """H.264 with B-frames: an empty sea for `empty_s`, then a slow pan over two ships."""
    scene = draw_seascape()
    with av.open(str(path), "w") as file:
        stream = file.add_stream("libx264", fps, {"preset": "veryfast", "g": str(fps), "crf": "20"})
        stream.codec_context.width, stream.codec_context.height = size[::-1] if rotation % 180 else size
        stream.set_display_rotation(rotation)
        for index in range(seconds * fps):
            picture = scene.resize(size, Image.Resampling.BILINEAR, (index % 60 / 2, 0, 1890 + index % 60 / 2, 1080))
            if index < empty_s * fps:
                picture = Image.new("RGB", size, (40, 90, 130))
            file.mux(stream.encode(av.VideoFrame.from_image(picture.rotate(-rotation, expand=True))))
        file.mux(stream.encode())
    return path


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def mediamtx(binary, folder, password):
    """Yields its address. Reading needs the user `guard` and `password`."""
    port = free_port()
    users = [
        {"user": "any", "permissions": [{"action": "publish"}]},
        {"user": "guard", "pass": password, "permissions": [{"action": "read"}]},
    ]
    config = {"rtspAddress": f"127.0.0.1:{port}", "rtspTransports": ["tcp"], "authInternalUsers": users}
    config |= dict.fromkeys(("rtmp", "hls", "webrtc", "srt"), False) | {"paths": {"all_others": {}}}
    (folder / "mediamtx.yml").write_text(json.dumps(config))
    with subprocess.Popen([binary, "mediamtx.yml"], cwd=folder, stdout=subprocess.DEVNULL) as process:
        try:
            wait_for(lambda: socket.socket().connect_ex(("127.0.0.1", port)) == 0)
            yield f"127.0.0.1:{port}"
        finally:
            process.terminate()


class Publisher(threading.Thread):
    """Plays a file to an RTSP server in a loop, until stopped."""

    def __init__(self, video, url):
        super().__init__(daemon=True)
        self.video, self.url, self.stopped = video, url, threading.Event()
        self.start()

    def run(self):
        with suppress(av.FFmpegError), av.open(self.url, "w", "rtsp", {"rtsp_transport": "tcp"}) as target:
            started = time.monotonic()
            for turn in count():
                with av.open(str(self.video)) as source:
                    stream = source.streams.video[0]
                    copy = target.streams[0] if turn else target.add_stream_from_template(stream)
                    shift, unit = turn * stream.duration + stream.duration, Fraction(stream.time_base)
                    for packet in (each for each in source.demux(stream) if each.size):
                        due_s = float((packet.dts + turn * stream.duration) * unit)
                        if self.stopped.wait(started + due_s - time.monotonic()):
                            return
                        packet.dts, packet.pts, packet.stream = packet.dts + shift, packet.pts + shift, copy
                        target.mux(packet)

    def stop(self):
        self.stopped.set()
        self.join()


def wait_for(condition, timeout_s=60):
    deadline = time.monotonic() + timeout_s
    while not condition():
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.1)


def read_rows(folder, name="frames"):
    texts = [path.read_text() for path in sorted(folder.glob(f"{name}*.jsonl"))]
    return [json.loads(line) for text in texts for line in text.split("\n")[:-1]]


@contextmanager
def watching(folder, *arguments):
    """`seamask watch` in the background. What it prints goes to `printed.txt` in `folder`."""
    folder.mkdir(exist_ok=True)
    command = [SEAMASK, "watch", "--out", *map(str, (folder, *arguments))]
    with (folder / "printed.txt").open("w") as log, subprocess.Popen(command, stdout=log, stderr=log) as process:
        try:
            yield process
        finally:
            process.terminate()
