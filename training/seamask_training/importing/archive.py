"""Unpacking a zip of photos and labels."""

import lzma
import shutil
import zipfile
import zlib
from pathlib import Path

from seamask.terminal import progress
from seamask_training.errors import DatasetError

MAX_FILES = 2_000_000
MAX_GROWTH = 200  # times the zip's own size, once it is past FREE_BYTES
FREE_BYTES = 2**28


def unpack(archive: Path, folder: Path) -> Path:
    """Returns the folder that holds its files: `folder`, or the one that the zip wraps them in."""
    try:
        with _opened(archive) as file:
            members = [member for member in file.infolist() if not member.filename.endswith(("/", "\\"))]
            size = sum(member.file_size for member in members)
            if len(members) > MAX_FILES or size > max(FREE_BYTES, MAX_GROWTH * archive.stat().st_size):
                raise DatasetError(
                    f"{archive} would unpack to {len(members):,} files and {size:,} bytes. The limits are "
                    f"{MAX_FILES:,} files and {MAX_GROWTH} times its size; unpack it yourself if you trust it"
                )
            if 2 * size > shutil.disk_usage(folder).free:
                raise DatasetError(f"importing {archive} needs {2 * size:,} bytes, and the disk has fewer free")
            for member in progress(members, "Unpacking", len(members)):
                member.filename = member.filename.replace("\\", "/")  # as Windows PowerShell writes them
                file.extract(member, folder)  # which keeps every name inside the folder
    except (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, RuntimeError, ValueError, OSError) as error:
        raise DatasetError(f"cannot unpack {archive}: {error}") from error
    entries = [path for path in folder.iterdir() if not path.name.startswith((".", "__MACOSX"))]
    return entries[0] if len(entries) == 1 and entries[0].is_dir() else folder


def _opened(archive: Path) -> zipfile.ZipFile:
    """A Mac writes names in UTF-8 without saying so."""
    try:
        return zipfile.ZipFile(archive, metadata_encoding="utf-8")
    except UnicodeDecodeError:
        return zipfile.ZipFile(archive)
