"""Output for people. File and class names are printed as they are, never read as markup."""

import re
from collections.abc import Iterable
from typing import TypeVar

from rich.console import Console

Item = TypeVar("Item")

out = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
err = Console(markup=False, emoji=False, highlight=False, soft_wrap=True, stderr=True)


def printable(text: str) -> str:
    """`text` with each control character and undecodable byte spelt out, so that it cannot steer a terminal."""
    return re.sub("[\x00-\x1f\x7f-\x9f\ud800-\udfff]", lambda match: ascii(match[0])[1:-1], text)


def progress(items: Iterable[Item], description: str, total: int) -> Iterable[Item]:
    """`items`, with a progress bar when a person is watching."""
    from rich.progress import track

    return track(items, description, total, console=err, transient=True, disable=not err.is_terminal)
