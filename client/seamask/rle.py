"""COCO's compressed run-length encoding, mostly through pycocotools."""

from typing import Any, TypedDict

import numpy as np
from numpy.typing import NDArray
from pycocotools import mask as coco_mask


class Rle(TypedDict):
    size: list[int]  # height, width
    counts: str


def encode(mask: NDArray[np.uint8] | NDArray[np.bool_]) -> Rle:
    return from_pycocotools(coco_mask.encode(np.asfortranarray(mask, np.uint8)))


def from_pycocotools(encoded: Any) -> Rle:
    """pycocotools gives `counts` as bytes, which JSON cannot hold."""
    return Rle(size=list(encoded["size"]), counts=encoded["counts"].decode())


def decode(masks: list[Rle]) -> NDArray[np.bool_]:
    """One or more masks of one size, as bool [N, H, W]. Only the columns that a mask reaches are written to."""
    height, width = masks[0]["size"]
    stack = np.zeros((len(masks), width, height), bool).transpose(0, 2, 1)
    for whole, mask in zip(stack, masks, strict=True):
        left, strip = columns(mask)
        whole[:, left : left + strip.shape[1]] = strip
    return stack


def columns(mask: Rle) -> tuple[int, NDArray[np.bool_]]:
    """The first column that `mask` reaches, and as bool [H, w] those from there to its last."""
    (height, width), runs = mask["size"], _runs(mask["counts"])
    if runs.min(initial=0) < 0 or runs.sum(dtype=float) > height * width:
        raise ValueError(f"the runs of this RLE do not fit its size of {height, width}")
    if len(runs) < 2:
        return 0, np.zeros((height, 0), bool)
    left, runs[0] = divmod(runs[0], height)
    runs = runs[: len(runs) // 2 * 2]  # to the last that is inside
    runs = np.append(runs, -runs.sum() % height)
    return int(left), (np.arange(len(runs)) % 2 == 1).repeat(runs).reshape(-1, height).T


def _runs(counts: str) -> NDArray[np.int64]:
    """The lengths of the runs, outside and inside by turns. pycocotools does not show them.

    A number is written five bits to a character, lowest first and signed. A sixth bit says that more follow.
    From the fourth on, each is a difference from the one two before.
    """
    codes = np.frombuffer(counts.encode(), np.uint8).astype(np.int64) - ord("0")
    lasts = np.flatnonzero(codes < 32)
    firsts = np.append(0, lasts + 1)[:-1]
    digits = np.where((codes & 48) == 16, codes - 32, codes & 31)
    runs = np.add.reduceat(digits << 5 * (np.arange(len(codes)) - firsts.repeat(lasts + 1 - firsts)), firsts)
    runs[1::2], runs[2::2] = runs[1::2].cumsum(), runs[2::2].cumsum()
    return runs


def boxes(masks: list[Rle]) -> NDArray[np.float32]:
    """The tight box of each mask, as [N, 4]: x0, y0, x1, y1."""
    xyxy = np.asarray(coco_mask.toBbox(masks), np.float32).reshape(-1, 4)
    xyxy[:, 2:] += xyxy[:, :2]
    return xyxy
