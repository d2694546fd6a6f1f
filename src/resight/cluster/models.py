"""The model and the detector on their way from the driver to a worker, which loads each once."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from resight.embedding.files import load
from resight.embedding.model import Model
from resight.errors import ResightError
from resight.formats.atomic import atomic_path
from resight.video.detector import Detector, NoDetector, load_detector
from resight.video.detectors import default
from resight.video.tracking import LINKING_MODEL


@dataclass(frozen=True)
class SentFile:
    """A network's file as the driver read it.

    Attributes:
        contents: By absolute path, its bytes and those of the files that belong with it.
    """

    path: Path
    contents: dict[Path, bytes]

    @staticmethod
    def read(path: Path, *settings: Path) -> SentFile:
        path = path.absolute()
        # Exporters keep large weights beside the graph, under one of these names.
        weights = [each for end in (".data", "_data") if (each := Path(f"{path}{end}")).is_file()]
        return SentFile(path, {each.absolute(): each.read_bytes() for each in (path, *weights, *settings)})

    def on_this_host(self) -> Path:
        """The file itself if this host sees the same one, and otherwise a copy in the user's cache."""
        if all(_holds(path, content) for path, content in self.contents.items()):
            return self.path
        digest = hashlib.sha256()
        for content in self.contents.values():
            digest.update(content)
        folder = default.cache_folder() / "sent" / digest.hexdigest()[:16]
        for path, content in self.contents.items():
            if not _holds(folder / path.name, content):
                with atomic_path(folder / path.name) as scratch:
                    scratch.write_bytes(content)
        return folder / self.path.name


def _holds(path: Path, content: bytes) -> bool:
    try:
        return path.read_bytes() == content
    except OSError:
        return False


def detector_to_send(source: str | Path | None) -> SentFile | str | NoDetector:
    """An ONNX detector's files, a Transformers detector's name or folder, or why there is no detector."""
    from resight.video.detectors.exports import files_beside

    try:
        # Any download or conversion happens here, once, and a fault is reported as one process would.
        load_detector(source, device="cpu")
    except NoDetector as error:
        return error
    path = default.default_file() if source is None or source == default.NAME else Path(source)
    if path.is_file():
        return SentFile.read(path, *files_beside(path))
    return str(path.absolute()) if path.is_dir() else str(source)


class NotSent(Exception):
    """A task needs the `model` or the `detector`, which its worker has yet to be sent."""


class Models:
    """One worker's model and detector. Each is sent only once a task asks for it: crops need no detector."""

    def __init__(self, device: str, threads: int):
        self._device, self._threads = device, threads
        self._loaded: dict[str, Any] = {}

    def receive(self, name: str, sent: SentFile | str | NoDetector) -> None:
        if isinstance(sent, NoDetector):
            self._loaded[name] = sent
            return
        source = sent.on_this_host() if isinstance(sent, SentFile) else sent
        loader = load if name == "model" else load_detector
        self._loaded[name] = loader(source, device=self._device, threads=self._threads)

    @property
    def model(self) -> Model:
        model: Model = self._get("model")
        return model

    @property
    def detector(self) -> Detector:
        detector: Detector = self._get("detector")
        return detector

    def _get(self, name: str) -> Any:
        if name not in self._loaded:
            raise NotSent(name)
        if isinstance(self._loaded[name], ResightError):
            raise NoDetector(str(self._loaded[name]))
        return self._loaded[name]


def installation_hash() -> str:
    """A hash of Resight's code and of the model that links tracks."""
    digest = hashlib.sha256(LINKING_MODEL.read_bytes())
    for path in sorted(Path(__file__).parents[1].rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()
