"""Output for people. File and class names are printed as they are, never read as markup."""

from collections.abc import Iterable
from typing import TypeVar

from rich.console import Console

Item = TypeVar("Item")

out = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
err = Console(markup=False, emoji=False, highlight=False, soft_wrap=True, stderr=True)


def progress(items: Iterable[Item], description: str, total: int) -> Iterable[Item]:
    """`items`, with a progress bar when a person is watching."""
    from rich.progress import track

    return track(items, description, total, console=err, transient=True, disable=not err.is_terminal)
