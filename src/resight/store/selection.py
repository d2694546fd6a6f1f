"""Filters on a store's items. They are built as expressions, so users' text is never parsed as SQL."""

import operator
import os
from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import reduce
from pathlib import Path

from lancedb.expr import Expr, col, lit

from resight.data.images import VIDEO_SUFFIXES, find_images
from resight.errors import ResightError
from resight.formats.times import parse_time

Moment = str | datetime | None
Names = str | Sequence[str] | None


def listed(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else list(names or ())


def storable(text: str) -> str:
    """A name that is not valid Unicode, with its odd bytes spelled out."""
    return text.encode(errors="backslashreplace").decode()


def source_name(path: str | Path) -> str:
    return storable(str(Path(path).resolve()))


def all_of(*conditions: Expr | None) -> Expr | None:
    given = [condition for condition in conditions if condition is not None]
    return reduce(operator.and_, given) if given else None


def with_ids(ids: Sequence[str]) -> Expr:
    return col("id").isin([storable(each) for each in ids] or [""])


def pieces(ids: Sequence[str], size: int = 4096) -> Iterator[Expr]:
    return (with_ids(ids[start : start + size]) for start in range(0, len(ids), size))


def from_source(path: str | Path) -> Expr:
    """The items of a file, or of every file below a folder."""
    name = source_name(path)
    folder = name.rstrip(os.sep)
    below = (col("source") >= lit(folder + os.sep)) & (col("source") < lit(folder + chr(ord(os.sep) + 1)))
    # A link in the folder was stored under the name of the file that it leads to.
    linked = map(source_name, find_images(Path(path), VIDEO_SUFFIXES)) if Path(path).is_dir() else ()
    return below | col("source").isin(
        [name, *(file for file in linked if not file.startswith(folder + os.sep))]
    )


def seen_by(camera: Names = None, after: Moment = None, before: Moment = None) -> Expr | None:
    """Items of any of these cameras that were in view at some moment of that period. None means all."""
    cameras = [storable(name) for name in listed(camera)]
    earliest = None if after is None else parse_time(after, "--after")
    latest = None if before is None else parse_time(before, "--before")
    if earliest and latest and earliest > latest:
        raise ResightError("The period ends before it begins. Swap --after and --before.")
    return all_of(
        col("camera").isin(cameras) if cameras else None,
        None if earliest is None else col("end") >= lit(earliest),
        None if latest is None else col("time") <= lit(latest),
    )
