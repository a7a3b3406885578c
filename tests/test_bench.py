"""`seamask bench` with the real perf_analyzer. Nothing here depends on how fast the machine is."""

import json

import pytest
from helpers import seamask, seascape
from PIL import Image

from seamask_serving.bench import scenarios
from seamask_serving.bench.analyzer import Timing


def bench(tmp_path, *arguments, status=0):
    (tmp_path / "frame.jpg").write_bytes(seascape())
    common = tmp_path / "frame.jpg", "--model", "ships", "--seconds", 2, "--out", tmp_path
    printed = seamask("bench", *common, *arguments, status=status)
    return printed, json.loads((tmp_path / "bench.json").read_text())["results"]


def test_its_own_server_with_batching_on_and_off(tmp_path):
    _, (on, off) = bench(tmp_path, "--scenario", "no-batching")
    assert 0 < on["timing"]["p50_ms"] <= on["timing"]["p95_ms"] <= on["timing"]["p99_ms"]
    assert any(size != "1" for step in on["steps"].values() for size in step["batches"])
    assert all(list(step["batches"]) == ["1"] and step["compute_ms"] > 0 for step in off["steps"].values())
    assert Image.open(tmp_path / "bench.png").width > 500


def test_a_missed_p99_fails(server, tmp_path):
    load = "--streams", 2, "--fps", 2, "--scenario", "together"
    printed, results = bench(tmp_path, "--url", server.url, *load, "--p99-ms", 0.5, status=1)
    assert "ships missed --p99-ms 0.5 with 2 at 2/s" in printed
    assert [each["load"]["together"] for each in results] == [False, True]
    assert all(2 < each["timing"]["fps"] < 6 for each in results)


def test_a_rate_that_cannot_be_held_is_void(tmp_path):
    printed, (result,) = bench(tmp_path, "--scenario", "steady", "--streams", 20, "--fps", 500)
    assert result["timing"]["void"]
    assert "Void: ships, 20 at 500/s" in printed


@pytest.mark.parametrize("carried", [0, 1, 5, 13, 14])
def test_the_search_finds_the_capacity(carried):
    class Scripted(scenarios.Tester):
        def run(self, load):
            timing = Timing(fps=145, p99_ms=10 if load.streams <= carried else 500)
            return scenarios.Result("ships", load, True, timing, {})

    assert Scripted(None, None, "ships", True).capacity(7, fps=10, p99_ms=150) == carried
