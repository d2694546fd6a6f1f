"""The format version of everything that Resight stores."""

import json
from pathlib import Path
from typing import Any

from resight.errors import ResightError
from resight.formats.atomic import write_text

FORMAT_VERSIONS = {"model": 1, "embeddings": 1, "run": 1, "store": 2}
# The file that holds a store's version, and by which a store is told from a folder of pictures.
STORE_MARKER = "resight-store.json"


def check_version(path: Path, kind: str, version: int) -> None:
    if version > FORMAT_VERSIONS[kind]:
        raise ResightError(
            f"{path} has {kind} format version {version}, and this Resight reads up to "
            f"version {FORMAT_VERSIONS[kind]}. Upgrade Resight to open it."
        )


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise ResightError(f"{path} is damaged ({error}). Restore it from a backup.") from error


def read_store_version(folder: Path) -> int:
    if not (folder / STORE_MARKER).is_file():
        raise ResightError(f"{folder} is not a store. Make one with: resight gallery add STORE PATH")
    version: int = read_json(folder / STORE_MARKER)["format_version"]
    check_version(folder, "store", version)
    return version


def write_store_version(folder: Path, version: int = FORMAT_VERSIONS["store"]) -> None:
    write_text(folder / STORE_MARKER, json.dumps({"format_version": version}))
