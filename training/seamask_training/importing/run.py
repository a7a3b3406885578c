"""An import, from recognising the format to the report."""

import zipfile
from pathlib import Path

from seamask.terminal import out, printable, progress
from seamask_training.data.coco import read_json
from seamask_training.data.dataset import Splits
from seamask_training.data.draft import new_dataset
from seamask_training.errors import DatasetError
from seamask_training.importing import archive, from_coco, from_labelme, from_yolo
from seamask_training.importing.intake import Intake
from seamask_training.importing.source import Source

REPORT_FILE = "import-report.txt"
NOTES_SHOWN = 20


def import_dataset(path: Path, target: Path, wanted: str | None = None, keep_unlabelled: bool = False) -> Splits:
    """`path` is a folder, a zip or one COCO file. `wanted` is the format to read, if it holds several."""
    if not path.exists():
        raise DatasetError(f"there is no {path}")
    path = path.resolve()
    with new_dataset(target, path) as draft:
        scratch = draft.scratch.resolve()
        if path.is_dir():
            source = Source(path)
        elif path.suffix.lower() == ".zip" or zipfile.is_zipfile(path):
            (scratch / "zip").mkdir()
            source = Source(archive.unpack(path, scratch / "zip"))
        elif path.suffix.lower() == ".json":
            source = Source(path.parents[1] if path.parent.name.lower() == "annotations" else path.parent)
            source.files = [path]
        else:
            raise DatasetError(f"{path} is not a folder, a zip or a COCO file")
        intake = Intake(source, scratch / "embedded")
        kind = _read(intake, wanted)
        if source.files != [path]:
            _settle_unlabelled(intake, keep_unlabelled)
        splits, notes = intake.splits(), [printable(note) for note in intake.notes]
        if not splits or (intake.dropped and not any(split.classes for split in splits.values())):
            raise DatasetError("\n  ".join([f"no labelled object of {path} could be read", *notes[:NOTES_SHOWN]]))
        draft.write(splits)
        dropped = ", ".join(f"{count} {unit}(s)" for unit, count in intake.dropped.items()) or "nothing"
        summary = f"Read {kind} labels. Dropped {dropped}."
        (draft.folder / REPORT_FILE).write_text("\n".join([summary, *notes, ""]), "utf-8")
    out.print("\n  ".join([summary, *notes[:NOTES_SHOWN]]))
    if len(notes) > NOTES_SHOWN:
        out.print(f"  and {len(notes) - NOTES_SHOWN} more, in {target / REPORT_FILE}")
    return splits


def _read(intake: Intake, wanted: str | None) -> str:
    files = {
        "coco": [],
        "labelme": [path for path in intake.source.with_suffix(".xml") if from_labelme.is_xml(path)],
        "yolo": from_yolo.label_files(intake.source),
    }
    for path in intake.source.with_suffix(".json"):
        with intake.attempt("file", path):
            content = read_json(path)
            if from_coco.recognises(content) or from_labelme.recognises(content):
                files["coco" if from_coco.recognises(content) else "labelme"].append(path)
            elif path.name != "notes.json":  # Label Studio's copy of classes.txt
                raise ValueError("it is neither COCO, with `images` and `categories`, nor LabelMe, with `shapes`")
    found = [kind for kind, paths in files.items() if paths and wanted in (None, kind)]
    if not found:
        advice = "Export the labels as one of those, or pre-label the photos with `seamask dataset label --model NAME`"
        lines = [f"found no {wanted or 'COCO, LabelMe or YOLO'} labels. {advice}", *intake.notes[:NOTES_SHOWN]]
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
    broken = {photo for path in intake.source.with_suffix(".json") for photo in intake.source.twins(path)}
    for photo in intake.source.photos:
        if photo not in intake.mentioned and photo.parent.name != "Masks":
            with intake.attempt("photo", photo):
                if photo in broken:
                    raise ValueError("its label file could not be read")
                if not keep:
                    raise ValueError("no label file has it; if it shows no object, use --keep-unlabelled")
                intake.open(photo, intake.source.split_of(photo), photo)
