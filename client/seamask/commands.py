"""The client's subcommands."""

import re
from pathlib import Path
from typing import Annotated

import typer

from seamask.contract import check_threshold
from seamask.remote import Remote, with_remote


@with_remote
def segment(
    sources: Annotated[list[Path], typer.Argument(metavar="FILE_OR_FOLDER...", help="Folders are searched in depth.")],
    model: Annotated[str, typer.Option(help="A model on the server, such as ships.")],
    remote: Remote,
    out: Annotated[Path, typer.Option(help="The folder for the pictures and the COCO file.")] = Path("out"),
    threshold: Annotated[float | None, typer.Option(help="The lowest score to keep; by default the model's.")] = None,
    water: Annotated[
        str | None, typer.Option(help='Measure coverage in this polygon: "x,y x,y x,y", in pixels.')
    ] = None,
    timeout: Annotated[float, typer.Option(help="Seconds to wait for each answer.")] = 30,
    draw: Annotated[bool, typer.Option(help="Save a drawn picture of each image.")] = True,
) -> None:
    """Segment image files through a server, and save drawn pictures, and COCO JSON with each class's coverage."""
    from seamask.folders import segment_files

    if threshold is not None:
        check_threshold(threshold)
    with remote.client(timeout) as client:
        if segment_files(client, model, sources, out, threshold, _polygon(water) if water else None, draw):
            raise typer.Exit(1)


def _polygon(text: str) -> list[tuple[float, float]]:
    try:
        numbers = [float(number) for number in re.split(r"[\s,;()\[\]]+", text) if number]
        return list(zip(numbers[::2], numbers[1::2], strict=True))
    except ValueError:
        raise typer.BadParameter('write it as "x,y x,y x,y", in pixels', param_hint="--water") from None
