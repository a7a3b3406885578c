"""The options with which any command reaches a server."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, get_type_hints

import typer

from seamask.contract import DEFAULT_URL

if TYPE_CHECKING:
    from seamask.client import Client


def _option(*names: str, text: str, **options: Any) -> Any:
    return typer.Option(*names, help=text, rich_help_panel="Reaching a server", **options)


@dataclass(frozen=True)
class Remote:
    url: Annotated[
        str | None, _option(text=f"Its gRPC address as HOST:PORT, or several with commas; by default {DEFAULT_URL}.")
    ] = None
    tls: Annotated[bool, _option("--tls", text="Use TLS with the public authorities. Each --tls-* implies it.")] = False
    tls_ca: Annotated[Path | None, _option(text="The PEM authority that signed its certificate.")] = None
    tls_cert: Annotated[Path | None, _option(text="This client's certificate, for mutual TLS.")] = None
    tls_key: Annotated[Path | None, _option(text="Its key.")] = None
    tls_server_name: Annotated[str | None, _option(text="The name in its certificate, if not the host.")] = None
    header: Annotated[
        list[str] | None,
        _option(text='"NAME: VALUE", for a gateway. May be repeated.'),
    ] = None

    def settings(self) -> dict[str, Any]:
        """As `Client` and `AsyncClient` take them."""
        from seamask.tls import Tls

        pairs = [line.partition(":") for line in self.header or ()]
        if not all(colon for _, colon, _ in pairs):
            raise typer.BadParameter('write it as "NAME: VALUE"', param_hint="--header")
        files = self.tls_ca, self.tls_cert, self.tls_key
        return {
            "url": self.url or DEFAULT_URL,
            "tls": Tls(*files, self.tls_server_name) if self.tls or self.tls_server_name or any(files) else None,
            "headers": {name.strip(): value for name, _, value in pairs},
        }

    def client(self, timeout_s: float) -> Client:
        from seamask.client import Client

        return Client(timeout_s=timeout_s, **self.settings())


def with_remote(command: Callable[..., None]) -> Callable[..., None]:
    """Show a command's `remote` parameter as one option for each field."""

    @functools.wraps(command)
    def run(**options: Any) -> None:
        command(remote=Remote(**{field.name: options.pop(field.name) for field in fields(Remote)}), **options)

    own = [each for name, each in inspect.signature(command).parameters.items() if name != "remote"]
    hints = get_type_hints(Remote, include_extras=True)
    added = [
        inspect.Parameter(
            field.name, inspect.Parameter.KEYWORD_ONLY, default=field.default, annotation=hints[field.name]
        )
        for field in fields(Remote)
    ]
    run.__signature__ = inspect.Signature([*own, *added])  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in (*own, *added)}
    return run
