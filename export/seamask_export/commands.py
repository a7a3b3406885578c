"""Export's subcommand."""

from pathlib import Path
from typing import Annotated

import typer

from seamask.extras import needs_extra


def export(
    run: Annotated[Path, typer.Argument(help="A run's folder, or a weights file.")],
    name: Annotated[str, typer.Option(help="What clients will call the model.")],
    repository: Annotated[Path, typer.Option(help="The model repository to add it to.")],
    runtime: Annotated[
        list[str] | None,
        typer.Option(
            help="tensorrt, openvino, onnxruntime or pytorch. May be repeated; by default all. "
            "Naming tensorrt also builds its plan, on this GPU."
        ),
    ] = None,
    photos: Annotated[
        Path | None, typer.Option(help="Photos to calibrate and check on; by default the run's own samples.")
    ] = None,
    slots: Annotated[int | None, typer.Option(min=1, max=1000, help="The most objects in one answer.")] = None,
    threshold: Annotated[
        float | None, typer.Option(min=0.05, max=1, help="The default score threshold, in place of the run's.")
    ] = None,
    int8: Annotated[bool, typer.Option(help="Quantise the graph that OpenVINO runs.")] = True,
    replace: Annotated[bool, typer.Option("--replace", help="Replace a model of the same name.")] = False,
    with_starters: Annotated[
        bool, typer.Option("--with-starters", help="Also copy in the starters that the repository lacks.")
    ] = False,
) -> None:
    """Export a run to ONNX, INT8 and FP16, check each against torch, and add them to a Triton model repository."""
    with needs_extra("train"):
        from seamask_export.export import export
        from seamask_serving import runtimes

    chosen = [runtimes.named(each) for each in runtime] if runtime else runtimes.RUNTIMES
    plan = runtimes.TENSORRT.name in (runtime or ())
    export(
        run,
        name,
        repository,
        chosen,
        photos=photos,
        slots=slots,
        threshold=threshold,
        quantize=int8,
        plan=plan,
        replace=replace,
        with_starters=with_starters,
    )
