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
from seamask_training.importing.source import Source, path_parts, split_named

NAME_LISTS = ("classes.txt", "labels.txt", "_classes.txt", "_darknet.labels")
OVERHANG = 0.5  # how far outside the photo a coordinate may lie


@dataclass
class Layout:
    """What `data.yaml` and the files like it say."""

    names: dict[int, str] = field(default_factory=dict)
    folders: dict[tuple[str, ...], str] = field(default_factory=dict)  # the ends of paths, and their splits
    has_keypoints: bool = False


def label_files(source: Source) -> dict[Path, list[Path]]:
    """Each with the photos of its name. They are sought in other folders only if none is where YOLO would look."""
    texts = source.with_suffix(".txt")
    near = {path: twins for path in texts if (twins := source.twins(path))}
    return near or {path: twins for path in texts if (twins := source.twins(path, anywhere=True))}


def looks_like_labels(path: Path) -> bool:
    return bool(re.match(rb"\W*\d+[ \t,]+[\d.]", path.read_bytes()[:64]))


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

    labelled, with_extras = label_files(source), []
    for path, (photo, *others) in progress(labelled.items(), "Reading labels", len(labelled)):
        intake.mentioned.update([photo, *others])
        with intake.attempt("photo", path):
            if others:
                raise ValueError(f"it could label {source.name(photo)} or {source.name(others[0])}")
            lines = _lines(path)
            sheet = intake.open(photo, split_of(photo), path)
            for number, line in enumerate(lines, start=1):
                if line := line.partition("#")[0].strip():
                    sheet.has_objects = True
                    with intake.attempt("object", path, f"line {number}"):
                        index, *values = _numbers(line)
                        used = 4 if layout.has_keypoints else len(values) // 2 * 2
                        sheet.add(_outline(index, values[:used], layout, sheet.size))
                        with_extras += [f"{source.name(path)}, line {number}"] * (used < len(values))
    if with_extras:
        intake.notes.append(
            f"{len(with_extras)} line(s) end in a score, a track or keypoints, which are ignored: see {with_extras[0]}."
        )
    for path in source.with_suffix(".txt"):
        if path not in labelled and looks_like_labels(path):
            intake.drop("file", path, "no photo has its name")
    folders = {photo.parent for photo in intake.mentioned}
    unlabelled = [
        photo
        for photo in source.photos
        if photo not in intake.mentioned and (photo.parent in folders or photo in listed)
    ]
    for photo in unlabelled:
        with intake.attempt("photo", photo):
            intake.open(photo, split_of(photo), photo)
    if unlabelled:
        intake.notes.append(f"{len(unlabelled)} photo(s) have no label file, which in YOLO means no object.")


def _numbers(line: str) -> list[float]:
    """Spreadsheets part them with commas or semicolons, and some countries write a decimal comma."""
    words = line.split()
    if len(words) < 5 or words[0].endswith((",", ";")):
        words = re.split(r"\s*;\s*" if ";" in line else r"[,\s]+", line.strip(",;"))
    try:
        return [float(word.replace(",", ".")) for word in words]
    except ValueError:
        raise ValueError(f"it is not a row of numbers: {line[:40]!r}") from None


def _outline(index: float, values: list[float], layout: Layout, size: Size) -> Outline:
    if not index.is_integer() or index < 0 or (layout.names and index not in layout.names):
        raise ValueError(f"no class has the number {index:g}")
    name = layout.names.get(int(index), f"class_{index:.0f}")
    if len(values) < 4 or not all(-OVERHANG <= value <= 1 + OVERHANG for value in values):
        raise ValueError("it needs four numbers or more after its class, each a share of the photo from 0 to 1")
    pixels = [value * size[1 - axis % 2] for axis, value in enumerate(values)]
    if len(pixels) > 4:
        return Outline(name, shapes.polygons([pixels], size))
    x, y, width, height = pixels
    x0, x1 = max(0, x - width / 2), min(size[1], x + width / 2)
    y0, y1 = max(0, y - height / 2), min(size[0], y + height / 2)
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
                raise DatasetError(f"cannot read the classes in {source.name(path)}: {error}") from error
        if layouts:
            break
    (first, layout), *others = layouts.items() or [(source.root, Layout())]
    for path, other in others:
        if other.names != layout.names:
            one, two = source.name(first), source.name(path)
            raise DatasetError(f"{one} and {two} name different classes; import their folders one at a time")
    return layout


def _from_list(path: Path) -> Layout:
    return Layout(dict(enumerate(filter(str.strip, _lines(path)))))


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
                ending = tuple(part for part in path_parts(written) if part != "..")[-2:]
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
