"""Open the detector that the user names, on the device that they name."""

import zipfile
from pathlib import Path

from resight.embedding.devices import TORCH_DEVICES, DeviceUnavailable, not_available, torch_may_reach
from resight.embedding.onnx_backend import OnnxSession, runs_onnx
from resight.errors import ResightError, needs_extra
from resight.progress import log
from resight.video.detectors import default
from resight.video.detectors.exports import open_export
from resight.video.detectors.network import Network

# The devices that `auto` tries for an ONNX file. CoreML and OpenVINO prepare a network again for each size
# of picture, so they are used only by name.
GPUS = ("cuda", "directml")


def open_network(source: str | Path | None, device: str, threads: int | None) -> Network:
    """A detector whose library cannot reach a device that the embedder can use runs on the CPU."""
    if device != "auto" and not runs_onnx(device) and not torch_may_reach(device):
        raise not_available(device)
    if source is None or source == default.NAME:
        if device != "auto" and not runs_onnx(device):
            return _open_in_torch(default.NAME, device, threads, revision=default.REVISION, token=False)
        return _open_onnx(default.default_file(), device, threads)
    path = Path(source)
    if path.is_file():
        if zipfile.is_zipfile(path):
            raise ResightError(f"The detector {path} is a PyTorch file. Export it to ONNX, and give that.")
        return _open_onnx(path, device, threads)
    if path.suffix.lower() == ".onnx" and not path.is_dir():
        raise ResightError(f"The detector {path} does not exist. Check the path.")
    return _open_in_torch(str(source), device, threads)


def _open_onnx(path: Path, device: str, threads: int | None) -> Network:
    def opened(device: str, falls_back: bool = False) -> Network:
        return open_export(OnnxSession(path, device, threads, shares_cores=True, falls_back=falls_back))

    if device == "auto":
        for gpu in filter(runs_onnx, GPUS):
            try:
                return opened(gpu, falls_back=True)
            except DeviceUnavailable as error:
                log.info("The detector does not use the device %s. %s", gpu, error)
    elif runs_onnx(device):
        return opened(device)
    else:
        log.warning("The detector %s runs on the CPU, since only PyTorch reaches %s here.", path, device)
    return opened("cpu")


def _open_in_torch(name: str, device: str, threads: int | None, **options: object) -> Network:
    with needs_extra("video", f"The detector {name}"):
        from resight.video.detectors.hub import HubNetwork
    if device == "auto":
        device = next(filter(torch_may_reach, TORCH_DEVICES), "cpu")
    elif device != "cpu" and not torch_may_reach(device):
        log.warning("The detector %s runs on the CPU, since PyTorch does not reach %s here.", name, device)
        device = "cpu"
    return HubNetwork(name, device, threads, **options)
