"""The format version of everything that Resight stores."""

from pathlib import Path

from resight.errors import ResightError

FORMAT_VERSIONS = {"model": 1, "embeddings": 1, "run": 1, "store": 1}
# The file that holds a store's version, and by which a store is told from a folder of pictures.
STORE_MARKER = "resight-store.json"


def check_version(path: Path, kind: str, version: int) -> None:
    if version > FORMAT_VERSIONS[kind]:
        raise ResightError(
            f"{path} has {kind} format version {version}, and this Resight reads up to "
            f"version {FORMAT_VERSIONS[kind]}. Upgrade Resight to open it."
        )
