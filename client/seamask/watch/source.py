"""Where a camera's pictures come from. A URL may hold a password anywhere, so it is never shown, only its label."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote

from seamask.errors import SeamaskError

SCHEMES = ("rtsp", "rtsps", "http", "https")
HOST = r"(?:\[[\w:.%]+\]|[\w.-]+)(?::\d+)?"


@dataclass(frozen=True)
class Source:
    label: str
    path: Path | None = None
    url: str = field(default="", repr=False)

    @classmethod
    def parse(cls, text: str, folder: Path, stand_in: str) -> "Source":
        """A path is relative to `folder`. `stand_in` is the label if no part of the text is safe to show."""
        scheme, is_url, rest = text.strip().partition("://")
        if is_url and scheme.lower() in SCHEMES:
            rest = _with_quoted_login(rest)
            safe = re.fullmatch(rf"(?:[^/?#]*@)?({HOST})(?:(/[\w/.-]*)(?:\?[^@]*)?|[/?][^@]*)?", rest)
            return cls(safe[1] + (safe[2] or "").rstrip("/") if safe else stand_in, url=f"{scheme.lower()}://{rest}")
        path = folder / Path(text).expanduser()
        if text and not is_url and path.exists():
            return cls(text, path.absolute())
        shown = f"the source of {stand_in}" if re.search("[@=]", text) or is_url else repr(text)
        raise SeamaskError(f"{shown} is not a file, a folder, or a URL of {', '.join(SCHEMES)}")


def _with_quoted_login(rest: str) -> str:
    """People type a password as it is, and FFmpeg would end the host at its first /, ? or #."""
    login, at, after = rest.rpartition("@")
    if not at or re.match(rf"(?:[^/?#]*@)?{HOST}[/?]", login):
        return rest
    return quote(login, safe=":%") + at + after
