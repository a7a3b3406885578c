"""What a dataset holds, in figures and pictures."""

import warnings
from collections import Counter
from itertools import zip_longest
from pathlib import Path

import numpy as np
from pycocotools import mask as coco_mask
from rich.box import SIMPLE_HEAD
from rich.table import Table
from rich.text import Text

from seamask import rle
from seamask.terminal import printable
from seamask_training import sheets
from seamask_training.data.dataset import Outline, Photo, Splits

SHEET_PHOTOS = 24
PLOTTED_CLASSES = 20
COLUMNS = ("objects", "small", "medium", "large", "box only", "model-labelled")


def _kinds(outline: Outline) -> list[str]:
    """The columns that it counts in. The sizes are COCO's."""
    area = coco_mask.area(outline.mask)
    size = "small" if area < 32**2 else "medium" if area < 96**2 else "large"
    return ["objects", size, *["box only"] * outline.box_only, *["model-labelled"] * outline.model_labelled]


def as_table(splits: Splits) -> Table:
    table = Table(box=SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True, padding=0)
    for title in ("split", "class"):
        table.add_column(title, overflow="fold")
    for title in ("photos", *COLUMNS):
        table.add_column(title.replace(" ", "\n").replace("-", "-\n"), justify="right", no_wrap=True)
    for name, split in splits.items():
        if not split.photos:
            continue
        photos = Counter(each for photo in split.photos for each in {row.class_name for row in photo.outlines})
        counts = Counter(
            (row.class_name, kind) for photo in split.photos for row in photo.outlines for kind in _kinds(row)
        )
        totals = [sum(counts[each, kind] for each in photos) for kind in COLUMNS]
        table.add_row(Text(printable(name)), "(all)", *map(str, [len(split.photos), *totals]))
        for each in filter(photos.get, split.classes):
            table.add_row(
                "", Text(printable(each)), *map(str, [photos[each], *(counts[each, kind] for kind in COLUMNS)])
            )
        if empty := sum(not photo.outlines for photo in split.photos):
            table.add_row("", "(none)", str(empty))
    return table


def save_pictures(splits: Splits, folder: Path) -> list[Path]:
    photos = [photo for split in splits.values() for photo in split.photos]
    plots, sheet = folder / "plots.png", folder / "labels.jpg"
    sheets.save(sheet, [sheets.tile(sheets.labelled(photo)) for photo in _of_every_class(photos)])
    _save_plots(plots, photos)
    return [plots, sheet]


def _of_every_class(photos: list[Photo]) -> list[Photo]:
    by_class: dict[str, list[Photo]] = {}
    for index in np.random.default_rng(0).permutation(len(photos)):
        for name in dict.fromkeys(row.class_name for row in photos[index].outlines) or [""]:
            by_class.setdefault(name, []).append(photos[index])
    in_turn = (photo for turn in zip_longest(*(each[:SHEET_PHOTOS] for each in by_class.values())) for photo in turn)
    return list(dict.fromkeys(filter(None, in_turn)))[:SHEET_PHOTOS]


def _save_plots(path: Path, photos: list[Photo]) -> None:
    from matplotlib.figure import Figure

    outlines = [row for photo in photos for row in photo.outlines]
    boxes = np.array([rle.boxes([row.mask])[0] / (row.mask["size"][::-1] * 2) for row in outlines]).reshape(-1, 4)
    common = Counter(row.class_name for row in outlines).most_common(PLOTTED_CLASSES)[::-1]
    figure = Figure(figsize=(16, 4), layout="constrained")
    classes, crowding, sizes, places = figure.subplots(1, 4)
    classes.barh(range(len(common)), [count for _, count in common])
    classes.set_yticks(range(len(common)), [printable(name) for name, _ in common], parse_math=False)
    classes.set(title="Objects by class")
    crowding.bar(*np.unique([len(photo.outlines) for photo in photos], return_counts=True))
    crowding.set(title="Photos by number of objects")
    sizes.scatter(*(boxes[:, 2:] - boxes[:, :2]).T, s=6, alpha=0.4)
    sizes.set(title="Size, as a share of the photo", xlabel="width", ylabel="height", xlim=(0, 1), ylim=(0, 1))
    places.hist2d(*((boxes[:, 2:] + boxes[:, :2]) / 2).T, bins=24, range=((0, 1), (0, 1)))
    places.set(title="Where their middles lie", ylim=(1, 0))
    with warnings.catch_warnings(action="ignore"):  # of letters that the font lacks
        figure.savefig(path, dpi=100)
