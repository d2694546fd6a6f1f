"""The default detector: DETR, converted to int8 ONNX at its first use and kept in the user's cache."""

import os
from pathlib import Path

from resight.errors import needs_extra
from resight.formats.atomic import output_path
from resight.progress import log

NAME, REVISION = "facebook/detr-resnet-50", "1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b"


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "resight"


def cached_file() -> Path:
    return cache_folder() / f"detr-resnet-50-{REVISION[:8]}-int8.onnx"


def default_file() -> Path:
    """The converted file. Once it exists, neither PyTorch nor a connection is needed."""
    if not (path := cached_file()).is_file():
        with needs_extra("video", "The default detector"):
            from resight.video.detectors.conversion import convert
        output_path(path, ".onnx")
        log.info("Preparing the detector %s in %s. This happens once, and takes a minute.", NAME, path.parent)
        convert(NAME, REVISION, path)
    return path
