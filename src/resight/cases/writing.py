"""Putting a case's files into a zip stream, a zip file or a folder."""

import io
import tempfile
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from resight.cases.case import CaseFile
from resight.errors import ResightError
from resight.formats.atomic import atomic_path


class _Pipe(io.RawIOBase):
    """A file that cannot seek, and that hands on what is written to it."""

    def __init__(self) -> None:
        self._pieces: list[bytes] = []

    def write(self, piece: Any) -> int:
        self._pieces.append(bytes(piece))
        return len(piece)

    def drain(self) -> bytes:
        written, self._pieces = b"".join(self._pieces), []
        return written


def zip_stream(files: Iterable[CaseFile]) -> Iterator[bytes]:
    """A zip archive in pieces, so that only one clip is in memory at a time."""
    pipe = _Pipe()
    # Some unpackers read an archive that was streamed only if it is deflated.
    with zipfile.ZipFile(pipe, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in files:
            archive.writestr(name, content)
            yield pipe.drain()
    yield pipe.drain()


def is_zip(out: Path) -> bool:
    return out.suffix.lower() == ".zip"


def check_unused(out: Path) -> None:
    """An earlier case may hold the only copy of its clips, so nothing is ever overwritten."""
    if out.exists() and (is_zip(out) or not out.is_dir() or any(out.iterdir())):
        raise ResightError(f"{out} already exists. Name a new folder or .zip file for the case.")


def write_case(out: Path, files: Iterable[CaseFile]) -> None:
    """Write a zip file or a folder, which appears only once all its files have been made."""
    if is_zip(out):
        with atomic_path(out) as scratch, scratch.open("wb") as file:
            scratch.chmod(0o600)
            file.writelines(zip_stream(files))
        return
    parent = out if out.is_dir() else out.parent
    parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(".partial", ".", parent) as name:
        folder = Path(name)
        for path, content in files:
            (folder / path).parent.mkdir(exist_ok=True)
            (folder / path).write_bytes(content)
        out.mkdir(mode=0o700, exist_ok=True)
        for entry in list(folder.iterdir()):
            entry.rename(out / entry.name)
