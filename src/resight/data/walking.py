"""Walk a folder without stopping at, or waiting for, what cannot be read."""

import errno
import os
from collections.abc import Callable, Iterator
from pathlib import Path

# Where macOS, Synology and Windows keep thumbnails and deleted files.
SYSTEM_FOLDERS = ("__MACOSX", "@eaDir", "$RECYCLE.BIN")


def walk(
    folder: Path, enter: Callable[[Path], bool] = lambda _: True, above: tuple[Path, ...] = ()
) -> Iterator[tuple[Path, str]]:
    """Everything below `folder` that is not hidden, in order of name. Links are followed.

    Yields:
        Each regular file with empty text; and each unreadable folder, broken or circular link, pipe and
        device with a message that says what is wrong.

    Args:
        enter: Says whether to look inside a subfolder.
        above: The real paths of the folders that lead here.
    """
    try:
        if (real := folder.resolve()) in above:
            raise OSError(errno.ELOOP, "it links to a folder that it is in")
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError as error:
        yield folder, unreadable(folder, error)
        return
    for entry in entries:
        if entry.name.startswith(".") or entry.name in SYSTEM_FOLDERS:
            continue
        path = folder / entry.name
        try:
            if entry.is_file():
                yield path, ""
            elif not entry.is_dir():
                path.stat()  # Names the cause, for a broken link.
                yield path, not_a_file(path)
            elif enter(path):
                yield from walk(path, enter, (*above, real))
        except OSError as error:
            yield path, unreadable(path, error)


def unreadable(path: Path, error: OSError) -> str:
    return f"{path} cannot be read: {error.strerror}. Repair or remove it."


def not_a_file(path: Path | str) -> str:
    return f"{path} is not a regular file. Save its content to one, or remove it."
