"""Writes that leave either the old file or the whole new one."""

import os
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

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
