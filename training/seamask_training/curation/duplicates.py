"""Photos that look alike, found through an index of nearest neighbours and not by comparing every pair."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from seamask import rle
from seamask.terminal import progress
from seamask_serving import frames
from seamask_training.data.dataset import Photo, Splits

THUMBNAIL = 48
FREQUENCIES = 12  # each way
NEIGHBOURS = 8
ALIKE = 0.85  # the correlation of two fingerprints
CLOSE_UP = 384  # the side at which objects are compared
SAME_OBJECT = 0.7  # the correlation inside its box


class Pair(NamedTuple):
    earlier: int
    later: int
    mirrored: bool


class Copy(NamedTuple):
    dropped: Photo
    kept: Photo
    exact: bool


def look_alikes(photos: Sequence[Photo]) -> list[Pair]:
    """Pairs that show the same view, whatever their size, proportions, exposure or compression, mirrored or not."""
    prints = np.array([_fingerprint(photo) for photo in progress(photos, "Comparing photos", len(photos))])
    own = prints.reshape(len(photos), -1)
    flipped = (prints * np.float32(-1) ** np.arange(FREQUENCIES, dtype=np.float32)).reshape(own.shape)
    cv2.setRNGSeed(0)
    index = cv2.flann.Index(own, {"algorithm": 1, "trees": 8})  # randomised k-d trees
    pairs = {}
    for mirrored, queries in ((True, flipped), (False, own)):
        nearest, _ = index.knnSearch(queries, min(NEIGHBOURS, len(photos)), params={"checks": 256})
        for one, others in enumerate(np.asarray(nearest).tolist()):
            for other in others:
                if other != one and queries[one] @ own[other] >= ALIKE:
                    pairs[min(one, other), max(one, other)] = mirrored
    return [Pair(*indices, mirrored) for indices, mirrored in sorted(pairs.items())]


def dedupe(splits: Splits) -> tuple[Splits, list[Copy]]:
    """Of copies, the one outside `train` stays; then the one with most objects; then the largest."""

    def rank(entry: tuple[str, Photo]) -> tuple[bool, int, int]:
        name, photo = entry
        return name == "train", -len(photo.outlines), -int(np.prod(photo.labelled_size or 0))

    entries = [(name, photo) for name, split in splits.items() for photo in split.photos]
    copies: dict[Photo, Copy] = {}
    by_content: dict[bytes, Photo] = {}
    for _, photo in sorted(entries, key=rank):
        first = by_content.setdefault(hashlib.sha256(photo.path.read_bytes()).digest(), photo)
        if first is not photo:
            copies[photo] = Copy(photo, first, exact=True)
    photos = list(by_content.values())
    for earlier, later, mirrored in look_alikes(photos):
        kept, dropped = photos[earlier], photos[later]
        if kept not in copies and dropped not in copies and _same_objects(kept, dropped, mirrored):
            copies[dropped] = Copy(dropped, kept, exact=False)
    rest = {name: replace(each, photos=[p for p in each.photos if p not in copies]) for name, each in splits.items()}
    return rest, list(copies.values())


def _grey(photo: Photo, side: int) -> NDArray[np.float32]:
    pixels = frames.resize(photo.decode((2 * side, 2 * side))[0], (side, side))
    return np.asarray(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), np.float32)


def _fingerprint(photo: Photo) -> NDArray[np.float32]:
    """Low frequencies, evened out so that the horizon, which every photo of the sea has, does not decide."""
    spectrum = np.asarray(cv2.dct(_grey(photo, THUMBNAIL)))[:FREQUENCIES, :FREQUENCIES]
    weighted = spectrum * np.hypot(*np.indices(spectrum.shape))
    evened = np.sign(weighted) * np.abs(weighted) ** 0.7
    return np.asarray(evened / max(np.linalg.norm(evened), 1e-3), np.float32)


_close_up = lru_cache(32)(_grey)


def _same_objects(one: Photo, other: Photo, mirrored: bool) -> bool:
    """Two frames of a fixed camera look alike, but are no copies if either has an object that the other lacks."""
    for labelled, compared in ((one, other), (other, one)):
        for outline in labelled.outlines:
            box = rle.boxes([outline.mask])[0] / (outline.mask["size"][::-1] * 2) * CLOSE_UP
            x0, y0, x1, y1 = (box + np.array([-2, -2, 3, 3])).clip(min=0).astype(int)
            views = _close_up(labelled, CLOSE_UP), _close_up(compared, CLOSE_UP)[:, :: -1 if mirrored else 1]
            a, b = (frames.resize(np.ascontiguousarray(view[y0:y1, x0:x1]), (8, 8)).ravel() for view in views)  # type: ignore[arg-type]
            a, b = a - a.mean(), b - b.mean()
            if 2 * a @ b < SAME_OBJECT * (a @ a + b @ b) - 100:
                return False
    return True
