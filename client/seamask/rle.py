"""COCO's compressed run-length encoding, through pycocotools."""

import warnings
from typing import Any, TypedDict

import numpy as np
from numpy.typing import NDArray
from pycocotools import mask as coco_mask

# pycocotools 2.0.11 trips this harmless warning on NumPy 2, at every decode.
warnings.filterwarnings("ignore", "__array__ implementation", DeprecationWarning, "pycocotools")


class Rle(TypedDict):
    size: list[int]  # height, width
    counts: str


def encode(mask: NDArray[np.uint8] | NDArray[np.bool_]) -> Rle:
    return from_pycocotools(coco_mask.encode(np.asfortranarray(mask, np.uint8)))


def from_pycocotools(encoded: Any) -> Rle:
    """pycocotools gives `counts` as bytes, which JSON cannot hold."""
    return Rle(size=list(encoded["size"]), counts=encoded["counts"].decode())


def decode(masks: list[Rle]) -> NDArray[np.bool_]:
    """One or more masks of one size, as bool [N, H, W]."""
    stack: NDArray[np.uint8] = coco_mask.decode(masks)
    return stack.view(bool).transpose(2, 0, 1)


def boxes(masks: list[Rle]) -> NDArray[np.float32]:
    """The tight box of each mask, as [N, 4]: x0, y0, x1, y1."""
    xyxy = np.asarray(coco_mask.toBbox(masks), np.float32).reshape(-1, 4)
    xyxy[:, 2:] += xyxy[:, :2]
    return xyxy
