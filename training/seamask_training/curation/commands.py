"""The `seamask dataset` commands."""

import os
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from seamask.extras import needs_extra
from seamask.remote import Remote, with_remote
from seamask.terminal import out as console
from seamask.terminal import printable
from seamask_training.commands import Dataset

if TYPE_CHECKING:
    from seamask_training.data.dataset import Splits

SAM = "facebook/sam2.1-hiera-tiny"

Out = Annotated[Path, typer.Option(help="The new dataset's folder. It must not exist, or be empty.")]

dataset = typer.Typer(help="Make and check datasets. No command changes the one that it reads.", no_args_is_help=True)


class Format(StrEnum):
    COCO = "coco"
    LABELME = "labelme"
    YOLO = "yolo"


@dataset.command("import")
def import_(
    source: Annotated[Path, typer.Argument(help="A folder or zip of photos and labels, or one COCO file.")],
    out: Out,
    format: Annotated[Format | None, typer.Option(help="Which labels to read, if there are several kinds.")] = None,
    keep_unlabelled: Annotated[
        bool, typer.Option("--keep-unlabelled", help="Take a photo that no label file has as showing no object.")
    ] = False,
    as_boxes: Annotated[bool, typer.Option("--as-boxes", help="Take each polygon as a box, not an outline.")] = False,
) -> None:
    """Read COCO, LabelMe or YOLO labels into a dataset."""
    with needs_extra("train"):
        from seamask_training.importing.run import Options, import_dataset

    _announce(import_dataset(source, out, Options(format, keep_unlabelled, as_boxes)), out)


@dataset.command()
def stats(
    source: Dataset,
    out: Annotated[Path, typer.Option(help="The folder for the plots and the contact sheet.")] = Path("out/stats"),
) -> None:
    """Count objects by class and size, plot them, and draw a sheet of labelled photos."""
    with needs_extra("train"):
        from seamask_training.curation import stats
        from seamask_training.data.dataset import read_splits

    splits = read_splits(source)
    console.print(stats.as_table(splits), soft_wrap=False)
    console.print(f"Wrote {' and '.join(map(str, stats.save_pictures(splits, out)))}")


@dataset.command()
def select(
    source: Dataset,
    out: Out,
    keep: Annotated[list[str] | None, typer.Option(help="A class to keep; by default all. May be repeated.")] = None,
    rename: Annotated[
        list[str] | None, typer.Option(help="OLD=NEW. Classes given one name merge, and * is all. May be repeated.")
    ] = None,
    drop_empty: Annotated[bool, typer.Option("--drop-empty", help="Leave out photos that have no object.")] = False,
) -> None:
    """Keep, rename or merge classes."""
    with needs_extra("train"):
        from seamask_training.curation import editing
        from seamask_training.data.dataset import read_splits

    _save(editing.select(read_splits(source), keep or [], rename or [], drop_empty), out, source)


@dataset.command()
def merge(sources: Annotated[list[Path], typer.Argument(help="Datasets.")], out: Out) -> None:
    """Join datasets, split by split. Classes are matched by name."""
    with needs_extra("train"):
        from seamask_training.curation import editing
        from seamask_training.data.dataset import read_splits

    _save(editing.merge([read_splits(source) for source in sources]), out, *sources)


@dataset.command()
def dedupe(
    source: Dataset,
    out: Annotated[Path | None, typer.Option(help="Write the dataset without them; by default only list them.")] = None,
) -> None:
    """Find exact and near duplicates, across splits too. The copy outside `train` is the one that stays."""
    with needs_extra("train"):
        from seamask_training.curation import duplicates
        from seamask_training.data.dataset import read_splits

    splits, copies = duplicates.dedupe(read_splits(source))
    for copy in copies:
        dropped, kept = (os.path.relpath(photo.path, source) for photo in (copy.dropped, copy.kept))
        console.print(printable(f"{dropped} is {'a' if copy.exact else 'a near'} copy of {kept}"))
    console.print(f"Found {len(copies)} duplicate(s), {sum(copy.exact for copy in copies)} of them exact.")
    if out:
        _save(splits, out, source)


@dataset.command()
def split(
    source: Dataset,
    out: Out,
    val: Annotated[float, typer.Option(min=0, max=0.9, help="The share of photos for validation.")] = 0.2,
    test: Annotated[float, typer.Option(min=0, max=0.9, help="The share for a test split.")] = 0.0,
    seed: Annotated[int, typer.Option(min=0, help="The same seed gives the same split.")] = 0,
    cameras: Annotated[bool, typer.Option(help="Take a folder, or a name before a number, as one camera.")] = True,
) -> None:
    """Divide all photos anew, balanced by class. Look-alikes, and one camera's frames, stay on one side."""
    if not val + test < 1:
        raise typer.BadParameter("--val and --test must leave some photos for training")
    with needs_extra("train"):
        from seamask_training.curation import splitting
        from seamask_training.data.dataset import read_splits

    shares = {"train": 1 - val - test, "val": val, "test": test}
    _save(splitting.split(read_splits(source), shares, seed, cameras), out, source)


@dataset.command()
@with_remote
def label(
    source: Annotated[Path, typer.Argument(help="A dataset with boxes; or, with --model, a folder of photos.")],
    out: Annotated[Path, typer.Option(help="The new dataset's folder. The same command resumes it.")],
    remote: Remote,
    model: Annotated[str | None, typer.Option(help="The served model to pre-label photos with.")] = None,
    threshold: Annotated[float | None, typer.Option(help="Its lowest score; by default its own.")] = None,
    labelme: Annotated[bool, typer.Option("--labelme", help="Write LabelMe files, to correct and import.")] = False,
    sam: Annotated[str, typer.Option(help="SAM 2's name on the hub, or a folder.")] = SAM,
) -> None:
    """Turn boxes into masks with SAM 2, or pre-label photos with a served model."""
    with needs_extra("train"):
        from seamask_training.curation import labelling

        if model:
            with remote.client(timeout_s=60) as client:
                splits = labelling.pre_label(source, out, client, model, threshold, labelme)
        else:
            splits = labelling.outline_boxes(source, out, sam, labelme)
    _announce(splits, out)
    if labelme:
        console.print("Correct them in LabelMe, then read them back with `seamask dataset import`.")


@dataset.command()
def synthesize(
    out: Out,
    count: Annotated[int, typer.Option(min=1, help="Training scenes.")] = 2000,
    val_count: Annotated[int | None, typer.Option(min=0, help="Validation scenes; by default a tenth as many.")] = None,
    seed: Annotated[int, typer.Option(min=0, help="The same seed and photos give the same scenes.")] = 0,
    ships: Annotated[
        Path | None, typer.Option(help="A dataset of ships on water; by default the data folder's.")
    ] = None,
    backgrounds: Annotated[
        Path | None, typer.Option(help="Photos of coasts and land; by default the data folder's.")
    ] = None,
) -> None:
    """Draw labelled scenes of Ulva, Sargassum and disturbances on real water."""
    with needs_extra("train"):
        from seamask_serving.demo import data_folder
        from seamask_training.synthetic.synthesize import synthesize

    counts = {"train": count, "val": max(1, count // 10) if val_count is None else val_count}
    synthesize(out, ships or data_folder() / "ships", backgrounds or data_folder() / "backgrounds", counts, seed)


def _save(splits: "Splits", out: Path, *sources: Path) -> None:
    from seamask_training.data.draft import new_dataset

    with new_dataset(out, *sources) as draft:
        draft.write(splits)
    _announce(splits, out)


def _announce(splits: "Splits", out: Path) -> None:
    from seamask_training.curation.stats import as_table

    console.print(as_table(splits), soft_wrap=False)
    console.print(f"Wrote {out}")
    if boxes := sum(split.boxes for split in splits.values()):
        console.print(f"{boxes} object(s) have only a box. `seamask dataset label` outlines them.")
