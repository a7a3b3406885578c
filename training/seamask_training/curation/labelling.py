"""Labels made by a model: masks from boxes, or first labels for new photos."""

import hashlib
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from pycocotools import mask as coco_mask

from seamask import images, rle
from seamask.client import Client
from seamask.errors import BadImageError
from seamask.files import replacing
from seamask.terminal import err, printable, progress
from seamask_training.data import dataset
from seamask_training.data.dataset import Outline, Photo, Split, Splits
from seamask_training.data.draft import Draft, new_dataset
from seamask_training.errors import DatasetError
from seamask_training.importing.from_labelme import CROWD, MODEL_LABELLED

POLYGON_TOLERANCE = 0.7  # in pixels

Points = NDArray[Any]


@dataclass(frozen=True)
class Labeller:
    credit: str  # tells its answers from another's, and goes into the dataset's description
    label: Callable[[Photo], Photo]


def outline_boxes(source: Path, target: Path, sam_name: str, as_labelme: bool) -> Splits:
    try:
        splits = dataset.read_splits(source)
    except DatasetError as error:
        raise DatasetError(f"{error}. To pre-label photos instead, give --model NAME") from error
    if not any(split.boxes for split in splits.values()):
        raise DatasetError(f"every object of {source} has an outline already; --model NAME pre-labels new photos")

    from seamask_training.curation.sam import Sam

    sam = cache(Sam)  # loaded at the first photo that needs it

    def label(photo: Photo) -> Photo:
        boxes = [outline for outline in photo.outlines if outline.box_only]
        if not boxes:
            return photo
        pixels = np.asarray(images.load(photo.path))
        photo.check_size((pixels.shape[0], pixels.shape[1]))
        outlines = [outline for outline in photo.outlines if not outline.box_only]
        masks = sam(sam_name).outline(pixels, list(rle.boxes([box.mask for box in boxes])))
        for box, mask in zip(boxes, masks, strict=True):
            if coco_mask.area(mask):
                outlines.append(Outline(box.class_name, mask, box.crowd, model_labelled=True))
            else:
                err.print(printable(f"{photo.path}: dropped a {box.class_name}, because SAM 2 sees nothing in its box"))
        return replace(photo, outlines=outlines)

    labeller = Labeller(f"masks model-labelled from boxes by {Path(sam_name).name}", label)
    return _label_all(splits, labeller, source, target, as_labelme)


def pre_label(
    source: Path, target: Path, client: Client, model: str, threshold: float | None, as_labelme: bool
) -> Splits:
    info = client.info(model)
    threshold = info["score_threshold"] if threshold is None else threshold

    def label(photo: Photo) -> Photo:
        found = client.segment(photo.path, model, threshold=threshold)
        pairs = zip(found.class_name, found.rle, strict=True)
        outlines = [Outline(str(name), mask, model_labelled=True) for name, mask in pairs]
        return replace(photo, outlines=outlines, labelled_size=found.image_size)

    labeller = Labeller(f"model-labelled by {model} ({info['weights_sha256'][:12]}) at {threshold:g}", label)
    photos = Split(tuple(info["classes"]), dataset.read_unlabelled(source))
    return _label_all({"train": photos}, labeller, source, target, as_labelme)


def _label_all(splits: Splits, labeller: Labeller, source: Path, target: Path, as_labelme: bool) -> Splits:
    labelled = {}
    with new_dataset(target, source, resumable=True) as draft:
        if done := len(list(draft.scratch.glob("[!.]*"))):
            err.print(f"Resuming, with {done} photo(s) done")
        for name, split in splits.items():
            photos = []
            for photo in _with_progress(split.photos, f"Labelling {name}"):
                try:
                    answer = _remembered(photo, labeller, draft.scratch)
                except BadImageError as error:
                    err.print(printable(f"{photo.path}: photo dropped: {error}"))
                    continue
                if photo.outlines and not answer.outlines:
                    err.print(printable(f"{photo.path}: photo dropped: none of its boxes could be outlined"))
                else:
                    photos.append(answer)
            labelled[name] = Split(split.classes, photos, "; ".join(filter(None, (labeller.credit, split.description))))
        if not any(split.photos for split in labelled.values()):
            raise DatasetError(f"no photo of {source} could be labelled")
        if as_labelme:
            _write_labelme(draft, labelled)
        else:
            draft.write(labelled)
    return labelled


def _with_progress(photos: list[Photo], description: str) -> Iterator[Photo]:
    """A log gets a line for each tenth, because this can take hours."""
    for done, photo in enumerate(progress(photos, description, len(photos)), start=1):
        yield photo
        if not err.is_terminal and done * 10 // len(photos) > (done - 1) * 10 // len(photos):
            err.print(f"{description}: {done} of {len(photos)}")


def _remembered(photo: Photo, labeller: Labeller, folder: Path) -> Photo:
    """The labelled photo, from an earlier try if neither it, its boxes nor the labeller have changed."""
    question = json.dumps([labeller.credit, photo.outlines]).encode() + images.encode(photo.path)
    path = folder / hashlib.sha256(question).hexdigest()
    if not path.exists():
        answer = labeller.label(photo)
        with replacing(path) as partial:
            partial.write_text(json.dumps([answer.labelled_size, answer.outlines]))
    (height, width), rows = json.loads(path.read_bytes())
    return replace(photo, labelled_size=(height, width), outlines=[Outline(*row) for row in rows])


def _write_labelme(draft: Draft, splits: Splits) -> None:
    for name, split in splits.items():
        for photo, file in zip(split.photos, draft.copy(name, split.photos), strict=True):
            assert photo.labelled_size
            shapes = [
                {
                    "label": outline.class_name,
                    "points": points,
                    "group_id": group,
                    "shape_type": "polygon",
                    "flags": {MODEL_LABELLED: outline.model_labelled, CROWD: outline.crowd},
                }
                for group, outline in enumerate(photo.outlines, start=1)
                for points in _polygons(outline.mask)
            ]
            sides = dict(zip(("imageHeight", "imageWidth"), photo.labelled_size, strict=True))
            content: dict[str, Any] = {"version": "5.0.0", "flags": {}, "shapes": shapes}
            content |= {"imagePath": file.name, "imageData": None, **sides}
            (draft.folder / name / file).with_suffix(".json").write_text(json.dumps(content, indent=1))


def _polygons(mask: rle.Rle) -> list[list[list[float]]]:
    """One for each piece. Edges are traced at twice the size, so that they run between pixels and not on them."""
    x0, y0, x1, y1 = rle.boxes([mask])[0].astype(int)
    doubled = rle.decode([mask])[0, y0:y1, x0:x1].astype(np.uint8).repeat(2, 0).repeat(2, 1)
    contours, hierarchy = cv2.findContours(doubled, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    edges = [(_simplified(contour) + 1) // 2 + (x0, y0) for contour in contours]
    parents = hierarchy[0, :, 3].tolist() if contours else []
    for hole, parent in zip(list(edges), parents, strict=True):
        if parent >= 0:
            edges[parent] = _with_hole(edges[parent], hole)
    return [edge.astype(float).tolist() for edge, parent in zip(edges, parents, strict=True) if parent < 0]


def _simplified(contour: Points) -> Points:
    """A small piece keeps more of its corners."""
    tolerance = min(2 * POLYGON_TOLERANCE, cv2.contourArea(contour) / cv2.arcLength(contour, True) / 8)
    return cv2.approxPolyDP(contour, tolerance, True)[:, 0]


def _with_hole(edge: Points, hole: Points) -> Points:
    """LabelMe has no holes, so the outline goes in along a line, around the hole, and back."""
    at = int(np.abs(edge - hole[0]).sum(1).argmin())
    return np.concatenate([edge[: at + 1], hole, hole[:1], edge[at:]])
