"""Dividing photos into splits, so that validation shows nothing that training has seen."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import PurePosixPath

import numpy as np

from seamask.terminal import err
from seamask_training.curation.duplicates import look_alikes
from seamask_training.curation.editing import joined
from seamask_training.data.dataset import Photo, Splits
from seamask_training.errors import DatasetError

ROBOFLOW_SUFFIX = re.compile(r"_[a-z]+\.rf\.[0-9a-z]+$", re.I)  # its altered copies of a photo share what is before it
FRAME_NUMBER = re.compile(r"(?:[-_ .T:]*\d{4}(?:[-_ .T:]?\d\d){2,}[-_.\dZ]*|[-_ .]*\d+)(?:~\d+)?$")  # or a time
HANDHELD = re.compile(r"|img|image|photo|pic|dsc[a-z]?|pxl|p", re.I)


def split(splits: Splits, shares: Mapping[str, float], seed: int, by_camera: bool) -> Splits:
    whole = joined(list(splits.values()))
    photos = sorted(whole.photos, key=lambda photo: (photo.name, photo.path))
    shares = {name: share for name, share in shares.items() if share}
    links = [pair[:2] for pair in look_alikes(photos)] + _sharing(_original(photo) for photo in photos)
    sides = None
    if by_camera and (cameras := _sharing(camera(photo) for photo in photos)):
        sides = _assign(_groups(photos, links + cameras), shares, seed)
        if not sides or _classes(sides["train"]) != _classes(photos):
            err.print("There are too few cameras to keep each on one side, so only look-alikes are kept together.")
            sides = None
    if not (sides := sides or _assign(_groups(photos, links), shares, seed)):
        raise DatasetError(f"the photos show too few different views for {len(shares)} splits; add other views")
    return {name: replace(whole, photos=side) for name, side in sides.items()}


def camera(photo: Photo) -> str | None:
    """Its folder, or else its name without the frame's number or time."""
    path = PurePosixPath(_original(photo))
    if path.parent.name:
        return str(path.parent)
    prefix = FRAME_NUMBER.sub("", path.name)
    return None if HANDHELD.fullmatch(prefix) else prefix


def _original(photo: Photo) -> str:
    return ROBOFLOW_SUFFIX.sub("", str(PurePosixPath(photo.name.replace("\\", "/")).with_suffix("")))


def _sharing(keys: Iterable[Hashable]) -> list[tuple[int, int]]:
    """Links from each index to the first with the same key."""
    first: dict[Hashable, int] = {}
    return [(first[key], index) for index, key in enumerate(keys) if key and first.setdefault(key, index) != index]


def _groups(photos: Sequence[Photo], links: Iterable[tuple[int, int]]) -> list[list[Photo]]:
    members = [[index] for index in range(len(photos))]  # those that are linked come to share one list
    for one, other in links:
        small, large = sorted((members[one], members[other]), key=len)
        if small is not large:
            large += small
            for index in small:
                members[index] = large
    return [[photos[index] for index in group] for first, group in enumerate(members) if group[0] == first]


def _classes(photos: Iterable[Photo]) -> set[str]:
    return {outline.class_name for photo in photos for outline in photo.outlines}


def _assign(groups: list[list[Photo]], shares: Mapping[str, float], seed: int) -> dict[str, list[Photo]] | None:
    """Each group goes where its classes are most wanting: large groups first, then rare classes."""
    if len(groups) < len(shares):
        return None
    contents = [Counter(name for photo in group for name in _classes([photo]) or [""]) for group in groups]
    totals: Counter[str] = Counter()
    for content in contents:
        totals.update(content)
    order = sorted(
        np.random.default_rng(seed).permutation(len(groups)).tolist(),
        key=lambda index: (-len(groups[index]).bit_length(), min(totals[name] for name in contents[index])),
    )
    sides: dict[str, list[Photo]] = {name: [] for name in shares}
    held: dict[str, Counter[str]] = {name: Counter() for name in shares}
    for turn, index in enumerate(order):
        empty = [name for name, side in sides.items() if not side]
        fullness = {
            side: sum(
                (held[side][name] + count / 2) * count / totals[name] ** 2 for name, count in contents[index].items()
            )
            / shares[side]
            for side in (empty if len(empty) == len(order) - turn else shares)
        }
        chosen = min(fullness, key=fullness.__getitem__)
        sides[chosen] += groups[index]
        held[chosen].update(contents[index])
    return sides
