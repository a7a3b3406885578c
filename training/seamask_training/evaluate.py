"""Scoring a run, or a served model, on a dataset."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from rich.box import SIMPLE
from rich.table import Table
from rich.text import Text

from seamask.client import Client
from seamask.contract import MIN_SCORE_THRESHOLD
from seamask.errors import BadImageError
from seamask.instances import Instances
from seamask.terminal import err, printable, progress
from seamask_training import mistakes, scoring
from seamask_training.data.dataset import Photo, Split
from seamask_training.errors import DatasetError

SERVED_IN_FLIGHT = 4


def evaluate_weights(path: Path, split: Split, sheet: Path | None = None) -> dict[str, Any]:
    from seamask_training import predictor, weights  # torch, which a served model does without

    model, card = weights.load(path)
    model = predictor.for_inference(model)

    def segment(photo: Photo) -> Instances:
        return predictor.predict(model, photo.frame(card.input_size), card.classes)

    return _report(_answers(segment, card.classes, split, 1), split, card.score_threshold, sheet)


def evaluate_served(client: Client, model: str, split: Split, sheet: Path | None = None) -> dict[str, Any]:
    def segment(photo: Photo) -> Instances:
        try:
            found = client.segment(photo.path, model, threshold=MIN_SCORE_THRESHOLD)
        except BadImageError as error:
            raise DatasetError(f"{photo.path}: {error}") from error
        photo.check_size(found.image_size)
        return found

    info = client.info(model)
    return _report(_answers(segment, info["classes"], split, SERVED_IN_FLIGHT), split, info["score_threshold"], sheet)


def _answers(
    segment: Callable[[Photo], Instances], classes: Sequence[str], split: Split, threads: int
) -> list[Instances]:
    if split.classes and not set(classes) & set(split.classes):
        raise DatasetError(
            f"the model knows {list(classes)}, and the dataset has objects of {list(split.classes)}; "
            "`seamask dataset select --rename` can make them agree"
        )
    if unknown := [name for name in split.classes if name not in classes]:
        err.print(f"The model does not know {unknown}, so those score zero.")
    with ThreadPoolExecutor(threads) as pool:
        return list(progress(pool.map(segment, split.photos), "Evaluating", len(split.photos)))


def _report(answers: list[Instances], split: Split, threshold: float, sheet: Path | None) -> dict[str, Any]:
    """Where some labels are only boxes, only boxes are scored."""
    pairs, by_boxes = list(zip(split.photos, answers, strict=True)), split.boxes > 0
    found = [mistakes.find(photo, answer[answer.confidence >= threshold], by_boxes) for photo, answer in pairs]
    if sheet:
        mistakes.save_sheet(sheet, found)
    report = scoring.report([scoring.Case(photo.outlines, answer) for photo, answer in pairs], split.classes, by_boxes)
    return report | {"threshold": threshold, **mistakes.summary(found)}


def as_text(report: dict[str, Any]) -> str:
    kind = "mask" if report["mask"]["AP"] is not None else "box"
    recall = "" if report["recall"] is None else f", and recall {report['recall']:.3f}"
    text = f"At the threshold of {report['threshold']:g}: {report['false_per_frame']:.3f} false objects a frame{recall}"
    if report[kind]["AP"] is None:
        return text
    return f"{text}\n{kind.capitalize()} AP {report[kind]['AP']:.3f} on {report['photos']} photos"


def as_table(report: dict[str, Any]) -> Table:
    """A row for each class and size. A dash means that no labelled object has that size."""
    columns = [(kind, metric) for kind in ("mask", "box") for metric in ("AP", "AP50", "AP75", "AR")]
    table = Table(
        "class",
        "size",
        *(f"{kind}\n{metric}" for kind, metric in columns),
        box=SIMPLE,
        pad_edge=False,
        collapse_padding=True,
    )
    for name, scores in [("all", report), *(report["classes"].items() if len(report["classes"]) > 1 else ())]:
        for size in ("all", "small", "medium", "large"):
            keys = {"AR": "AR100"} if size == "all" else {metric: f"{metric}_{size}" for _, metric in columns}
            values = [scores[kind].get(keys.get(metric, metric), "") for kind, metric in columns]
            cells = [f"{value:.3f}" if isinstance(value, float) else "-" if value is None else "" for value in values]
            table.add_row(Text(printable(name) if size == "all" else ""), size, *cells)
    return table
