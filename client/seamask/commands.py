"""The client's subcommands."""

import re
from pathlib import Path
from typing import Annotated

import typer

from seamask.contract import check_threshold
from seamask.extras import needs_extra
from seamask.remote import Remote, with_remote
from seamask.terminal import out as console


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


@with_remote
def watch(
    sources: Annotated[
        list[str],
        typer.Argument(metavar="SOURCE...", help="RTSP or HTTP URLs, video files, folders of photos, or a site.toml."),
    ],
    remote: Remote,
    model: Annotated[list[str] | None, typer.Option(help="A model on the server. May be repeated.")] = None,
    out: Annotated[Path, typer.Option(help="The folder for frames, events, snapshots and video.")] = Path("out"),
    fps: Annotated[float | None, typer.Option(help="Frames a second for each camera, at most; by default 5.")] = None,
    duration: Annotated[float | None, typer.Option(min=0.01, help="Stop after this many seconds.")] = None,
    every_frame: Annotated[bool, typer.Option("--every-frame", help="Answer all frames of files, unpaced.")] = False,
    threshold: Annotated[float | None, typer.Option(help="The lowest score to keep; by default the model's.")] = None,
    algae_level: Annotated[
        list[float] | None, typer.Option(help="A share of the water that raises an event; by default 0.01.")
    ] = None,
    ship_level: Annotated[list[int] | None, typer.Option(help="A number of ships that raises an event.")] = None,
    hold: Annotated[float | None, typer.Option(help="Seconds that a level must stay crossed; by default 10.")] = None,
    webhook: Annotated[str | None, typer.Option(help="A URL to post each event to, as JSON.")] = None,
    masks: Annotated[bool, typer.Option("--masks", help="Record each object's RLE mask too.")] = False,
    video: Annotated[bool, typer.Option("--video", help="Write an annotated MP4 for each camera.")] = False,
    rotate_mb: Annotated[float, typer.Option(min=0.001, max=1e6, help="Start a new file at this size.")] = 64,
    metrics_port: Annotated[int | None, typer.Option(min=0, max=65535, help="Serve Prometheus metrics.")] = None,
    metrics_host: Annotated[str, typer.Option(help="The address to serve them on.")] = "127.0.0.1",
    timeout: Annotated[float, typer.Option(help="Seconds to wait for each answer.")] = 10,
) -> None:
    """Watch cameras: record what each frame shows, and raise events when algae or ships arrive."""
    with needs_extra("watch"):
        from seamask.watch.run import Options, watch
        from seamask.watch.site import read_cameras

    given: dict[str, object] = {"models": model, "fps": fps, "threshold": threshold, "hold_s": hold, "webhook": webhook}
    given |= {"algae_levels": algae_level, "ship_levels": ship_level}
    cameras = read_cameras(sources, {name: value for name, value in given.items() if value is not None})
    metrics = None if metrics_port is None else (metrics_host, metrics_port)
    with remote.client(timeout) as client:
        if not watch(client, cameras, Options(out, duration, every_frame, masks, video, int(rotate_mb * 1e6), metrics)):
            raise typer.Exit(1)


def plot(
    results: Annotated[Path, typer.Argument(help="The --out folder of watch, or one of its frames files.")],
    out: Annotated[Path | None, typer.Option(help="A .png, .svg or .pdf; by default coverage.png there.")] = None,
) -> None:
    """Plot each camera's algae coverage and ship count over time."""
    with needs_extra("watch"):
        from seamask.watch.plot import plot

    target = out or (results if results.is_dir() else results.parent) / "coverage.png"
    plot(results, target)
    console.print(f"Saved {target}")


def _polygon(text: str) -> list[tuple[float, float]]:
    try:
        numbers = [float(number) for number in re.split(r"[\s,;()\[\]]+", text) if number]
        return list(zip(numbers[::2], numbers[1::2], strict=True))
    except ValueError:
        raise typer.BadParameter('write it as "x,y x,y x,y", in pixels', param_hint="--water") from None
