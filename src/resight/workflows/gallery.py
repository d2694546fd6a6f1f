"""Keep a store: fill it, look into it, erase from it, and move it to another model."""

import os
from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from resight.errors import ResightError, needs_extra
from resight.formats.atomic import check_output_folder
from resight.formats.times import parse_age, parse_time
from resight.progress import log

with needs_extra("gallery", "A store"):
    import pyarrow.compute as compute

    from resight.ingest.adding import AddOptions, AddResult
    from resight.ingest.sources import Sources
    from resight.store.folders import is_exported, write_folder
    from resight.store.items import ITEM_COLUMNS, Item, items_in
    from resight.store.selection import (
        Moment,
        Names,
        all_of,
        from_source,
        listed,
        storable,
        with_ids,
    )
    from resight.store.store import Store
    from resight.store.writer import writing


class Gallery:
    """The store in the folder `path`. Search it with `resight.search(query, path)`."""

    def __init__(self, path: str | Path):
        self.path = Path(path)

    def __fspath__(self) -> str:
        return str(self.path)

    def add(
        self,
        paths: str | Path | Sequence[str | Path],
        *,
        camera: str | None = None,
        start: Moment = None,
        boxes: str | Path | None = None,
        detector: str | None = None,
        model: str | Path | None = None,
        restore: bool = False,
    ) -> AddResult:
        """Add pictures, videos and folders of them, making the store if need be. Only new work is done.

        Args:
            start: When the video began or the pictures were taken, with a time zone.
            boxes: One video's tracks, as a MOTChallenge file. Without it, people are detected.
            detector: A Transformers object detector, by its name on the hub or its folder.
            model: The model of a new store. By default, the bundled one.
            restore: Add even what was removed from the store.
        """
        given = [paths] if isinstance(paths, str | os.PathLike) else paths
        began = None if start is None else parse_time(start, "--start")
        intake = AddOptions(camera and storable(camera.strip()), began, restore)
        sources = Sources([Path(path) for path in given], boxes, detector, intake)
        with writing(self.path, create=True, model=model) as writer:
            writer.store.check_model(model)
            sources.add_to(writer)
        return intake.tally

    def items(
        self,
        *,
        camera: Names = None,
        after: Moment = None,
        before: Moment = None,
        source: str | Path | None = None,
        limit: int | None = None,
    ) -> list[Item]:
        """Ordered by source and time. With `limit`, only that many, those stored last."""
        store = Store(self.path)
        where = all_of(store.filter(camera, after, before), None if source is None else from_source(source))
        ids = store.columns(["id"], where)["id"]
        if limit is not None and limit < len(ids):
            where = with_ids(ids[len(ids) - max(limit, 0) :].to_pylist())
        items = items_in(store.columns(ITEM_COLUMNS, where))
        return sorted(items, key=lambda item: (item.source, item.first, item.track or 0))

    def info(self) -> dict[str, Any]:
        store = Store(self.path)
        rows, threshold = store.columns(["source", "track", "time", "end"]), store.threshold
        first, last = compute.min(rows["time"]).as_py(), compute.max(rows["end"]).as_py()
        return {
            "path": str(self.path),
            "format_version": store.format_version,
            "items": len(rows),
            "tracks": len(rows) - rows["track"].null_count,
            "sources": compute.count_distinct(rows["source"]).as_py(),
            "cameras": store.cameras(),
            "untimed": rows["time"].null_count,
            "first": first and first.isoformat(),
            "last": last and last.isoformat(),
            "model": store.model.info.fingerprint,
            "width": store.model.info.width,
            "indexed": bool(store.table.list_indices()),
            "calibration": threshold and {"false_match_rate": threshold.false_match_rate},
        }

    def remove(
        self,
        items: Names = None,
        *,
        source: str | Path | None = None,
        older_than: str | timedelta | None = None,
    ) -> int:
        """Erase the items that meet every condition given, and keep them out. Returns how many.

        Args:
            source: A file, or a folder above it. It need not exist any more.
            older_than: An age such as `30d`. An item with no time is as old as its entry into the store.
        """
        ids = listed(items)
        cutoff = None if older_than is None else datetime.now(UTC) - parse_age(older_than, "--older-than")
        where = all_of(
            with_ids(ids) if ids else None,
            None if source is None else from_source(source),
        )
        if (where is None and cutoff is None) or source == "":
            raise ResightError("Say what to remove: items by their ids, a --source, or --older-than.")
        with writing(self.path) as writer:
            for item in set(ids) - set(writer.erased):
                writer.store.entry(item)
            if source is not None and not writer.erased and not writer.store.count(from_source(source)):
                raise ResightError(
                    f"{self.path} has nothing from {source}. `resight gallery list` shows its sources."
                )
            doomed = [i for i in writer.store.items(where) if cutoff is None or (i.end or i.added) < cutoff]
            if doomed:
                writer.erase(doomed, whole=() if ids else _emptied(writer.store, doomed))
        return len(doomed) + len(writer.erased)

    def reindex(self, model: str | Path | None = None) -> int:
        """Embed the stored crops with another model, by default the bundled one. Returns how many items."""
        with writing(self.path) as writer:
            calibrated = writer.store.threshold
            writer.reindex(model)
            if calibrated:
                log.warning("The calibration was for the old model. Run `resight calibrate` again.")
            return writer.store.count()

    def export(
        self, out: str | Path, *, camera: Names = None, after: Moment = None, before: Moment = None
    ) -> int:
        """Write each item's crops to a folder of its own, below `out`. Returns how many."""
        store, folder = Store(self.path), Path(out)
        where = store.filter(camera, after, before)
        check_output_folder(folder, "an export", is_exported)
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        count = 0
        for batch in store.entries(where):
            for entry in batch:
                write_folder(folder, entry)
            count += len(batch)
        return count


def _emptied(store: Store, doomed: list[Item]) -> set[str]:
    """The sources of which nothing will be left."""
    left = Counter(store.columns(["source"])["source"].to_pylist())
    left.subtract(item.source for item in doomed)
    return {source for source, count in left.items() if not count}
