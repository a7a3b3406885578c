"""Scoring a model while it trains."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest

import numpy as np

from seamask import rle
from seamask.images import Size
from seamask_serving.frames import Frame
from seamask_training import scoring
from seamask_training.data.dataset import Outline, Photo
from seamask_training.models.segmenter import Segmenter
from seamask_training.predictor import predict
from seamask_training.scenes.composer import Augmentation, Composer

MAX_PHOTOS = 300
PHOTOS_PER_SCENE = 2


@dataclass(frozen=True)
class Verdict:
    metrics: scoring.Metrics  # on the labelled photos alone
    score_threshold: float  # on those, the backgrounds and the scenes
    photos: list[tuple[Photo, scoring.Case]]


class Validation:
    """Photos and backgrounds that training never sees, and scenes composed from them as training's are."""

    def __init__(
        self,
        photos: Sequence[Photo],
        backgrounds: Sequence[Photo],
        classes: Sequence[str],
        input_size: Size,
        augmentation: Augmentation,
    ) -> None:
        shuffled = [photos[index] for index in np.random.default_rng(0).permutation(len(photos))]
        self.photos, self.backgrounds = shuffled[:MAX_PHOTOS], backgrounds[:MAX_PHOTOS]
        self.classes, self.input_size = classes, input_size
        self.composer = Composer(self.photos, self.backgrounds, classes, input_size, augmentation, cached_photos=0)

    def run(self, model: Segmenter, limit_s: float) -> Verdict:
        """Stops after `limit_s`, with the photos that it has reached."""
        deadline = time.monotonic() + limit_s
        photos, extras = [], []
        for photo, extra in zip_longest(self.photos, self._extras()):
            if photo:
                found = predict(model, photo.frame(self.input_size), self.classes)
                photos.append((photo, scoring.Case(photo.outlines, found)))
            if extra:
                extras.append(scoring.Case(extra[1], predict(model, extra[0], self.classes)))
            if time.monotonic() > deadline and any(photo.outlines for photo, _ in photos):
                break
        cases = [case for _, case in photos]
        threshold = scoring.best_threshold(cases + extras, self.classes)
        return Verdict(scoring.metrics(cases, self.classes), threshold, photos)

    def _extras(self) -> Iterator[tuple[Frame, list[Outline]]]:
        rng = np.random.default_rng(0)
        for background, turn in zip_longest(self.backgrounds, range(len(self.photos) // PHOTOS_PER_SCENE)):
            if background:
                yield background.frame(self.input_size), []
            if turn is not None:
                scene = self.composer.compose(self.input_size, rng)
                outlines = [Outline(self.classes[id_], rle.encode(mask)) for id_, mask in scene.visible_objects()]
                yield Frame(scene.pixels, scene.size, scene.size), outlines
