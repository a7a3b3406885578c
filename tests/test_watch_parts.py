"""Site files, labels, alarms, journals and feeds, which need no server."""

import resource
import signal
import subprocess
import sys
import threading
from itertools import islice
from pathlib import Path

import pytest
from cameras import read_rows
from helpers import seascape
from hypothesis import given
from hypothesis import strategies as st
from test_watch import web_server

from seamask import SeamaskError
from seamask.watch import feeds
from seamask.watch.alarms import Alarm
from seamask.watch.events import file_name
from seamask.watch.plot import MOST_POINTS, Series
from seamask.watch.site import read_cameras
from seamask.watch.source import Source
from seamask.watch.stream import SourceError

CAMERA = '[[camera]]\nname = "pier"\nsource = "rtsp://u:s3cret@cam/1"\n'


def site(tmp_path, text, **options):
    (tmp_path / "site.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_cameras([str(tmp_path / "site.toml")], options)


@pytest.mark.parametrize(
    ("url", "label"),
    [
        ("rtsp://admin:s3cret@10.0.0.5:554/Streaming/101", "10.0.0.5:554/Streaming/101"),
        ("RTSP://admin:s3cret@@x@cam/", "cam"),
        ("rtsp://admin:a/s3cret?#@cam/live", "cam/live"),
        ("rtsp://admin:12/s3cret@cam/live", "camera 1"),
        ("http://cam/video.cgi?user=admin&pwd=s3cret", "cam/video.cgi"),
        ("http://cam/video.cgi?pwd=a@s3cret", "camera 1"),
        ("rtsp://cam/user=admin_password=s3cret_channel=1", "cam"),
        ("rtsp://[::1]:8554/a", "[::1]:8554/a"),
    ],
)
def test_a_label_holds_no_password(url, label):
    assert Source.parse(url, Path(), "camera 1").label == label


@given(st.text("@:/?#%& 1a"), st.text("@:/?#%& 1a"))
def test_no_password_shows_whatever_it_holds(before, after):
    assert "s3cret" not in repr(Source.parse(f"rtsp://admin:{before}s3cret{after}@cam/live", Path(), "camera 1"))


@pytest.mark.parametrize("text", ["rtsp:/admin:s3cret@cam", "admin:s3cret@cam/1", "ftp://admin:s3cret@cam"])
def test_a_mistyped_url_is_not_shown(text):
    with pytest.raises(SeamaskError, match=r"^the source of camera 1 is not a file"):
        read_cameras([text], {"models": ["ships"]})


def test_a_cameras_settings_go_before_options_and_those_before_the_sites(tmp_path):
    text = f'\ufefffps = 1\nhold_s = 3\nthreshold = 0.3\nmodels = "algae"\n{CAMERA}fps = 2\n'.replace("\n", "\r\n")
    (camera,) = site(tmp_path, text, fps=9, hold_s=4)
    assert (camera.fps, camera.hold_s, camera.threshold, camera.models) == (2, 4, 0.3, ["algae"])


def test_water_follows_the_cameras_size(tmp_path):
    text = f"{CAMERA}water = [[0, 540], [1920, 540], [1920, 1080]]\nwater_frame = [1920, 1080]"
    assert site(tmp_path, text, models=["algae"])[0].water_in((360, 640)).tolist() == [[0, 180], [640, 180], [640, 360]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CAMERA + "fsp = 2", "no setting 'fsp'"),
        (CAMERA + "fps = nan", "fps: "),
        (CAMERA + "algae_levels = [5]", "5% is 0.05"),
        (CAMERA + "water = [[0, 540], [1920, 540], [1920, 1080]]", "water_frame"),
        (CAMERA + "water = [[0, 0], [0.5, 0.5], [1, 1]]", "no area"),
        (CAMERA + 'webhook = "hooks.example.com/s3cret"', "webhook: "),
        (CAMERA * 2, "two cameras are called 'pier'"),
        (CAMERA.replace("[[camera]]", "[camera]"), r"needs a \[\[camera\]\]"),
        (CAMERA.replace('1"', "1"), "not valid TOML"),
        (CAMERA.encode("utf-16"), "save it as UTF-8"),
    ],
)
def test_a_mistake_in_a_site_file_is_named(text, message, tmp_path):
    with pytest.raises(SeamaskError, match=message) as caught:
        site(tmp_path, text, models=["ships"])
    assert "s3cret" not in str(caught.value)


@pytest.mark.parametrize(
    ("frames", "hold_s", "changes"),
    [
        ("1000000100000000", 5, []),
        ("1111111111", 5, [5]),
        ("0000011110111111100000000", 5, [10, 21]),
        ("1010101010101010", 5, []),
        ("0100110", 0.5, [5]),
        ("010", 0, [1, 2]),
    ],
)
def test_an_alarm_holds(frames, hold_s, changes):
    alarm = Alarm("ships", 1, hold_s)
    assert [second for second, value in enumerate(frames) if alarm.crossed(int(value), second)] == changes


@given(st.text(min_size=1), st.text(min_size=1))
def test_file_names_are_plain_and_distinct(one, other):
    assert Path("out", file_name(one)).parent == Path("out")
    assert (file_name(one) == file_name(other)) == (one == other)


def test_a_full_disk_leaves_whole_lines(tmp_path):
    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    code = """
from pathlib import Path
from seamask.watch.journal import Journal
journal = Journal(Path(), "frames", 10**6)
for number in range(9):
    journal.write({"number": number, "text": "x" * 10})
print(journal.lost)"""
    command = [sys.executable, "-B", "-c", code]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, preexec_fn=limit_file_size, check=True)
    assert [row["number"] for row in read_rows(tmp_path)] == [0, 1, 2]
    assert next(tmp_path.iterdir()).read_text().endswith("}\n")
    assert (done.stdout, done.stderr.count("Cannot write")) == ("6\n", 1)


def test_a_picture_that_never_changes_is_a_frozen_camera(monkeypatch):
    monkeypatch.setattr(feeds, "FROZEN_S", 0.3)
    with web_server(seascape()) as (address, _):
        (camera,) = read_cameras([f"http://{address}/"], {"models": ["ships"], "fps": 10})
        feed = feeds.open_feed(camera, (544, 960), False, threading.Event())
        error = next(item for item in islice(feed, 20) if isinstance(item, SourceError))
        assert "has not changed" in str(error)
        assert isinstance(next(feed), SourceError)


def test_a_long_series_keeps_its_mean_in_bounded_memory():
    series = Series()
    for second in range(50_000):
        series.add(1.8e9 + second, second % 2)
    times, values = series.line()
    assert MOST_POINTS / 2 <= len(times) <= MOST_POINTS
    assert set(values) == {0.5}
