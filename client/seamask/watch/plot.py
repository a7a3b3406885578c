"""Coverage and ship counts over time, from the files that `watch` wrote."""

import json
import math
from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import dates, font_manager
from matplotlib.figure import Figure
from matplotlib.text import Text

from seamask.errors import SeamaskError
from seamask.files import replacing
from seamask.terminal import err, printable

MEASURES = {"algae_coverage": ("Algae, % of the water", 100), "ships": ("Ships", 1)}
MOST_POINTS = 2000


class Series:
    """Means over buckets of time, which widen as rows come, so that months of frames take no more memory than a day."""

    def __init__(self) -> None:
        self.step_s = 0.125
        self.buckets: dict[int, tuple[float, int]] = {}

    def add(self, time_s: float, total: float, count: int = 1) -> None:
        key = math.floor(time_s / self.step_s)
        before = self.buckets.get(key, (0.0, 0))
        self.buckets[key] = before[0] + total, before[1] + count
        if len(self.buckets) > MOST_POINTS:
            finer, step_s, self.buckets = self.buckets, self.step_s, {}
            self.step_s *= 2
            for key, bucket in finer.items():
                self.add(key * step_s, *bucket)

    def line(self) -> tuple[list[datetime], list[float]]:
        """It breaks where the camera gave nothing for a while."""
        keys = sorted(self.buckets)
        longest = 10 * np.median(np.diff(keys)) if len(keys) > 1 else math.inf
        points = []
        for previous, key in zip([keys[0], *keys], keys, strict=False):
            total, count = self.buckets[key]
            points += [(key, math.nan)] * bool(key - previous > longest) + [(key, total / count)]
        return [datetime.fromtimestamp(key * self.step_s, UTC) for key, _ in points], [value for _, value in points]


def plot(source: Path, target: Path) -> None:
    """`source` is a folder that `watch` wrote, or one of its frames files."""
    series: dict[str, dict[str, Series]] = defaultdict(lambda: defaultdict(Series))
    for time_s, camera, values in _read(sorted(source.glob("frames*.jsonl")) if source.is_dir() else [source]):
        for measure, value in values.items():
            series[measure][camera].add(time_s, value * MEASURES[measure][1])
    if not series:
        raise SeamaskError(f"{source} holds no frame's row; give the --out folder of `seamask watch`")
    figure = Figure((11, 1 + 3 * len(series)), layout="constrained")
    panels = figure.subplots(len(series), sharex=True, squeeze=False)[:, 0]
    for panel, measure in zip(panels, sorted(series), strict=True):
        cameras = dict(sorted(series[measure].items()))
        lines = [panel.plot(*each.line(), marker=".", markersize=2, linewidth=1)[0] for each in cameras.values()]
        for label in panel.legend(lines, map(printable, cameras), loc="upper left", bbox_to_anchor=(1, 1)).get_texts():
            _make_legible(label)
        panel.set(ylabel=MEASURES[measure][0], ylim=(0, None))
        panel.grid(alpha=0.3)
    panels[-1].xaxis.set_major_formatter(dates.ConciseDateFormatter(panels[-1].xaxis.get_major_locator()))  # type: ignore[no-untyped-call]
    panels[-1].set_xlabel("UTC")
    if target.suffix.lower().lstrip(".") not in figure.canvas.get_supported_filetypes():
        raise SeamaskError(f"--out must end in .png, .svg or .pdf, and {target} does not")
    target.parent.mkdir(parents=True, exist_ok=True)
    with replacing(target) as partial:
        figure.savefig(partial, dpi=110)


def _make_legible(label: Text) -> None:
    """Letters that the usual font lacks come from any that is installed, or else are spelt out."""
    fonts = [each for each in font_manager.fontManager.ttflist if (each.style, each.weight) == ("normal", 400)]
    missing = set(label.get_text())
    families: list[str] = []
    for font in sorted(fonts, key=lambda each: (each.name != "DejaVu Sans", each.name)):
        if missing and not font.name.startswith("Last Resort"):  # which has a box for every letter
            has_glyph = font_manager.get_font(font.fname).get_char_index
            if present := {letter for letter in missing if has_glyph(ord(letter))}:
                missing, families = missing - present, [*families, font.name]
    text = "".join(ascii(letter)[1:-1] if letter in missing else letter for letter in label.get_text())
    label.set(text=text, fontfamily=families or None, parse_math=False)


def _read(paths: list[Path]) -> Iterator[tuple[float, str, dict[str, Any]]]:
    for path in paths:
        skipped = []
        with path.open(encoding="utf-8-sig", errors="replace") as lines:
            for number, line in enumerate(lines, start=1):
                try:
                    row = json.loads(line)
                    values = {measure: float(row[measure]) for measure in MEASURES if measure in row}
                    yield datetime.fromisoformat(row["time"]).timestamp(), str(row["source"]), values
                except (ValueError, KeyError, TypeError):
                    skipped += [number] * bool(line.strip())
        if skipped:
            err.print(f"{path}: skipped {len(skipped)} line(s) that hold no frame's row, first line {skipped[0]}")
