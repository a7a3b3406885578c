"""The root of the `seamask` command.

Each package names its subcommands under the `seamask.commands` entry point. They import their libraries only when run.
"""

import io
import sys
from importlib.metadata import entry_points, version
from typing import Annotated

import typer

from seamask.errors import SeamaskError
from seamask.terminal import err, out


def _show_version(asked: bool) -> None:
    if asked:
        out.print(version("seamask"))
        raise typer.Exit


def _root(
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Outline floating algae and ships in camera frames, served by NVIDIA Triton."""


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for names that the terminal cannot show
    app = typer.Typer(callback=_root, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    for command in entry_points(group="seamask.commands"):
        loaded = command.load()
        if isinstance(loaded, typer.Typer):
            app.add_typer(loaded, name=command.name)
        else:
            app.command(command.name)(loaded)
    try:
        app()
    except (SeamaskError, OSError) as error:
        err.print(f"Error: {error}", style="red")
        sys.exit(1)
