"""Dividing photos into splits, so that validation shows nothing that training has seen."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import PurePosixPath

import numpy as np

from seamask.terminal import err, printable
from seamask_training.curation.duplicates import are_copies, look_alikes
from seamask_training.curation.editing import joined
from seamask_training.data.dataset import Photo, Splits
from seamask_training.errors import DatasetError

ROBOFLOW_SUFFIX = re.compile(r"_[a-z]+\.rf\.[0-9a-z]+$", re.I)  # its altered copies of a photo share what is before it
FRAME_NUMBER = re.compile(r"(?:[-_ .T:]*\d{4}(?:[-_ .T:]?\d\d){2,}[-_.\dZ]*|[-_ .]*\d+)(?:~\d+)?$")  # or a time
HANDHELD = re.compile(r"|img|image|photo|pic|dsc[a-z]?|pxl|p", re.I)
RUNS = 10  # the stretches of consecutive frames that a camera is cut into, if it must be
LEAST_SHARE = 1 / 4  # of the photos asked for, that a split must get

Link = tuple[int, int]  # two photos that must stay together


def split(splits: Splits, shares: Mapping[str, float], seed: int, by_camera: bool) -> Splits:
    """By the strictest rule that still gives a fair split."""
    whole = joined(list(splits.values()))
    photos = sorted(whole.photos, key=lambda photo: (_naturally(photo.name), photo.path))
    shares = {name: share for name, share in shares.items() if share}
    for concession, links in _rules(photos, by_camera):  # noqa: B007
        sides = _assign(_groups(photos, links), shares, seed)
        if sides and _is_fair(sides, shares, photos):
            break
    if not sides:
        raise DatasetError(f"there are too few different photos for {len(shares)} splits; add more")
    if concession:
        err.print(concession)
    for name, side in sides.items():
        if lacking := sorted(_classes(photos) - _classes(side)):
            err.print(printable(f"{name} has no {', '.join(lacking)}"))
    return {name: replace(whole, photos=side) for name, side in sides.items()}


def _rules(photos: Sequence[Photo], by_camera: bool) -> Iterator[tuple[str, list[Link]]]:
    """Ever fewer links, each with what it gives up."""
    pairs = look_alikes(photos)
    altered = _sharing(ROBOFLOW_SUFFIX.search(_stem(photo)) and _original(photo) for photo in photos)
    alike = altered + [(pair.earlier, pair.later) for pair in pairs]
    cameras = [camera(photo) if by_camera else None for photo in photos]
    yield "", alike + _sharing(cameras)
    runs = _sharing(_runs(cameras))
    yield "There are too few cameras to keep each on one side, so stretches of their frames are divided.", alike + runs
    copies = altered + [(pair.earlier, pair.later) for pair in pairs if are_copies(photos, pair)]
    for links in (copies + runs, copies):
        yield "There are too few views to keep each on one side, so scores will hold for these views only.", links


def _is_fair(sides: Mapping[str, list[Photo]], shares: Mapping[str, float], photos: Sequence[Photo]) -> bool:
    classes = _classes(photos)
    return _classes(sides["train"]) == classes and all(
        len(side) >= LEAST_SHARE * shares[name] * len(photos) and bool(_classes(side)) == bool(classes)
        for name, side in sides.items()
    )


def _naturally(name: str) -> list[str]:
    """So that frame 9 comes before frame 10."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", name)]


def _runs(cameras: Sequence[str | None]) -> Iterator[tuple[str, int] | None]:
    totals, seen = Counter(cameras), Counter[str | None]()
    for name in cameras:
        yield (name, seen[name] * RUNS // totals[name]) if name else None
        seen[name] += 1


def camera(photo: Photo) -> str | None:
    """Its folder, or else its name without the frame's number or time."""
    path = PurePosixPath(_original(photo))
    if path.parent.name:
        return str(path.parent)
    prefix = FRAME_NUMBER.sub("", path.name)
    return None if HANDHELD.fullmatch(prefix) else prefix


def _stem(photo: Photo) -> str:
    return str(PurePosixPath(photo.name.replace("\\", "/")).with_suffix(""))


def _original(photo: Photo) -> str:
    return ROBOFLOW_SUFFIX.sub("", _stem(photo))


def _sharing(keys: Iterable[Hashable]) -> list[Link]:
    """Links from each index to the first with the same key."""
    first: dict[Hashable, int] = {}
    return [(first[key], index) for index, key in enumerate(keys) if key and first.setdefault(key, index) != index]


def _groups(photos: Sequence[Photo], links: Iterable[Link]) -> list[list[Photo]]:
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
