"""Keep a store: fill it, look into it, relabel and erase its items, and move it to another model."""

import os
import threading
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta, tzinfo
from pathlib import Path
from typing import Any

from resight.embedding.devices import check_device
from resight.errors import ResightError, needs_extra
from resight.formats.addresses import is_stream_source
from resight.formats.atomic import check_output_folder
from resight.formats.times import parse_age, parse_time, parse_zone
from resight.formats.versions import STORE_MARKER
from resight.progress import log
from resight.signals import stop_requests

with needs_extra("gallery", "A store"):
    from resight.ingest.adding import Adding, AddResult, check_start
    from resight.ingest.labelling import Labeller
    from resight.ingest.live.cameras import Folders, Stream, find_cameras, is_live
    from resight.ingest.live.gaps import describe_streams
    from resight.ingest.live.retention import erase_expired, parse_keep, without_expired
    from resight.ingest.live.session import Session
    from resight.ingest.recognition.removals import remove_items
    from resight.ingest.relabelling import relabel
    from resight.ingest.scenes import PeopleFinder
    from resight.ingest.sources import AddOptions, find_sources, with_boxes
    from resight.store.folders import is_exported, write_folder
    from resight.store.items import Item, from_microseconds, storable
    from resight.store.selection import Moment, Names, Selection, listed
    from resight.store.store import Reindexed, Store
    from resight.store.writer import open_or_create, writing
    from resight.video.detector import detector_identity


class Gallery:
    """The store in the folder `path`. Search it with `resight.search(query, path)`."""

    def __init__(self, path: str | Path):
        if is_stream_source(os.fspath(path).lower()):
            raise ResightError("A camera's address was given as the store. Name the store's folder first.")
        self.path = Path(path)

    def __fspath__(self) -> str:
        return str(self.path)

    def add(
        self,
        paths: str | Path | Sequence[str | Path],
        *,
        camera: str | None = None,
        start: Moment = None,
        timezone: str | tzinfo | None = None,
        boxes: str | Path | None = None,
        detector: str | Path | None = None,
        pictures: str = "auto",
        model: str | Path | None = None,
        device: str = "auto",
        restore: bool = False,
        ray: str | None = None,
        follow: bool = False,
        keep: str | timedelta | None = None,
        stop: threading.Event | None = None,
    ) -> AddResult:
        """Add pictures, videos, folders and CSV lists of them, making the store if need be.

        Only new work is done. `camera` and `start` label what has no label yet; if `paths` is a single
        file, they replace its labels.

        With an `rtsp://` address, a TOML file of cameras or `follow`, it goes on until Ctrl-C, SIGTERM or
        `stop`. The result then also tells of the `streams`.

        Args:
            start: When the video began or the pictures were taken, with a time zone.
            timezone: The zone of times that are written without one, as in files' names.
            boxes: One video's tracks, from a tracker. Without it, people are detected.
            detector: A `.onnx` file, or a Transformers detector's name or folder.
            pictures: Whether pictures are `crops` of one person or whole `scenes`; `auto` judges by shape.
            model: The model of a new store. By default, the bundled one.
            restore: Add even what was removed from the store.
            ray: The Ray cluster whose workers extract: its `HOST:PORT`, `auto`, or `local` for a private one.
            follow: Go on adding the files that appear or grow in the folders.
            keep: An age such as `30d`. All of the store's older items are erased.
            stop: Another thread may set it, to end the call once what has been found is stored.
        """
        named = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
        zone, finder = parse_zone(timezone), PeopleFinder(detector, pictures, device)
        age = parse_keep(keep)
        options = AddOptions(
            camera=storable((camera or "").strip()),
            start=None if start is None else parse_time(start, "--start", zone),
            zone=zone,
            detector=detector_identity(detector),
            pictures=pictures,
            restore=restore,
        )
        if follow or any(map(is_live, named)):
            _refuse_with_live(start=start, boxes=boxes, restore=restore, ray=ray)
            cameras = find_cameras(named, options.camera, zone, follow)
            return _add_live(Session(self._open(model, device), finder, age), cameras, options, stop)
        given = [Path(path) for path in named]
        existing = Store(self.path) if (self.path / STORE_MARKER).exists() else None
        sources = find_sources(given, existing, zone)
        options = replace(options, relabels=sources.is_just(given))
        if boxes is not None:
            options = with_boxes(options, Path(boxes), sources)
        if age:
            sources = without_expired(sources, age)
        labeller = Labeller(sources, options)
        check_start(sources, options, labeller, existing)
        if ray is None or not sources:
            store = self._open(model, device)
            adding = Adding(store, sources, options, labeller, finder, stop=stop)
            result = adding.run() if sources else AddResult()
        else:
            with needs_extra("ray", "--ray"):
                from resight.cluster.connection import connected
                from resight.ingest.ray_runner import ray_runner
            check_device(device)
            with connected(ray):
                store = self._open(model, "cpu")
                with ray_runner(store, sources, options, detector, device) as runner:
                    result = Adding(store, sources, options, labeller, finder, runner, stop=stop).run()
        return replace(result, erased=erase_expired(store, age)) if age else result

    def _open(self, model: str | Path | None, device: str) -> Store:
        store = open_or_create(self.path, model, device)
        store.check_model(model)
        return store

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
        where = store.filter(camera, after, before)
        if source is not None:
            where = replace(where, recordings=store.recordings_from(source))
        items = store.items(where, newest_first=True, limit=limit)
        return sorted(
            items, key=lambda item: (item.file, item.recording, item.first, item.track or 0, item.box)
        )

    def info(self) -> dict[str, Any]:
        """What the store holds, as `resight gallery info --json` prints it."""
        while True:
            store = Store(self.path)
            try:
                with store.reading():
                    return _describe(store)
            except Reindexed:
                continue

    def relabel(
        self,
        items: Names = None,
        *,
        source: str | Path | None = None,
        older_than: str | timedelta | None = None,
        camera: str | None = None,
        start: Moment = None,
        timezone: str | tzinfo | None = None,
    ) -> int:
        """Give a new camera or start to the items that `remove` would choose. Returns how many changed.

        Args:
            camera: Empty text makes the camera unknown.
            start: When the video began or the pictures were taken.
        """
        began = None if start is None else parse_time(start, "--start", parse_zone(timezone))
        if camera is None and began is None:
            raise ResightError("Give the new label: a --camera, a --start, or both.")
        _check_chosen("relabel", items, source, older_than)
        with writing(self.path) as writer:
            chosen = writer.store.items(_choose(writer.store, items, source, older_than))
            return relabel(writer, chosen, camera and storable(camera.strip()), began)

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
        _check_chosen("remove", items, source, older_than)
        with writing(self.path) as writer:
            where = _choose(writer.store, items, source, older_than, just_erased=writer.erased)
            return remove_items(writer, where) + len(writer.erased)

    def reindex(self, model: str | Path | None = None, *, device: str = "auto") -> int:
        """Embed the stored crops with another model, by default the bundled one. Returns how many items."""
        with writing(self.path) as writer:
            calibrated = writer.store.calibration
            writer.reindex(model, device)
            if calibrated:
                log.warning("The calibration was for the old model. Run `resight calibrate` again.")
            return writer.state.slots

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


def _refuse_with_live(**options: object) -> None:
    for name, value in options.items():
        if value:
            raise ResightError(f"--{name} cannot be used with a stream or with --follow. Leave it out.")


def _add_live(
    session: Session, cameras: Sequence[Stream | Folders], options: AddOptions, stop: threading.Event | None
) -> AddResult:
    from resight.ingest.live.running import LiveAdding  # It needs PyAV.

    adding = LiveAdding(session, cameras, options)
    with stop_requests() as signalled:
        return adding.run(lambda: signalled.is_set() or bool(stop and stop.is_set()))


def _describe(store: Store) -> dict[str, Any]:
    totals = "count(*), count(track), count(DISTINCT recording), count(start), min(begins), max(ends)"
    ((items, tracks, sources, timed, *period),) = store.query(f"SELECT {totals} FROM items")
    first, last = (None if moment is None else from_microseconds(moment).isoformat() for moment in period)
    calibration = store.calibration
    offsets = store.query(
        "SELECT utc_offset FROM items WHERE ends IS NOT NULL ORDER BY position DESC LIMIT 1"
    )
    return {
        "path": storable(str(store.folder)),
        "format_version": store.format_version,
        "items": items,
        "tracks": tracks,
        "sources": sources,
        "cameras": store.cameras(),
        "streams": describe_streams(store),
        "untimed": items - timed,
        "first": first,
        "last": last,
        "utc_offset": offsets[0][0] if offsets else None,
        "model": store.model.info.fingerprint,
        "width": store.model.info.width,
        "indexed": store.index is not None,
        "calibration": calibration and calibration.rates,
    }


def _check_chosen(verb: str, items: Names, source: str | Path | None, age: str | timedelta | None) -> None:
    if source == "" or not (listed(items) or source is not None or age is not None):
        raise ResightError(f"Say what to {verb}: items by their ids, a --source, or --older-than.")


def _choose(
    store: Store,
    items: Names,
    source: str | Path | None,
    older_than: str | timedelta | None,
    just_erased: Sequence[str] = (),
) -> Selection:
    """An id or a source that names nothing is a slip, unless this repeats an interrupted removal."""
    where = Selection(
        ids=tuple(listed(items)) or None,
        recordings=None if source is None else store.recordings_from(source),
        older_than=None if older_than is None else datetime.now(UTC) - parse_age(older_than, "--older-than"),
    )
    if where.ids:
        known = {*store.columns(Selection(ids=where.ids)).ids.tolist(), *just_erased}
        for item in where.ids:
            if item not in known:
                raise store.missing(item)
    if where.recordings == () and not just_erased:
        raise ResightError(
            f"{store.folder} has nothing from {source}. `resight gallery list` shows its sources."
        )
    return where
