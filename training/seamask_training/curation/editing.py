"""Choosing classes, and joining datasets."""

from collections.abc import Sequence
from dataclasses import replace
from unicodedata import normalize

from seamask_training.data.dataset import Split, Splits
from seamask_training.errors import DatasetError


def select(splits: Splits, keep: Sequence[str], renames: Sequence[str], drop_empty: bool) -> Splits:
    """Each of `renames` is OLD=NEW. A class that is renamed is kept."""
    classes = list(dict.fromkeys(name for split in splits.values() for name in split.classes))
    by_spelling = {normalize("NFC", name): name for name in classes}

    def known(name: str) -> str:
        if (spelling := normalize("NFC", name.strip())) not in by_spelling:
            raise DatasetError(f"the dataset has no class {name!r}; its classes are: {', '.join(classes)}")
        return by_spelling[spelling]

    names = {name: name for name in map(known, keep or classes)}
    for pair in renames:
        old, _, new = (part.strip() for part in pair.rpartition("="))
        if not old or not new:
            raise DatasetError(f"write --rename as OLD=NEW, not {pair!r}")
        names |= dict.fromkeys(names if old == "*" else [known(old)], new)

    def edited(split: Split) -> Split:
        photos = []
        for photo in split.photos:
            outlines = [
                row._replace(class_name=names[row.class_name]) for row in photo.outlines if row.class_name in names
            ]
            if outlines or not drop_empty:
                photos.append(replace(photo, outlines=outlines))
        return Split(tuple(dict.fromkeys(names.values())), photos, split.description)

    return {name: edited(split) for name, split in splits.items()}


def merge(datasets: Sequence[Splits]) -> Splits:
    names = dict.fromkeys(name for splits in datasets for name in splits)
    return {name: joined([splits[name] for splits in datasets if name in splits]) for name in names}


def joined(splits: Sequence[Split]) -> Split:
    return Split(
        tuple(dict.fromkeys(name for split in splits for name in split.classes)),
        [photo for split in splits for photo in split.photos],
        "; ".join(dict.fromkeys(split.description for split in splits if split.description)),
    )
