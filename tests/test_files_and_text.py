"""Writing so that a full disk loses nothing, and printing names as text."""

import errno
import os
import resource
import subprocess
import sys
from pathlib import Path

import pytest
from cameras import read_rows
from helpers import seamask, seascape

from seamask import terminal
from seamask.files import replacing


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def room_for(size):
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


@pytest.mark.parametrize("name", ["file", "船" * 81 + ".json", "a." + "b" * 253])
def test_a_failed_write_is_named_and_leaves_the_earlier_file(name, tmp_path):
    with replacing(tmp_path / name) as partial:
        partial.write_text("earlier")
    with pytest.raises(OSError) as failure, replacing(tmp_path / name) as partial:
        partial.write_text("half")
        Path("/dev/full").write_text("the rest")
    assert (failure.value.errno, failure.value.filename) == (errno.ENOSPC, str(tmp_path / name))
    assert contents(tmp_path) == {tmp_path / name: b"earlier"}


def test_a_full_disk_leaves_a_runs_files_whole(shapes, tmp_path):
    (tmp_path / "run" / "samples").mkdir(parents=True)
    (tmp_path / "run" / "samples" / "sample-000.jpg").write_text("earlier")
    before = contents(tmp_path / "run")
    arguments = "train", "solov2-gala-lite", shapes, "--from", "ships", "--steps", 1, "--out", tmp_path / "run"
    assert "sample-000.jpg" in seamask(*arguments, status=1, preexec_fn=room_for(1000))
    assert contents(tmp_path / "run") == before


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("[red]船 :ship: $(x) 'é'[/]", "[red]船 :ship: $(x) 'é'[/]"),
        ("\x1b]0;title\x07\rover", r"\x1b]0;title\x07\rover"),
        (os.fsdecode(b"caf\xe9"), r"caf\udce9"),
    ],
)
def test_a_name_is_printed_as_text(text, shown, capsys):
    terminal.out.print(text)
    assert capsys.readouterr().out == f"{shown}\n"


@pytest.mark.parametrize("output", [">/dev/full 2>&1", ">&- 2>&-"])
def test_an_unattended_command_outlives_its_output(output):
    code = "from seamask.terminal import *\nwith lossy_output():\n for _ in range(3): out.print('a'), err.print('b')"
    subprocess.run(["sh", "-c", f'"$0" -c "$1" {output}', sys.executable, code], check=True)


@pytest.mark.parametrize("locale", ["C.UTF-8", "C"])
def test_a_cameras_name_stays_text(locale, server, tmp_path):
    name, out = '../北 "pier" $(touch ran); [b] %d $x^$\n\x1b[2J', tmp_path / "my: out %d"
    (tmp_path / "-a: b.jpg").write_bytes(seascape())
    toml_name = "".join(f"\\u{ord(letter):04x}" for letter in name)
    (tmp_path / "site.toml").write_text(f'[[camera]]\nname = "{toml_name}"\nsource = "-a: b.jpg"')
    options = "--model", "ships", "--ship-level", 1, "--hold", 0, "--video", "--url", server.url, "--out", out
    environment = {"cwd": tmp_path, "env": os.environ | {"LC_ALL": locale}}
    printed = seamask("watch", "site.toml", *options, **environment) + seamask("plot", out, **environment)
    assert "\x1b[2J" not in printed and "Warning" not in printed
    (row,), (event,) = read_rows(out), read_rows(out, "events")
    assert row["source"] == event["source"] == name
    assert (out / event["snapshot"]).resolve().parent == out / "snapshots"
    assert len(list(out.glob("*.mp4"))) == 1
    assert {path.name for path in tmp_path.iterdir()} == {"-a: b.jpg", "site.toml", out.name}
