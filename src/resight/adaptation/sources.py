"""Read a store, a folder for each camera or a CSV file as footage to adapt on."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from resight.adaptation.footage import Footage
from resight.data.folders import camera_in_name, exported_item
from resight.data.images import Picture, check_images, find_images
from resight.data.spellings import camera_key
from resight.data.splits import hash_split, spread_sample
from resight.data.table import read_rows
from resight.errors import ResightError, needs_extra
from resight.formats.versions import STORE_MARKER
from resight.progress import log

# Linking compares every track with every other.
MOST_TRACKS = 8000
MOST_CROPS_PER_TRACK = 16
# Of the people whom a user has confirmed in a store, this share is left for calibration.
RESERVED_SHARE = 0.5


class CropFile(NamedTuple):
    """A crop's file, with its camera and a name for its track that is unique within that camera."""

    path: Path
    camera: str
    track: Hashable


def read_footage(source: Path) -> Footage:
    """Crops with no known camera are left out. No identity is read, even where the source has them."""
    if not source.exists():
        raise ResightError(f"{source} does not exist. Give a store, a folder of cameras or a CSV file.")
    if (source / STORE_MARKER).exists():
        return _read_store(source)
    if source.is_file() and source.suffix.lower() not in (".csv", ".tsv", ".txt"):
        raise ResightError(
            f"{source} is not a store, a folder of cameras or a CSV file. "
            "Put videos and pictures into a store with `resight gallery add`, and adapt on that."
        )
    tracks: dict[tuple[str, Hashable], list[Path]] = defaultdict(list)
    for path, camera, track in dict.fromkeys(
        _read_folder(source) if source.is_dir() else _read_table(source)
    ):
        tracks[camera_key(camera), track].append(path)
    kept = _latest(list(tracks), [camera for camera, _ in tracks])
    crops = [spread_sample(tracks[key], MOST_CROPS_PER_TRACK) for key in kept]
    paths = [path for own in crops for path in own]
    return _footage(source, paths.__getitem__, crops, [camera for camera, _ in kept], check_images(paths))


def _read_table(table: Path) -> Iterator[CropFile]:
    for row in read_rows(table, required=("path", "camera"), optional=("track", "split")):
        if row["split"].lower() in ("", "train"):
            path = row.file("path")
            yield CropFile(path, row.label("camera"), row.label("track") or path)


def _read_folder(folder: Path) -> Iterator[CropFile]:
    """A folder for each camera, with a folder for each track inside it or with loose crops."""
    paths = find_images(folder)
    if not paths:
        raise ResightError(
            f"{folder} holds no crops. Put videos into a store with `resight gallery add` first."
        )
    tops = [path.relative_to(folder).parent.parts[:1] for path in paths]
    named = [camera_in_name(path) for path in paths]
    # Folders of people or of exported tracks are not cameras. There, the files' names give the camera.
    one_name_per_folder = len(set(zip(tops, named, strict=True))) == len(set(tops))
    by_name = any(map(exported_item, paths)) or (all(named) and not one_name_per_folder)
    for path, top, camera in zip(paths, tops, named, strict=True):
        in_track_folder = len(path.relative_to(folder).parts) > (1 if by_name else 2)
        track = exported_item(path) or (path.parent if in_track_folder else path)
        yield CropFile(path, camera if by_name or not top else top[0], track)


def _read_store(folder: Path) -> Footage:
    with needs_extra("gallery", "Adapting on a store"):
        from resight.store.decisions import Constraints, read_log
        from resight.store.items import open_crop
        from resight.store.selection import Selection
        from resight.store.store import Store

    store = Store(folder)
    confirmed = Constraints(read_log(folder).decisions).groups()
    # `calibrate` can use only people that the model has never seen.
    shares = hash_split((group[0] for group in confirmed), "adaptation")
    reserved = {item for group in confirmed if shares[group[0]] < RESERVED_SHARE for item in group}
    items = [item for item in store.items() if item.id not in reserved]
    items.sort(key=lambda item: item.time or item.added)
    ids = _latest([item.id for item in items], [item.camera for item in items])
    entries = [entry for batch in store.entries(Selection(ids=tuple(ids))) for entry in batch]
    crops = [crop for entry in entries for crop in entry.crops]
    numbers = {entry.item.id: number for number, entry in enumerate(entries)}
    known = [*confirmed, *store.links()]
    groups = [[numbers[item] for item in group if item in numbers] for group in known]
    return _footage(
        folder,
        lambda number: open_crop(crops[number]),
        [entry.crops for entry in entries],
        [camera_key(entry.item.camera) for entry in entries],
        [hashlib.sha256(crop).hexdigest() for crop in crops],
        same_person=[pair for group in groups for pair in pairwise(group)],
    )


def _latest[T](tracks: Sequence[T], cameras: Sequence[str]) -> list[T]:
    """The tracks with a camera. Of too many, each camera keeps the same share: its latest."""
    by_camera = defaultdict(list)
    for track, camera in zip(tracks, cameras, strict=True):
        by_camera[camera].append(track)
    if unknown := by_camera.pop("", None):
        log.warning("Left out %d tracks whose camera is unknown.", len(unknown))
    share = MOST_TRACKS / max(sum(map(len, by_camera.values())), MOST_TRACKS)
    if share < 1:
        log.info("Adapting uses the last %d tracks.", MOST_TRACKS)
    return [track for own in by_camera.values() for track in own[len(own) - int(share * len(own)) :]]


def _footage(
    source: Path,
    picture: Callable[[int], Picture],
    crops: Sequence[Sequence[object]],
    cameras: Sequence[str],
    hashes: Sequence[str],
    same_person: Sequence[tuple[int, int]] = (),
) -> Footage:
    sizes = [len(own) for own in crops]
    content_hash = hashlib.sha256(ascii((hashes, sizes, cameras, same_person)).encode()).hexdigest()[:16]
    tracks, pairs = np.repeat(np.arange(len(sizes)), sizes), np.array(same_person, int).reshape(-1, 2)
    return Footage(source, picture, tracks, np.array(cameras, str), content_hash, pairs)
