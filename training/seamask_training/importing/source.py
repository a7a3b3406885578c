"""The files that are being imported: finding the photo that a label means, and the split that a path means."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path
from unicodedata import normalize
from urllib.parse import unquote

from seamask.files import visible_files
from seamask.images import IMAGE_SUFFIXES

SPLIT_NAME = re.compile(
    r"(?:.*[-_ .])?(train|val|test)(?:ing|id|idation)?\d*(?:[-_ .](?:data|set|images|labels|annotations|coco))*", re.I
)
GENERIC_FOLDERS = ("images", "labels", "annotations", "jpegimages")
UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}(?:-|__)")  # which Label Studio puts before a file's name


def folded(text: str) -> str:
    """As Windows and a Mac compare names."""
    return normalize("NFC", text).casefold()


def split_named(parts: Sequence[str]) -> str | None:
    """`train`, `val` or `test`, if one of a path's parts says so. The last has the say."""
    return next((match[1].lower() for part in reversed(parts) if (match := SPLIT_NAME.fullmatch(part))), None)


def shared_depth(paths: Sequence[Sequence[str]]) -> int:
    """How many parts they all begin with."""
    return len(list(takewhile(lambda level: len(set(level)) == 1, zip(*paths, strict=False))))


def path_parts(written: str) -> list[str]:
    """Of a path from any system."""
    return [part for part in re.split(r"[/\\]", written.strip()) if part not in ("", ".")]


class Source:
    def __init__(self, root: Path) -> None:
        linked = [path for path in sorted(root.rglob("[!.]*")) if path.is_symlink() and path.is_dir()]
        self.root, self.files = root, [path for folder in (root, *linked) for path in visible_files(folder)]
        self.photos = self.with_suffix(*IMAGE_SUFFIXES)
        self._by_ending: dict[tuple[str, ...], list[Path]] = defaultdict(list)
        self._by_stem: dict[tuple[str, ...], list[Path]] = defaultdict(list)
        self._by_bare_stem: dict[str, list[Path]] = defaultdict(list)
        for photo in self.photos:
            parts = tuple(map(folded, self.parts(photo)))
            for start in range(len(parts)):
                self._by_ending[parts[start:]].append(photo)
            self._by_stem[*self._own_folders(photo), folded(photo.stem)].append(photo)
            self._by_bare_stem[folded(photo.stem)].append(photo)
        self._folders = {ending[0] for ending in self._by_ending if len(ending) == 2}
        self._splits = {self.split_of(photo) for photo in self.photos}

    def with_suffix(self, *suffixes: str) -> list[Path]:
        return [path for path in self.files if path.suffix.lower() in suffixes]

    def parts(self, path: Path) -> tuple[str, ...]:
        return path.parts[len(self.root.parts) :]

    def name(self, path: Path) -> str:
        return "/".join(self.parts(path))

    def split_of(self, path: Path) -> str | None:
        """By its folders."""
        return split_named(self.parts(path)[:-1])

    def twins(self, label_file: Path, anywhere: bool = False) -> list[Path]:
        """The photos with its name: beside it, or in `images` where it is in `labels`; or else `anywhere`."""
        for stem in map(folded, (label_file.stem, UPLOAD_PREFIX.sub("", unquote(label_file.stem)))):
            same = (
                self._by_bare_stem.get(stem) if anywhere else self._by_stem.get((*self._own_folders(label_file), stem))
            )
            if same:
                return [photo for photo in same if photo.stem == label_file.stem] or same
        return []

    def _own_folders(self, path: Path) -> list[str]:
        return [name for name in map(folded, self.parts(path)[:-1]) if name not in GENERIC_FOLDERS]

    def has(self, written: str) -> bool:
        """Whether a photo's path ends with all of it."""
        return tuple(map(folded, path_parts(written))) in self._by_ending

    def locate(self, written: str, label_file: Path, split: str | None = None) -> Path:
        """The photo whose path ends most like `written`, which may be a path or URL of another machine.

        A photo that is missing from its folder or its split is not replaced by a namesake from another.
        """
        for spelling in (written, unquote(written.rpartition("?d=")[2].partition("?")[0])):
            parts = path_parts(spelling) or [""]
            *folders, name = map(folded, parts)
            beside = Path(os.path.normpath(label_file.parent.joinpath(*parts)))
            if beside in self._by_ending.get(tuple(map(folded, self.parts(beside))), ()):
                return beside
            in_known_folder = bool(folders) and folders[-1] in self._folders
            for each in (name, UPLOAD_PREFIX.sub("", name)):
                for start in range(len(folders) + (not in_known_folder)):
                    found = self._by_ending.get((*folders[start:], each), [])
                    if split in self._splits and split and start == len(folders):
                        found = [photo for photo in found if self.split_of(photo) in (split, None)]
                    if found:
                        return self._nearest(found, parts[-1], label_file, split)
        advice = "" if name.endswith(IMAGE_SUFFIXES) else f"; photos end in {', '.join(IMAGE_SUFFIXES)}"
        raise FileNotFoundError(f"there is no photo {written!r}{advice}")

    def _nearest(self, photos: list[Path], name: str, label_file: Path, split: str | None) -> Path:
        def nearness(photo: Path) -> tuple[int, ...]:
            return self.split_of(photo) == split, shared_depth([photo.parts, label_file.parts]), photo.name == name

        best, *others = sorted(photos, key=nearness, reverse=True)
        if others and nearness(others[0]) == nearness(best):
            raise ValueError(f"{name!r} could be {self.name(best)} or {self.name(others[0])}")
        return best
