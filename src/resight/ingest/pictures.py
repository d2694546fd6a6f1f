"""Add pictures, each a crop of one person."""

import hashlib
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from PIL import ExifTags, Image

from resight.data.folders import camera_in_name
from resight.data.images import FORMATS, decode
from resight.errors import ResightError
from resight.ingest.adding import AddOptions
from resight.progress import progress_bar
from resight.store.items import Item, digest, embed_entries, encode_crop
from resight.store.selection import pieces, source_name
from resight.store.writer import Writer

BATCH = 256


class Known(NamedTuple):
    id: str = ""
    stamp: str = ""
    content: str = ""
    camera: str = ""


def file_stamp(path: Path) -> str:
    status = path.stat()
    return digest(status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def file_content(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def time_taken(path: Path) -> datetime | None:
    """From EXIF, and only where that states the time zone too."""
    try:
        with Image.open(path, formats=FORMATS) as image:
            tags = image.getexif().get_ifd(ExifTags.IFD.Exif)
        written = f"{tags.get(ExifTags.Base.DateTimeOriginal)}{tags.get(ExifTags.Base.OffsetTimeOriginal)}"
        return datetime.strptime(written, "%Y:%m:%d %H:%M:%S%z").astimezone(UTC)
    except Exception:  # Damaged tags raise all kinds.
        return None


class PictureAdder:
    def __init__(self, writer: Writer, intake: AddOptions):
        self._writer, self._intake = writer, intake
        self._known: dict[str, Known] = {}
        self._copies: dict[str, list[str]] = {}
        # The present source of each item that turned out to be in the store already.
        self._kept: dict[str, str] = {}
        for batch in writer.store.scan(["source", "track", *Known._fields]):
            for source, track, *values in zip(*batch.to_pydict().values(), strict=True):
                if track is None:
                    self._known[source] = known = Known(*values)
                    self._copies.setdefault(known.content, []).append(source)

    def add(self, paths: Sequence[Path]) -> None:
        writer, intake = self._writer, self._intake
        with progress_bar("Adding", len(paths), shown=len(paths) > BATCH) as show:
            for first in range(0, len(paths), BATCH):
                found = []
                for path in paths[first : first + BATCH]:
                    try:
                        found += self._read_if_new(path)
                    except (ResightError, OSError) as error:
                        intake.skip(error)
                changed = sum(item.source in self._known for item, _ in found)
                writer.put(embed_entries(writer.store.model, found), replacing=bool(changed))
                intake.tally.added += len(found) - changed
                intake.tally.updated += changed
                show(first + BATCH, "")
        for where in pieces(list(self._kept)):
            items = writer.store.items(where)
            writer.rewrite(intake.relabelled(items, [self._kept[item.id] for item in items]))

    def _read_if_new(self, path: Path) -> list[tuple[Item, list[bytes]]]:
        intake, source, stamp = self._intake, source_name(path), file_stamp(path)
        known = self._known.get(source, Known())
        content = known.content if stamp == known.stamp else file_content(path)
        if not known.id:
            known = self._moved(content)
        if content == known.content:
            self._kept[known.id] = source
            return []
        if content in self._writer.ledger.removed and not intake.restore:
            intake.tally.kept_out += 1
            return []
        image, now = decode(path), datetime.now(UTC)
        camera, start = (
            intake.camera or known.camera or camera_in_name(path),
            intake.start or time_taken(path),
        )
        item = Item(
            known.id or digest(source, now), source, camera, start, now, [0, 0, *image.size], content, stamp
        )
        return [(item, [encode_crop(image)])]

    def _moved(self, content: str) -> Known:
        """The item with this content whose own file is gone, if there is one."""
        for source in self._copies.get(content, []):
            if not Path(source).exists():
                self._copies[content].remove(source)
                return self._known.pop(source)
        return Known()
