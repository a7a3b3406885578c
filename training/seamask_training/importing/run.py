"""An import, from recognising the format to the report."""

import zipfile
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from pycocotools import mask as coco_mask

from seamask import rle
from seamask.images import IMAGE_SUFFIXES, Size
from seamask.terminal import out, printable, progress
from seamask_training.data import shapes
from seamask_training.data.coco import read_json
from seamask_training.data.dataset import Outline, Splits
from seamask_training.data.draft import new_dataset
from seamask_training.errors import DatasetError
from seamask_training.importing import archive, from_coco, from_labelme, from_yolo
from seamask_training.importing.intake import Intake
from seamask_training.importing.source import GENERIC_FOLDERS, Source, folded

REPORT_FILE = "import-report.txt"
NOTES_SHOWN = 20
NO_PHOTOS = "It holds no photo: export the labels with their images, or put both into one folder"


@dataclass(frozen=True)
class Options:
    format: str | None = None  # the one to read, if the source holds several
    keep_unlabelled: bool = False
    as_boxes: bool = False


def import_dataset(path: Path, target: Path, options: Options = Options()) -> Splits:
    """`path` is a folder, a zip or one label file in JSON."""
    if not path.exists():
        raise DatasetError(f"there is no {path}")
    with new_dataset(target, path) as draft:
        scratch = draft.scratch.resolve()
        source = _source(path.parent.resolve() / path.name if path.is_file() else path.resolve(), scratch / "zip")
        intake = Intake(source, scratch / "embedded")
        kind = _read(intake, options.format)
        _settle_unlabelled(intake, options.keep_unlabelled)
        intake.drop_emptied()
        _settle_kinds(intake, options.as_boxes)
        _note_spellings(intake)
        splits, notes = intake.splits(), [printable(note) for note in intake.notes]
        if not splits or (intake.dropped and not any(split.classes for split in splits.values())):
            advice = "" if source.photos or splits else f". {NO_PHOTOS}"
            raise DatasetError(
                "\n  ".join([f"no labelled object of {path} could be read{advice}", *notes[:NOTES_SHOWN]])
            )
        draft.write(splits)
        dropped = ", ".join(f"{count} {unit}(s)" for unit, count in intake.dropped.items()) or "nothing"
        summary = f"Read {kind} labels. Dropped {dropped}."
        (draft.folder / REPORT_FILE).write_text("\n".join([summary, *notes, ""]), "utf-8")
    out.print("\n  ".join([summary, *notes[:NOTES_SHOWN]]))
    if len(notes) > NOTES_SHOWN:
        out.print(f"  and {len(notes) - NOTES_SHOWN} more, in {target / REPORT_FILE}")
    return splits


def _source(path: Path, unpacked: Path) -> Source:
    if path.is_dir():
        return Source(path)
    if path.suffix.lower() == ".json":
        source = Source(path.parents[1] if path.parent.name.lower() in GENERIC_FOLDERS else path.parent)
        source.files = [path]  # so the photos that it does not list are not missed
        return source
    if path.suffix.lower() != ".zip" and not zipfile.is_zipfile(path):
        raise DatasetError(f"{path} is not a folder, a zip or a COCO file; give the folder with the photos and labels")
    unpacked.mkdir()
    return Source(archive.unpack(path, unpacked))


def _read(intake: Intake, wanted: str | None) -> str:
    files: dict[str, list[Path]] = {
        "coco": [],
        "labelme": [path for path in intake.source.with_suffix(".xml") if from_labelme.is_xml(path)],
        "yolo": list(from_yolo.label_files(intake.source)),
    }
    for path in intake.source.with_suffix(".json"):
        with intake.attempt("file", path):
            intake.unreadable.add(path)
            content = read_json(path)
            intake.unreadable.remove(path)
            if from_coco.recognises(content) or from_labelme.recognises(content):
                files["coco" if from_coco.recognises(content) else "labelme"].append(path)
            elif path.name != "notes.json":  # Label Studio's copy of classes.txt
                raise ValueError("it is neither COCO, with `images` and `categories`, nor LabelMe, with `shapes`")
    found = [kind for kind, paths in files.items() if paths and wanted in (None, kind)]
    if not found:
        advice = "Export the labels as one of those, or pre-label the photos with `seamask dataset label --model NAME`"
        if not intake.source.photos:
            advice = NO_PHOTOS
        elif orphan := next(filter(from_yolo.looks_like_labels, intake.source.with_suffix(".txt")), None):
            advice = f"No photo has the name of {intake.source.name(orphan)}"
        lines = [f"found no {wanted or 'COCO, LabelMe or YOLO'} labels to read. {advice}", *intake.notes[:NOTES_SHOWN]]
        raise DatasetError("\n  ".join(map(printable, lines)))
    if len(found) > 1:
        examples = " and ".join(f"{kind} ({files[kind][0].name})" for kind in found)
        raise DatasetError(f"found labels in several formats, {examples}; choose one with --format")
    (kind,) = found
    if kind == "yolo":
        from_yolo.read(intake)
    elif kind == "coco":
        for path in files[kind]:
            from_coco.read(intake, path)
    else:
        for path in progress(files[kind], "Reading labels", len(files[kind])):
            from_labelme.read(intake, path)
    return kind


def _settle_unlabelled(intake: Intake, keep: bool) -> None:
    """A photo that no file speaks of may be empty, or may not have been labelled yet. Only the user knows."""
    source = intake.source
    broken = {photo for path in source.with_suffix(".json", ".xml", ".txt") for photo in source.twins(path)}
    doubtful = next((path for path in sorted(intake.unreadable) if not source.twins(path)), None)
    for photo in source.with_suffix(*IMAGE_SUFFIXES):
        if photo not in intake.mentioned and from_labelme.MASKS not in source.parts(photo):
            with intake.attempt("photo", photo):
                if photo in broken:
                    raise ValueError("its label file was not read")
                if doubtful:
                    raise ValueError(f"its labels may be in {source.name(doubtful)}, which could not be read")
                if not keep:
                    raise ValueError("no label file has it; if it shows no object, use --keep-unlabelled")
                intake.open(photo, source.split_of(photo), photo)


def _settle_kinds(intake: Intake, as_boxes: bool) -> None:
    """Some tools save a box as a polygon of four corners, and nothing in the file says so."""
    if as_boxes:
        for sheet in intake.sheets.values():
            sheet.outlines = [_box_around(outline, sheet.size) for outline in sheet.outlines]
    outlines = [outline for sheet in intake.sheets.values() for outline in sheet.outlines]
    drawn = [outline.mask for outline in outlines if not outline.box_only]
    if drawn and all(map(_is_rectangle, drawn[:: len(drawn) // 100 + 1])):
        intake.notes.append("The outlines are rectangles. If they are boxes, import them with --as-boxes.")
    if crowds := sum(outline.crowd for outline in outlines):
        intake.notes.append(f"{crowds} object(s) are marked as crowds, which are not trained on.")


def _note_spellings(intake: Intake) -> None:
    first: dict[str, str] = {}
    for name in dict.fromkeys(outline.class_name for sheet in intake.sheets.values() for outline in sheet.outlines):
        if (other := first.setdefault("".join(filter(str.isalnum, folded(name))), name)) != name:
            intake.notes.append(
                f"{other!r} and {name!r} are two classes. `seamask dataset select --rename` joins them."
            )


def _is_rectangle(mask: rle.Rle) -> bool:
    """Upright or turned."""
    _, (width, height), _ = cv2.minAreaRect(np.argwhere(rle.columns(mask)[1]).astype(np.int32))
    return bool(coco_mask.area(mask) >= 0.95 * width * height)


def _box_around(outline: Outline, size: Size) -> Outline:
    x, y, width, height = box = coco_mask.toBbox(outline.mask).tolist()
    return outline._replace(
        mask=shapes.rectangle(x, y, x + width, y + height, size), area=None, bbox=box, box_only=True
    )
