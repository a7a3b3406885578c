"""A missing extra gives the line that installs it."""

from collections.abc import Iterator
from contextlib import contextmanager

from seamask.errors import SeamaskError


class MissingExtraError(SeamaskError):
    def __init__(self, module: str | None, extra: str) -> None:
        super().__init__(f'this needs {module}, which is not installed. Run: pip install "seamask[{extra}]"')


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtraError(error.name, extra) from error
