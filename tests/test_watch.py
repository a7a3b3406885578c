"""`seamask watch` on files, folders and HTTP, against a real server."""

import base64
import json
import re
import threading
from collections import Counter
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import pairwise

import av
import pytest
import urllib3
from cameras import free_port, read_rows, wait_for, watching, write_video
from helpers import iou, seamask, seascape
from PIL import Image


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("my videos") / "quay: 1.mp4", seconds=4, empty_s=1)


@contextmanager
def web_server(body=b""):
    """Answers each GET with `body`, and keeps each POST. It refuses the first POST."""
    posts = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def do_POST(self):
            posts.append(
                (self.headers["Authorization"], json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            )
            self.send_response(503 if len(posts) == 1 else 204)
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"127.0.0.1:{server.server_port}", posts
        server.shutdown()


def test_files_play_at_their_own_speed_and_each_is_a_source(server, video, tmp_path):
    seamask("watch", video, video, "--model", "ships", "--url", server.url, "--out", tmp_path)
    rows = read_rows(tmp_path)
    counts = Counter(row["source"] for row in rows)
    assert len(counts) == 2
    assert all(3 <= count <= 24 for count in counts.values())
    places = [row["position_s"] for row in rows if row["source"] == rows[0]["source"]]
    assert places == sorted(set(places))
    assert places[-1] > 3
    assert (rows[-1]["ships"], rows[-1]["width"], rows[-1]["height"]) == (2, 640, 360)


def test_a_site_raises_one_event_with_a_snapshot_a_webhook_a_video_and_a_plot(server, video, tmp_path):
    out, name = tmp_path / "out", '../Kai "Süd" [b] $x^$'
    with web_server() as (address, posts):
        (tmp_path / "site.toml").write_text(f"""
            models = ["ships", "algae"]
            webhook = "http://duty:s3cr%40t@{address}/hook"
            hold_s = 1
            algae_levels = []
            [[camera]]
            name = '{name}'
            source = '{video}'
            ship_levels = [1, 2]
            water = [[0, 0], [0.55, 0], [0.55, 1], [0, 1]]
        """)
        options = "--every-frame", "--video", "--rotate-mb", 0.01
        printed = seamask("watch", tmp_path / "site.toml", "--url", server.url, "--out", out, *options)
    rows, (event,) = read_rows(out), read_rows(out, "events")
    assert [row["position_s"] for row in rows] == [index / 20 for index in range(80)]
    assert len(list(out.glob("frames*.jsonl"))) > 1
    assert rows[-1]["ships"] == 1  # the other is off the water
    assert [each["model"] for each in rows[-1]["objects"]].count("ships") == 2
    assert rows[-1]["algae_coverage"] < 0.005
    assert (event["event"], event["source"], event["level"]) == ("ships_above", name, 1)
    assert 1.7 <= event["position_s"] <= 2.1
    assert Image.open(out / event["snapshot"]).size == (640, 360)
    assert posts == 2 * [("Basic " + base64.b64encode(b"duty:s3cr@t").decode(), event)]
    assert name in printed
    assert "s3cr" not in printed
    (recording,) = out.glob("*.mp4")
    with av.open(str(recording)) as file:
        assert len(list(file.decode(video=0))) == 80
    seamask("plot", out)
    assert Image.open(out / "coverage.png").width > 500


def test_masks_come_at_the_cameras_size_and_upright(server, client, tmp_path):
    clip = write_video(tmp_path / "phone.mp4", seconds=1, size=(1920, 1080), fps=2, rotation=90)
    seamask("watch", clip, "--model", "ships", "--url", server.url, "--out", tmp_path, "--every-frame", "--masks")
    row = read_rows(tmp_path)[0]
    with av.open(str(clip)) as file:
        expected = client.segment(next(file.decode(video=0)).to_image().rotate(90, expand=True), "ships")
    assert (row["width"], row["height"], len(row["objects"])) == (1920, 1080, len(expected))
    assert max(iou({"size": [1080, 1920], "counts": each["mask"]}, expected.rle[0]) for each in row["objects"]) > 0.9


def test_a_bad_photo_or_file_stops_no_other(server, tmp_path):
    (photos := tmp_path / "photos").mkdir()
    for name, content in (("a.jpg", seascape()), ("b.jpg", seascape()[:9000]), ("c.JPG", seascape())):
        (photos / name).write_bytes(content)
    (tmp_path / "notes.mp4").write_text("no video")
    arguments = photos, tmp_path / "notes.mp4", "--model", "ships", "--url", server.url, "--out", tmp_path
    assert "b.jpg: it is damaged" in seamask("watch", *arguments, status=1)
    assert [row["file"] for row in read_rows(tmp_path)] == ["a.jpg", "c.JPG"]
    assert [row["event"] for row in read_rows(tmp_path, "events")] == ["camera_lost"]


def test_http_video_ends_and_a_snapshot_url_is_polled(server, video, tmp_path):
    with web_server(write_video(tmp_path / "a.mkv", 2).read_bytes()) as (clip, _), web_server(seascape()) as (still, _):
        seamask("watch", f"http://{clip}/a.mkv", "--model", "ships", "--url", server.url, "--out", tmp_path / "clip")
        with watching(tmp_path / "still", f"http://{still}/now?pwd=s3cret", "--model", "ships", "--url", server.url):
            wait_for(lambda: len(read_rows(tmp_path / "still")) >= 3)
    assert read_rows(tmp_path / "clip")[-1]["position_s"] > 1
    assert {row["source"] for row in read_rows(tmp_path / "still")} == {f"{still}/now"}
    assert not read_rows(tmp_path / "clip", "events") + read_rows(tmp_path / "still", "events")


def test_metrics_and_a_kill(server, video, tmp_path):
    port, dead = free_port(), f"rtsp://admin:hun#ter/2@127.0.0.1:{free_port()}/live"
    with web_server(seascape()) as (still, _):
        arguments = f"http://{still}/", dead, "--model", "ships", "--url", server.url, "--metrics-port", port
        with watching(tmp_path, *arguments) as process:
            wait_for(lambda: len(read_rows(tmp_path)) > 2 and read_rows(tmp_path, "events"))
            metrics = urllib3.request("GET", f"http://127.0.0.1:{port}/metrics").data.decode()
            process.kill()
    assert f'seamask_camera_ships{{camera="{still}"}} 2.0' in metrics
    assert re.search(r'seamask_camera_up{camera="127.0.0.1:\d+/live"} 0.0', metrics)
    assert read_rows(tmp_path, "events")[0]["reason"] == "Connection refused"
    assert all(path.read_text().endswith("\n") for path in tmp_path.glob("*.jsonl"))
    assert not re.search("hun|ter/2|admin", metrics + "".join(path.read_text() for path in tmp_path.iterdir()))


def test_a_low_rate_takes_keyframes(server, tmp_path):
    clip = write_video(tmp_path / "long.mp4", seconds=7, size=(320, 180))
    seamask("watch", clip, "--model", "ships", "--url", server.url, "--out", tmp_path, "--fps", 0.5)
    places = [row["position_s"] for row in read_rows(tmp_path)]
    assert places[1] % 1 == 0
    assert all(later - earlier <= 4 for earlier, later in pairwise(places))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--model", "boats"], "its models are: algae, ship_types, ships"),
        (["--model", "ships", "--algae-level", 0.1], "could never be crossed"),
        ([], "give --model"),
    ],
)
def test_a_mistake_is_named_before_anything_is_written(options, message, server, video, tmp_path):
    assert message in seamask("watch", video, "--url", server.url, "--out", tmp_path / "out", *options, status=1)
    assert not (tmp_path / "out").exists()
