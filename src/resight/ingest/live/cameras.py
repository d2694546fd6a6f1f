"""What a live `add` follows, from its arguments and from cameras files. It is checked before any is used."""

import re
import ssl
import tomllib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import tzinfo
from pathlib import Path
from typing import Any

from resight.data.spellings import camera_key
from resight.errors import ResightError, blamed_on
from resight.formats.addresses import Address, is_address, parse_address
from resight.formats.times import parse_zone
from resight.ingest.discovery import TABLE_SUFFIXES
from resight.store.items import storable

STREAM_KEYS, FOLDER_KEYS = ("url", "user", "password", "certificate"), ("folder", "timezone")
LAYOUT = 'Give each camera a table such as [cameras.door], with a url = "rtsp://…" or a folder = "…".'


@dataclass(frozen=True)
class Stream:
    """A camera that is read over the network."""

    camera: str
    address: Address

    @property
    def source(self) -> str:
        return self.address.source(self.camera)


@dataclass(frozen=True)
class Folders:
    """Folders or files that a recorder writes, with the labels for what appears there."""

    paths: tuple[Path, ...]
    camera: str
    zone: tzinfo | None


def is_live(given: str | Path) -> bool:
    """Whether an argument of `add` is an address or a cameras file."""
    return is_address(given) or (Path(given).suffix.lower() == ".toml" and not Path(given).is_dir())


def find_cameras(
    given: Sequence[str | Path], camera: str, zone: tzinfo | None, follow: bool
) -> list[Stream | Folders]:
    """The streams and folders that the arguments name."""
    found: list[Stream | Folders] = []
    for each in filter(is_live, given):
        if is_address(each):
            address = parse_address(each)
            found.append(Stream(camera or address.public.partition("://")[2], address))
        elif camera:
            raise ResightError(f"{each} names its own cameras. Leave out --camera.")
        else:
            found += read_cameras_file(Path(each), zone)
    if paths := tuple(Path(each) for each in given if not is_live(each)):
        if not follow:
            raise ResightError("Files and folders can be added beside a stream only with --follow.")
        found.append(Folders(tuple(map(_followable, paths)), camera, zone))
    names = Counter(camera_key(each.camera) for each in found if each.camera)
    if twice := [each.camera for each in found if names[camera_key(each.camera)] > 1]:
        raise ResightError(
            f"Two sources would both be the camera '{twice[0]}'. Give each its own name in a cameras file."
        )
    return found


def read_cameras_file(file: Path, zone: tzinfo | None = None) -> list[Stream | Folders]:
    """The cameras in a TOML file. No error quotes a value, since it may be a password."""
    if not file.is_file():
        raise ResightError(f"{file} does not exist. Check the path.")
    try:
        document = tomllib.loads(file.read_text("utf-8-sig"))
    except UnicodeDecodeError:
        raise ResightError(f"{file} is not UTF-8 text. Save it in that encoding.") from None
    except tomllib.TOMLDecodeError as error:
        line = re.search(r"\(at (line \d+)", str(error))
        raise ResightError(
            f"{file} is not valid TOML at {line[1] if line else 'its end'}. Name each camera and key once, "
            "and put every value in quotes: single ones if it holds a backslash or a double quote."
        ) from None
    tables = document.get("cameras")
    if document.keys() != {"cameras"} or not isinstance(tables, dict) or not tables:
        raise ResightError(f"{file} must hold cameras and nothing else. {LAYOUT}")
    cameras = []
    for name, table in tables.items():
        with blamed_on(f"{file}, camera '{name}'"):
            cameras.append(_camera(storable(name.strip()), table, file.parent, zone))
    return cameras


def _camera(name: str, table: Any, beside: Path, zone: tzinfo | None) -> Stream | Folders:
    if not name or not isinstance(table, dict) or ("url" in table) == ("folder" in table):
        raise ResightError(f"it needs a name, and either a url or a folder. {LAYOUT}")
    keys = STREAM_KEYS if "url" in table else FOLDER_KEYS
    for key, value in table.items():
        if key not in keys:
            raise ResightError(f"'{key}' is not a key of a camera with a {keys[0]}. Use: {', '.join(keys)}.")
        if not isinstance(value, str) or (key == "folder" and not value):
            raise ResightError(f"its {key} must be text. Write it in quotes.")
    if "folder" in table:
        if is_address(table["folder"]):
            raise ResightError("its folder looks like an address. Give that as its url.")
        folder = _followable(beside / Path(table["folder"]).expanduser())
        return Folders((folder,), name, parse_zone(table.get("timezone", zone), "its timezone"))
    address = parse_address(table["url"])
    return Stream(
        name,
        replace(
            address,
            user=table.get("user", "").encode() or address.user,
            password=table.get("password", "").encode() or address.password,
            certificate=_certificate(beside / table["certificate"]) if "certificate" in table else None,
        ),
    )


def _followable(path: Path) -> Path:
    if not path.exists():
        raise ResightError(f"{path} does not exist. Check the path.")
    if path.suffix.lower() in TABLE_SUFFIXES and not path.is_dir():
        raise ResightError(f"{path} is a list, which cannot be followed. Add it without --follow.")
    return path


def _certificate(file: Path) -> Path:
    try:
        ssl.create_default_context(cafile=file)
    except OSError as error:
        raise ResightError(f"{file} is not a certificate that can be read. Give a PEM file.") from error
    return file
