"""Photos that look alike. An index of nearest neighbours proposes a few for each photo, and their detail decides."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from seamask import images, rle
from seamask.terminal import progress
from seamask_training.data.dataset import Photo, Splits

THUMBNAIL = 64
FREQUENCIES = 12  # each way, in a fingerprint
NEIGHBOURS = 6
PROPOSED = 0.6  # the correlation of two fingerprints; a copy cropped by a twentieth on each side has about 0.8
MAX_SHIFT = 0.08  # of the photo's side, for any corner

# Correlations of detail. Of 2,960 photos, sister ships at one spot reach 0.63, and unrelated ones 0.36.
SAME_VIEW = 0.4
SAME_PHOTO = 0.7
ALIGNED = 0.99  # below it, a shift may remain that is large for a small object
SAME_OBJECT = 0.6
CLOSE_UP = 640  # the side at which objects are cut out
PATCH = 24  # and the most at which they are compared

Grey = NDArray[Any]
Warp = NDArray[np.float32]  # [2, 3], affine: from a place in one thumbnail to the same in another


class Pair(NamedTuple):
    earlier: int
    later: int
    likeness: float
    warp: Warp


class Copy(NamedTuple):
    dropped: Photo
    kept: Photo
    exact: bool


def look_alikes(photos: Sequence[Photo]) -> list[Pair]:
    """Pairs that show the same view, whatever their size, exposure or compression, mirrored or slightly cropped."""
    thumbnails = [_grey(photo, THUMBNAIL) for photo in progress(photos, "Reading photos", len(photos))]
    proposed = sorted(set(_proposals(thumbnails)))
    pairs = (
        Pair(earlier, later, *_align(thumbnails[earlier], thumbnails[later], mirrored))
        for earlier, later, mirrored in progress(proposed, "Comparing photos", len(proposed))
    )
    return [pair for pair in pairs if pair.likeness >= SAME_VIEW]


def are_copies(photos: Sequence[Photo], pair: Pair) -> bool:
    return pair.likeness >= SAME_PHOTO and _same_objects(photos[pair.earlier], photos[pair.later], pair.warp)


def dedupe(splits: Splits) -> tuple[Splits, list[Copy]]:
    """Of copies, the one outside `train` stays; then the one with most objects; with fewest bare boxes; the largest."""

    def rank(entry: tuple[str, Photo]) -> tuple[int, ...]:
        name, photo = entry
        boxes = sum(outline.box_only for outline in photo.outlines)
        return name == "train", -len(photo.outlines), boxes, -int(np.prod(photo.labelled_size or 0))

    copies: dict[Photo, Copy] = {}
    by_content: dict[bytes, Photo] = {}
    for _, photo in sorted(((name, photo) for name, split in splits.items() for photo in split.photos), key=rank):
        first = by_content.setdefault(hashlib.sha256(images.encode(photo.path)).digest(), photo)
        if first is not photo:
            copies[photo] = Copy(photo, first, exact=True)
    photos = list(by_content.values())
    while photos:  # more than once, because a photo may have more copies than neighbours
        pairs, before = look_alikes(photos), len(copies)
        for pair in pairs:
            kept, dropped = photos[pair.earlier], photos[pair.later]
            if kept not in copies and dropped not in copies and are_copies(photos, pair):
                copies[dropped] = Copy(dropped, kept, exact=False)
        paired = sorted({index for pair in pairs for index in pair[:2]}) if len(copies) > before else []
        photos = [photos[index] for index in paired if photos[index] not in copies]
    rest = {name: replace(each, photos=[p for p in each.photos if p not in copies]) for name, each in splits.items()}
    return rest, [copy._replace(kept=_survivor(copy.kept, copies)) for copy in copies.values()]


def _survivor(photo: Photo, copies: dict[Photo, Copy]) -> Photo:
    while photo in copies:
        photo = copies[photo].kept
    return photo


def _grey(photo: Photo, side: int) -> Grey:
    pixels, _ = photo.decode((2 * side, 2 * side))
    return _shrunk(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), side, side)


def _shrunk(grey: Grey, width: int, height: int) -> Grey:
    return cv2.resize(grey, (width, height), interpolation=cv2.INTER_AREA)


def _proposals(thumbnails: Sequence[Grey]) -> Iterator[tuple[int, int, bool]]:
    """Two indices, and whether one is to be mirrored."""
    prints = np.array([_fingerprint(each) for each in thumbnails])
    cv2.setRNGSeed(0)
    index = cv2.flann.Index(prints, {"algorithm": 1, "trees": 8})  # randomised k-d trees
    for mirrored in (False, True):
        queries = np.array([_fingerprint(each[:, ::-1]) for each in thumbnails]) if mirrored else prints
        nearest, _ = index.knnSearch(queries, min(NEIGHBOURS, len(prints)), params={"checks": 256})
        for one, others in enumerate(np.asarray(nearest).tolist()):
            for other in others:
                if other != one and queries[one] @ prints[other] >= PROPOSED:
                    yield min(one, other), max(one, other), mirrored


def _fingerprint(thumbnail: Grey) -> NDArray[np.float32]:
    """Low frequencies, evened out so that the horizon, which every photo of the sea has, does not decide."""
    spectrum = np.asarray(cv2.dct(thumbnail.astype(np.float32)))[:FREQUENCIES, :FREQUENCIES]
    weighted = spectrum * np.hypot(*np.indices(spectrum.shape))
    evened = np.sign(weighted) * np.abs(weighted) ** 0.7
    return np.asarray(evened / max(np.linalg.norm(evened), 1e-3), np.float32).ravel()


def _align(one: Grey, other: Grey, mirrored: bool) -> tuple[float, Warp]:
    """Their likeness as they lie, or else once `other` is shifted and stretched to fit."""
    last = THUMBNAIL - 1
    start = np.array([[-1, 0, last] if mirrored else [1, 0, 0], [0, 1, 0]], np.float32)
    inner = np.s_[4:-4, 4:-4]
    best = _likeness(one[inner], _warped(other, start)[inner]), start
    if best[0] < ALIGNED:
        with suppress(cv2.error):  # which says that no fit was found
            until = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 12, 1e-3)
            warp = np.asarray(cv2.findTransformECC(one, other, start.copy(), cv2.MOTION_AFFINE, until)[1], np.float32)
            corners = np.array([[0, 0, last, last], [0, last, 0, last], [1, 1, 1, 1]])
            if np.abs((warp - start) @ corners).max() <= MAX_SHIFT * THUMBNAIL:
                best = max(best, (_likeness(one[inner], _warped(other, warp)[inner]), warp), key=lambda each: each[0])
    return best


def _warped(grey: Grey, warp: Warp) -> Grey:
    scale = len(grey) / THUMBNAIL
    middle = (scale - 1) / 2  # of the first pixel of a thumbnail
    scaled = np.column_stack([warp[:, :2], warp[:, 2] * scale + middle * (1 - warp[:, :2].sum(1))])
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(grey, scaled, grey.shape[::-1], flags=flags, borderMode=cv2.BORDER_REPLICATE)


def _likeness(one: Grey, other: Grey) -> float:
    if np.array_equal(one, other):  # even with no detail
        return 1
    a, b = _detail(one), _detail(other)
    return float(a @ b / (np.linalg.norm(a) * np.linalg.norm(b) + 1e-6))


def _detail(grey: Grey) -> NDArray[np.float32]:
    """Fine structure without level lines such as the horizon. Faint ripples count about as much as a hull's edge."""
    fine = grey - cv2.GaussianBlur(grey.astype(np.float32), (9, 9), 1.5)
    fine -= fine.mean(1, keepdims=True)
    return np.asarray(fine / np.sqrt(cv2.blur(fine * fine, (13, 13)) + 4), np.float32).ravel()


_close_up = lru_cache(32)(_grey)


def _same_objects(one: Photo, other: Photo, warp: Warp) -> bool:
    """Two frames of a fixed camera look alike, but are no copies if either has an object that the other lacks."""
    back = np.asarray(cv2.invertAffineTransform(warp), np.float32)
    for labelled, compared, fit in ((one, other, warp), (other, one, back)):
        if not labelled.outlines:
            continue
        views = _close_up(labelled, CLOSE_UP), _warped(_close_up(compared, CLOSE_UP), fit)
        for outline in labelled.outlines:
            box = rle.boxes([outline.mask])[0] / (outline.mask["size"][::-1] * 2) * CLOSE_UP
            x0, y0, x1, y1 = (box + np.array([-4, -4, 5, 5])).clip(0, CLOSE_UP).astype(int).tolist()
            sides = min(PATCH, (x1 - x0) // 2), min(PATCH, (y1 - y0) // 2)
            if _likeness(*(_shrunk(view[y0:y1, x0:x1], *sides) for view in views)) < SAME_OBJECT:
                return False
    return True
