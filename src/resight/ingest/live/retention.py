"""What `--keep` does: erase by age, leave old files unread, and bound what is kept to know them again."""

import os
import time
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from resight.errors import ResightError
from resight.formats.times import parse_age, show_time
from resight.ingest.recognition.removals import remove_items
from resight.ingest.sources import Source, Sources
from resight.progress import log
from resight.store.items import storable, to_microseconds
from resight.store.recordings import AGED_VIDEOS_SEARCHED, FOR_EVER
from resight.store.selection import Selection
from resight.store.store import Store
from resight.store.writer import Writer, writing

# How many of a recording's items `--keep` erased. If it has lost more, a user removed them.
EXPIRED_TABLE = (
    "CREATE TABLE IF NOT EXISTS expired "
    "(recording INTEGER PRIMARY KEY REFERENCES recordings ON DELETE CASCADE, items INTEGER NOT NULL)"
)
EXPIRED_FILES_KNOWN = AGED_VIDEOS_SEARCHED


def parse_keep(keep: str | timedelta | None) -> timedelta | None:
    age = None if keep is None else parse_age(keep, "--keep")
    if age == timedelta(0):
        raise ResightError("--keep is 0, which would erase every item. Leave it out to keep them all.")
    return age


def is_expired(modified: float, keep: timedelta | None) -> bool:
    """Whether a file that was last written then, in seconds since 1970, holds nothing that is to be kept."""
    return keep is not None and modified < time.time() - keep.total_seconds()


def without_expired(sources: Sources, keep: timedelta) -> Sources:
    """The sources that were written recently enough."""

    def is_wanted(source: Source) -> bool:
        with suppress(OSError):
            return not all(is_expired(os.stat(each.file).st_mtime, keep) for each in source.rows or [source])  # noqa: PTH116
        return True

    pictures, series, videos = (
        list(filter(is_wanted, each)) for each in (sources.pictures, sources.series, sources.videos)
    )
    recent = replace(sources, pictures=pictures, series=series, videos=videos)
    note_expired(len(sources) - len(recent))
    return recent


def note_expired(files: int) -> None:
    if files:
        log.info("Passed over %s files that are older than --keep.", f"{files:,}")


def note_arrived_expired(path: Path, modified: float) -> None:
    log.warning(
        "%s has just appeared or changed, but is dated %s, which is older than --keep. Such files are not "
        "read. If the footage is new, set the clock of the computer that writes it.",
        storable(str(path)),
        show_time(datetime.fromtimestamp(modified, UTC)),
    )


def _note_stale_arrivals(writer: Writer, where: Selection, keep: timedelta, noted: set[str]) -> None:
    """Warn of each camera whose footage was past the limit as a whole when it entered the store."""
    condition, parameters = where.to_sql()
    rows = writer.catalog.execute(
        "SELECT max(recording) FROM items CROSS JOIN recordings ON recordings.id = recording "
        f"WHERE {condition} AND recordings.start + duration * 1e6 < items.added - ? GROUP BY +items.camera",
        [*parameters, keep // timedelta(microseconds=1)],
    )
    for stale in [writer.recordings.get(recording) for (recording,) in rows.fetchall()]:
        if stale and stale.start and stale.camera not in noted:
            noted.add(stale.camera)
            log.warning(
                "%s starts at %s, so it was older than --keep when it was added. Its people are erased, as "
                "are those of any such footage%s. If it is new, check the recorder's clock and --timezone.",
                storable(stale.file or ""),
                show_time(stale.start),
                f" from the camera '{stale.camera}'" if stale.camera else "",
            )


def erase_expired(store: Store, keep: timedelta, noted: set[str] | None = None) -> int:
    """Erase the store's items that are older than `keep`, as `remove` does. Returns how many.

    Args:
        noted: The cameras of which the user has been told that their footage arrives too old. It is added to.
    """
    where = Selection(older_than=datetime.now(UTC) - keep)
    (condition, parameters), cutoff = where.to_sql(), to_microseconds(where.older_than)
    with writing(store) as writer:
        _note_stale_arrivals(writer, where, keep, set() if noted is None else noted)
        execute = writer.catalog.execute
        execute(EXPIRED_TABLE)
        execute(
            f"INSERT INTO expired SELECT recording, count(*) FROM items WHERE {condition} "
            "GROUP BY +recording ON CONFLICT (recording) DO UPDATE SET items = items + excluded.items",
            parameters,
        )
        execute(
            "INSERT OR IGNORE INTO expired SELECT id, 0 FROM recordings "
            "WHERE path_id IS NOT NULL AND coalesce(start + duration * 1e6, added) < ?",
            [cutoff],
        )
        erased = remove_items(writer, where)
        # A file that was added before the cutoff was written before it, so `is_expired` keeps it out.
        execute(
            "DELETE FROM recordings WHERE id IN ("
            "SELECT id FROM expired CROSS JOIN recordings ON id = recording "
            "WHERE path_id IS NULL AND removed_items = items AND NOT (kind = 'video' AND removed_until = ?) "
            "AND added + duration * 1e6 < ? ORDER BY recording DESC LIMIT -1 OFFSET ?)",
            [FOR_EVER, cutoff, EXPIRED_FILES_KNOWN],
        )
    return erased
