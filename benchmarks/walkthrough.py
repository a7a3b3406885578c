"""The first section of docs/your-own-data.md, run as it is written and timed, on 100 photos that have only boxes."""

import json
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import numpy as np
import typer
from common import publish, table

from seamask_serving.demo import data_folder
from seamask_serving.machine import describe_machine

PAGE = Path(__file__).parent.parent / "docs" / "your-own-data.md"
SEAMASK = Path(sys.executable).with_name("seamask")
CLASSES = "names: [ship, ship, ship, ship, warship]"  # for ship-types: one that the starter knows, and a new one


class Step(NamedTuple):
    command: str
    seconds: float
    printed: str


def commands() -> list[list[str]]:
    """The lines of each `sh` block on the page."""
    return [block.splitlines() for block in re.findall(r"```sh\n(.*?)```", PAGE.read_text(), re.DOTALL)]


def follow(lines: Iterable[str], folder: Path, edits: Mapping[str, str]) -> Iterator[Step]:
    """`edits` replaces patterns in them. `serve` runs until the end, on free ports that later commands are told of."""
    url: list[str] = []
    with ExitStack() as stack:
        for line in lines:
            for pattern, replacement in edits.items():
                line = re.sub(pattern, replacement, line)
            _, *words = shlex.split(line, comments=True)
            started, printed, serves = time.monotonic(), "", words[0] == "serve"
            more = ["--grpc-port=0", "--http-port=0", "--metrics-port=0"] if serves else []
            more += url if words[0] in ("evaluate", "segment") or "--model" in words else []
            options = {"cwd": folder, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
            process = stack.enter_context(subprocess.Popen([SEAMASK, *words, *more], **options))
            stack.callback(process.terminate)
            for row in process.stdout:
                printed += row
                if serves and row.startswith("Ready:"):
                    url = ["--url", re.search(r"gRPC on ([\d.]+:\d+)", row)[1]]
                    break
            else:
                if process.wait():
                    raise RuntimeError(f"`{line}` failed:\n{printed}")
            yield Step(shlex.join(words), time.monotonic() - started, printed)


def copy_labelled(photos: Iterable[Path], target: Path) -> None:
    target.mkdir()
    (target / "data.yaml").write_text(CLASSES)
    for photo in photos:
        shutil.copy(photo, target)
        shutil.copy(photo.parents[1] / "labels" / f"{photo.stem}.txt", target)


def main(count: int = 100, steps: int = 0) -> None:
    """--count is of photos. With --steps, training is cut to that many."""
    types = data_folder().resolve() / "ship-types"
    photos = sorted((types / "train" / "images").iterdir())
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        copy_labelled(np.random.default_rng(0).choice(photos, count, replace=False), folder / "my-labels")
        copy_labelled((types / "valid" / "images").iterdir(), folder / "others")
        models = {"ships": "before", "harbour": "after"}
        checks = [f"seamask evaluate {model} checks --split train --json {model}.json" for model in models]
        lines, done = [*commands()[0], "seamask dataset import others --out checks", *checks], []
        for step in follow(lines, folder, {r"--minutes \d+": f"--steps {steps}"} if steps else {}):
            print(f"$ seamask {step.command}\n{step.printed}({step.seconds:.0f} s)", flush=True)
            done.append(step)
        reports = [json.loads((folder / f"{model}.json").read_text()) for model in models]
    timed = done[: len(commands()[0])]
    mask_aps = [found[1] for step in timed if (found := re.search(r"Mask AP ([\d.]+) on", step.printed))]
    verbs = [re.match(r"(?:dataset )?(\w+)", step.command)[1] for step in timed]
    seconds = {
        verb: sum(step.seconds for each, step in zip(verbs, timed, strict=True) if each == verb) for verb in verbs
    }
    publish(
        "walkthrough",
        f"{describe_machine()}; {count} photos of `ship-types` with boxes, as `ship` and `warship`. "
        f"The commands above took {sum(seconds.values()) / 60:.1f} minutes.",
        table(("", *seconds), [("Seconds", *(f"{each:.0f}" for each in seconds.values()))]),
        f"Mask AP is on the held-out fifth, whose masks are model-labelled. Box AP is on {reports[0]['photos']} other "
        "photos, against the set's own boxes. The starter has no `warship`, and scores zero on it.",
        table(
            ("Served model", "Mask AP", "Box AP", "Box AP of `ship`", "Box AP of `warship`"),
            [
                (f"`{model}`, {when}", mask_ap, *(f"{each['box']['AP']:.3f}" for each in _with_classes(report)))
                for (model, when), mask_ap, report in zip(models.items(), mask_aps, reports, strict=True)
            ],
        ),
    )


def _with_classes(report: dict) -> list[dict]:
    return [report, report["classes"]["ship"], report["classes"]["warship"]]


if __name__ == "__main__":
    typer.run(main)
