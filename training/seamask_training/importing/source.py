"""The files that are being imported: finding the photo that a label means, and the split that a path means."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from unicodedata import normalize
from urllib.parse import unquote

from seamask.files import visible_files
from seamask.images import IMAGE_SUFFIXES

SPLIT_NAME = re.compile(
    r"(?:.*[-_ .])?(train|val|test)(?:ing|id|idation)?\d*(?:[-_ .](?:data|set|images|labels|annotations|coco))*", re.I
)
UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}(?:-|__)")  # which Label Studio puts before a file's name


def folded(text: str) -> str:
    """As Windows and a Mac compare names."""
    return normalize("NFC", text).casefold()


def split_named(parts: Sequence[str]) -> str | None:
    """`train`, `val` or `test`, if one of a path's parts says so. The last has the say."""
    return next((match[1].lower() for part in reversed(parts) if (match := SPLIT_NAME.fullmatch(part))), None)


class Source:
    def __init__(self, root: Path) -> None:
        self.root, self.files = root, visible_files(root)
        self.photos = self.with_suffix(*IMAGE_SUFFIXES)
        self._by_ending: dict[tuple[str, ...], list[Path]] = defaultdict(list)
        self._by_stem: dict[tuple[str, ...], list[Path]] = defaultdict(list)
        for photo in self.photos:
            parts = tuple(map(folded, self.parts(photo)))
            for start in range(len(parts)):
                self._by_ending[parts[start:]].append(photo)
            self._by_stem[self._twin_key(photo)].append(photo)

    def with_suffix(self, *suffixes: str) -> list[Path]:
        return [path for path in self.files if path.suffix.lower() in suffixes]

    def parts(self, path: Path) -> tuple[str, ...]:
        return path.parts[len(self.root.parts) :]

    def split_of(self, path: Path) -> str | None:
        """By its folders."""
        return split_named(self.parts(path)[:-1])

    def twins(self, label_file: Path) -> list[Path]:
        """The photos with its name: beside it, or in `images` where it is in `labels`."""
        same = self._by_stem.get(self._twin_key(label_file), [])
        return [photo for photo in same if photo.stem == label_file.stem] or same

    def _twin_key(self, path: Path) -> tuple[str, ...]:
        *folders, _ = map(folded, self.parts(path))
        ordinary = [each for each in folders if each not in ("images", "labels", "annotations", "jpegimages")]
        return (*ordinary, UPLOAD_PREFIX.sub("", folded(path.stem)))

    def locate(self, written: str, label_file: Path, split: str | None = None) -> Path:
        """The photo whose path ends most like `written`, which may be a path or URL of another machine."""
        for spelling in (written, unquote(written.rpartition("?d=")[2].partition("?")[0])):
            parts = re.split(r"[/\\]+", spelling.strip())
            beside = Path(os.path.normpath(label_file.parent.joinpath(*parts)))
            if beside in self._by_stem.get(self._twin_key(beside) if self.parts(beside) else (), ()):
                return beside
            *folders, name = map(folded, parts)
            for each in (name, UPLOAD_PREFIX.sub("", name)):
                for start in range(len(folders) + 1):
                    if found := self._by_ending.get((*folders[start:], each)):
                        return self._nearest(found, parts[-1], label_file, split)
        raise FileNotFoundError(f"there is no photo {written!r}")

    def _nearest(self, photos: list[Path], name: str, label_file: Path, split: str | None) -> Path:
        def nearness(photo: Path) -> tuple[int, ...]:
            shared = os.path.commonprefix([photo.parts, label_file.parts])
            return self.split_of(photo) == split, len(shared), photo.name == name

        best, *others = sorted(photos, key=nearness, reverse=True)
        if others and nearness(others[0]) == nearness(best):
            raise ValueError(f"{name!r} could be {Path(*self.parts(best))} or {Path(*self.parts(others[0]))}")
        return best
