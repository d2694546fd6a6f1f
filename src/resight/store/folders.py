"""Write items as a folder each, named so that merged folders are a dataset."""

import re
import zlib
from pathlib import Path

from resight.formats.atomic import atomic_path
from resight.store.items import Entry, Item, encode_crop, media_type, open_crop


def camera_number(camera: str) -> int:
    """A file's name holds a camera as a number. A named camera's is the same in every export."""
    return int(camera) if re.fullmatch(r"0|[1-9][0-9]{0,8}", camera) else zlib.crc32(camera.encode())


def folder_name(item: Item) -> str:
    """Sorts by camera, then by time."""
    label = re.sub(r"[^\w]+", "-", item.camera or Path(item.source).stem)[:40].strip("-") or "camera"
    when = f"{item.time:%Y%m%dT%H%M%SZ}" if item.time else f"{item.first:06.0f}s"
    return f"{label}_{when}_{item.id}"


def write_folder(root: Path, entry: Entry) -> None:
    """Write an item's crops as PNG files, into a folder of its own below `root`."""
    item = entry.item
    camera = f"_c{camera_number(item.camera)}" if item.camera else ""
    for number, crop in enumerate(entry.crops):
        with atomic_path(root / folder_name(item) / f"t{item.id}{camera}_{number}.png") as scratch:
            scratch.write_bytes(crop if media_type(crop) == "image/png" else encode_crop(open_crop(crop)))


def is_exported(folder: Path) -> bool:
    return bool(re.search(r"_[0-9a-f]{16}$", folder.name))
