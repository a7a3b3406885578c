"""YOLO labels: a text file for each photo, with a box or a polygon on each line, in shares of its width and height."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from seamask.images import Size
from seamask.terminal import progress
from seamask_training.data import shapes
from seamask_training.data.dataset import Outline
from seamask_training.errors import DatasetError
from seamask_training.importing.intake import Intake
from seamask_training.importing.source import Source, split_named

NAME_LISTS = ("classes.txt", "labels.txt", "_classes.txt", "_darknet.labels")
OVERHANG = 0.5  # how far outside the photo a coordinate may lie


@dataclass
class Layout:
    """What `data.yaml` and the files like it say."""

    names: dict[int, str] = field(default_factory=dict)
    folders: dict[tuple[str, ...], str] = field(default_factory=dict)  # the ends of paths, and their splits
    has_keypoints: bool = False


def label_files(source: Source) -> list[Path]:
    return [path for path in source.with_suffix(".txt") if source.twins(path)]


def read(intake: Intake) -> None:
    source = intake.source
    layout, listed = _layout(source), _listed_splits(source)
    intake.classes += [name for _, name in sorted(layout.names.items())]
    if not layout.names:
        intake.notes.append("No data.yaml or classes.txt names the classes, so they are class_0, class_1 and so on.")

    def split_of(photo: Path) -> str | None:
        folders = source.parts(photo)[:-1]
        stated = (split for ending, split in layout.folders.items() if folders[-len(ending) :] == ending)
        return listed.get(photo) or next(stated, None) or source.split_of(photo)

    labelled = label_files(source)
    for path in progress(labelled, "Reading labels", len(labelled)):
        photo, *others = source.twins(path)
        intake.mentioned.update([photo, *others])
        with intake.attempt("photo", path):
            if others:
                raise ValueError(f"it could label {photo.name} or {others[0].name}")
            lines = _lines(path)
            sheet = intake.open(photo, split_of(photo), path)
            for number, line in enumerate(lines, start=1):
                if line := line.partition("#")[0].strip():
                    with intake.attempt("object", path, f"line {number}"):
                        sheet.add(_outline(line, layout, sheet.size))
            if not sheet.outlines and any(line.partition("#")[0].strip() for line in lines):
                del intake.sheets[photo]
                raise ValueError("none of its objects could be read, and it must not pass for an empty photo")
    for path in sorted(set(source.with_suffix(".txt")) - set(labelled)):
        if re.match(rb"\W*\d+[ \t,]+[\d.]", path.read_bytes()[:64]):
            intake.drop("file", path, "no photo has its name")
    unlabelled = [photo for photo in source.photos if photo not in intake.mentioned]
    for photo in unlabelled:
        with intake.attempt("photo", photo):
            intake.open(photo, split_of(photo), photo)
    if unlabelled:
        intake.notes.append(f"{len(unlabelled)} photo(s) have no label file, which in YOLO means no object.")


def _outline(line: str, layout: Layout, size: Size) -> Outline:
    words = line.split()
    if len(words) < 5 or words[0].endswith((",", ";")):
        words = re.split(r"\s*;\s*" if ";" in line else r"[,\s]+", line.strip(",;"))
    index, *values = (float(word.replace(",", ".")) for word in words)
    if not index.is_integer() or index < 0 or (layout.names and index not in layout.names):
        raise ValueError(f"no class has the number {words[0]}")
    name = layout.names.get(int(index), f"class_{index:.0f}")
    values = values[:4] if layout.has_keypoints else values[: len(values) // 2 * 2]  # an odd one is a score or a track
    if len(values) < 4 or not all(-OVERHANG <= value <= 1 + OVERHANG for value in values):
        raise ValueError("it needs four numbers or more after its class, each a share of the photo from 0 to 1")
    pixels = [value * size[1 - axis % 2] for axis, value in enumerate(values)]
    if len(pixels) > 4:
        return Outline(name, shapes.polygons([pixels], size))
    x, y, width, height = pixels
    x0, y0, x1, y1 = (
        max(0, x - width / 2),
        max(0, y - height / 2),
        min(size[1], x + width / 2),
        min(size[0], y + height / 2),
    )
    if x1 <= x0 or y1 <= y0:
        raise ValueError("its box covers no pixel of the photo")
    box = [round(value, 2) for value in (x0, y0, x1 - x0, y1 - y0)]
    return Outline(name, shapes.rectangle(x0, y0, x1, y1, size), bbox=box, box_only=True)


def _lines(path: Path) -> list[str]:
    try:
        return path.read_text("utf-8-sig").splitlines()
    except UnicodeError as error:
        raise ValueError(f"{path.name} is not UTF-8 text; save it as that") from error


def _layout(source: Source) -> Layout:
    layouts: dict[Path, Layout] = {}
    lists = [path for path in source.files if path.name.lower() in NAME_LISTS or path.suffix.lower() == ".names"]
    for group in (source.with_suffix(".yaml", ".yml"), [path for path in lists if not source.twins(path)]):
        for path in group:
            try:
                if layout := _from_list(path) if path in lists else _from_yaml(path):
                    layouts[path] = layout
            except (ValueError, RecursionError, yaml.YAMLError) as error:
                raise DatasetError(f"cannot read the classes in {Path(*source.parts(path))}: {error}") from error
        if layouts:
            break
    (first, layout), *others = layouts.items() or [(source.root, Layout())]
    for path, other in others:
        if other.names != layout.names:
            one, two = (Path(*source.parts(each)) for each in (first, path))
            raise DatasetError(f"{one} and {two} name different classes; import their folders one at a time")
    return layout


def _from_list(path: Path) -> Layout:
    return Layout({index: name for index, name in enumerate(_lines(path)) if name.strip()})


def _from_yaml(path: Path) -> Layout | None:
    content = yaml.load(path.read_bytes(), yaml.BaseLoader)  # all text, so that a class called `no` stays one
    if not isinstance(content, dict) or "names" not in content:
        return None
    names: Any = dict(enumerate(content["names"])) if isinstance(content["names"], list) else content["names"]
    if not isinstance(names, dict) or not all(isinstance(name, str) for name in names.values()):
        raise ValueError("`names` is neither a list of names nor a table of them by number")
    layout = Layout({int(index): name for index, name in names.items()}, has_keypoints="kpt_shape" in content)
    for key, value in content.items():
        for written in value if isinstance(value, list) else [value]:
            if (split := split_named([key])) and isinstance(written, str):
                # Roboflow writes ../train/images for a folder that is beside the file.
                ending = tuple(part for part in re.split(r"[/\\]", written) if part.strip("."))[-2:]
                if ending and (split == "train" or ending not in layout.folders):
                    layout.folders[ending] = split
    if len(layout.folders) == 1:  # one folder for everything says nothing
        layout.folders.clear()
    return layout


def _listed_splits(source: Source) -> dict[Path, str]:
    """From `train.txt` and its like, which list photos."""
    splits = {}
    for path in source.with_suffix(".txt"):
        if (split := split_named([path.stem])) and not source.twins(path):
            for line in path.read_text("utf-8-sig", "replace").splitlines():
                with suppress(FileNotFoundError, ValueError):
                    splits[source.locate(line, path, split)] = split
    return splits
