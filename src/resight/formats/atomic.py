"""Writes that survive an interruption. Most leave either the old file or the whole new one."""

import os
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from resight.errors import ResightError


@contextmanager
def atomic_path(target: Path) -> Iterator[Path]:
    """Yield a scratch path beside `target`, which replaces it if the block ends without an error."""
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = target.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        yield scratch
        with scratch.open("r+b") as file:
            os.fsync(file.fileno())
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)


def write_text(target: Path, text: str) -> None:
    with atomic_path(target) as scratch:
        scratch.write_text(text, encoding="utf-8", errors="backslashreplace")


@contextmanager
def open_in_place(path: Path) -> Iterator[BinaryIO]:
    """Open a file, new or old, to write parts of it. What was written is on the disk when the block ends."""
    is_new = not path.exists()
    with path.open("wb" if is_new else "r+b") as file:
        yield file
        file.flush()
        os.fsync(file.fileno())
    if is_new:
        sync_folder(path.parent)


def sync_folder(folder: Path) -> None:
    """Put a folder's new names on the disk, on the systems that allow it."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def shorten(path: Path, size: int) -> None:
    """Overwrite whatever a file holds past `size` with zeros, and cut it off."""
    excess = path.stat().st_size - size if path.exists() else 0
    if excess > 0:
        with open_in_place(path) as file:
            file.seek(size)
            for done in range(0, excess, 1 << 20):
                file.write(bytes(min(excess - done, 1 << 20)))
        # Windows cannot shorten a file that a reader has mapped. The zeros then stay.
        with suppress(PermissionError):
            os.truncate(path, size)


def output_path(path: str | Path, *suffixes: str) -> Path:
    """Check where a result will go before the work starts.

    The ending is enforced so that a slip in the order of arguments cannot overwrite a picture or a table.
    """
    target = Path(path)
    if target.is_dir():
        raise ResightError(f"{target} is a folder. Name a file, such as {target / ('out' + suffixes[0])}.")
    if target.suffix.lower() not in suffixes:
        raise ResightError(f"{target}: the name of this output must end in {' or '.join(suffixes)}.")
    folder = next(parent for parent in target.absolute().parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise ResightError(f"{target} cannot be written: {folder} is not a writable folder. Choose another.")
    return target


def check_output_folder(folder: Path, kind: str, is_own: Callable[[Path], bool]) -> None:
    """Refuse to write a `kind`, such as a run, into a folder that holds anything else.

    Args:
        is_own: Whether an entry of the folder comes from the same command. Hidden ones are ignored.
    """
    if folder.is_file() or not all(map(is_own, folder.glob("[!.]*"))):
        raise ResightError(f"{folder} holds other files, and is not {kind}. Give a new or empty folder.")
