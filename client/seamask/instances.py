"""The result type: the objects found in one image."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, TypedDict

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image

from seamask import drawing, images, rle
from seamask.contract import ALGAE_CLASSES
from seamask.coverage import share_covered
from seamask.errors import BadImageError
from seamask.rle import Rle

if TYPE_CHECKING:
    import supervision


class CocoResult(TypedDict):
    image_id: int
    category_id: int
    score: float
    bbox: list[float]
    segmentation: Rle


@dataclass(frozen=True, eq=False)
class Instances:
    """Parallel arrays with one row for each object, best score first."""

    xyxy: NDArray[np.float32]  # [N, 4]: x0, y0, x1, y1 in pixels
    confidence: NDArray[np.float32]
    class_id: NDArray[np.int32]
    class_name: NDArray[np.str_]
    rle: list[Rle]  # COCO's compressed RLE, as pycocotools takes it
    image_size: tuple[int, int]  # height, width
    truncated: bool = False  # the model's slots ran out, so there may be more objects

    def __post_init__(self) -> None:
        lengths = [len(column) for column in (self.xyxy, self.confidence, self.class_id, self.class_name, self.rle)]
        if len(set(lengths)) > 1:
            raise ValueError(f"the parallel arrays differ in length: {lengths}")

    def __len__(self) -> int:
        return len(self.rle)

    def __getitem__(self, index: int | slice | Sequence[int] | NDArray[Any]) -> Instances:
        """The rows at an index, a slice, a list of indices or a boolean mask."""
        rows = np.atleast_1d(np.arange(len(self))[index])
        return replace(
            self,
            xyxy=self.xyxy[rows],
            confidence=self.confidence[rows],
            class_id=self.class_id[rows],
            class_name=self.class_name[rows],
            rle=[self.rle[row] for row in rows],
        )

    def __iter__(self) -> Iterator[Instances]:
        return (self[row] for row in range(len(self)))

    def masks(self) -> NDArray[np.bool_]:
        """The masks as bool [N, H, W], decoded on each call."""
        return rle.decode(self.rle) if self.rle else np.zeros((0, *self.image_size), bool)

    def coverage(self, water: ArrayLike | None = None) -> dict[str, float]:
        """For each class that was found, the share of the frame that it covers, from 0 to 1.

        `water` is a polygon of (x, y) points in pixels, to measure in place of the frame.
        """
        return {name: self._share([name], water) for name in sorted(set(self.class_name.tolist()))}

    def algae_coverage(self, water: ArrayLike | None = None) -> float:
        """The same share for Ulva prolifera and Sargassum together. A disturbance is not algae."""
        return self._share(ALGAE_CLASSES, water)

    def _share(self, classes: Sequence[str], water: ArrayLike | None) -> float:
        return share_covered(self[np.isin(self.class_name, classes)].rle, self.image_size, water)

    def to_coco(self, image_id: int = 1) -> list[CocoResult]:
        """Rows for `json.dump` or pycocotools' `loadRes`. `category_id` is `class_id` + 1."""
        return [
            CocoResult(
                image_id=image_id, category_id=class_id + 1, score=score, bbox=[x0, y0, x1 - x0, y1 - y0],
                segmentation=mask.copy(),
            )
            for (x0, y0, x1, y1), score, class_id, mask in zip(
                self.xyxy.tolist(), self.confidence.tolist(), self.class_id.tolist(), self.rle, strict=True
            )
        ]  # fmt: skip

    def draw(self, image: images.ImageSource) -> Image.Image:
        """A new RGB picture of `image` with each object tinted, outlined and named."""
        picture = images.load(image)
        if (picture.height, picture.width) != self.image_size:
            raise BadImageError(
                f"the image's height and width are {picture.height, picture.width}, the masks' {self.image_size}"
            )
        labels = [f"{name} {score:.2f}" for name, score in zip(self.class_name, self.confidence, strict=True)]
        drawing.draw_objects(picture, self.rle, labels)
        return picture

    def to_supervision(self) -> supervision.Detections:
        """The same objects as `supervision.Detections`. Needs `pip install supervision`."""
        import supervision

        return supervision.Detections(
            xyxy=self.xyxy,
            mask=self.masks(),
            confidence=self.confidence,
            class_id=self.class_id,
            data={"class_name": self.class_name},
        )
