"""Find a model's file and open it by what it holds, whatever its name."""

import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from resight.embedding.devices import DeviceUnavailable, check_device, thread_count, torch_may_reach
from resight.embedding.model import Model
from resight.embedding.runtime import Runtime
from resight.embedding.selection import Openers, checked_runtime, fastest_runtime, long_job
from resight.errors import ResightError, needs_extra
from resight.formats.model_info import ModelInfo, refuse_checkpoint

BUNDLED = Path(__file__).parent / "bundled"
# The models in the package, by name. An earlier release's stays, so that what was made with it still works.
PACKAGED = {name: BUNDLED.with_name(name) for name in ("bundled", "accurate", "bundled-0.3")}
# The fingerprints of an earlier model's two files.
EARLIER = {"de65b31da2e6c981": "bundled-0.3", "de65b31da2e6c981-int8-27ee0774": "bundled-0.3"}
ONNX_NAME, WEIGHTS_NAME = "model.onnx", "model.safetensors"

ModelSource = Model | str | Path | None


def model_file(source: str | Path | None, name: str) -> Path:
    """`source` itself, or the file `name` of a run folder or a packaged model. None means `bundled`."""
    source = "bundled" if source is None else source
    if source == "accurate" and any(Path(source, each).is_file() for each in (ONNX_NAME, WEIGHTS_NAME)):
        raise ResightError(
            "'accurate' names both a model in the package and a folder here. "
            f"Give ./accurate for the folder, or {PACKAGED[source]} for the package's model."
        )
    path = PACKAGED[source] if source in PACKAGED else Path(source)
    if source in PACKAGED and not (path / name).is_file():
        raise ResightError(
            f"The model {source} comes without trainable weights, which this needs. "
            "Give 'bundled', a run folder or a .safetensors file."
        )
    if path.is_dir() and not (path / name).is_file():
        raise ResightError(
            f"{path} holds no {name}. If it is a paused run, repeat its `resight train` command to finish it."
        )
    if not path.exists():
        raise ResightError(
            f"The model {path} does not exist. Give a run folder, or a .onnx or .safetensors file."
        )
    if path.is_dir():
        return path / name
    refuse_checkpoint(path)
    return path


def is_safetensors(path: Path) -> bool:
    """Such a file starts with the length of its header, in eight bytes, and then the header's JSON."""
    with path.open("rb") as file:
        return file.read(10)[8:] == b'{"'


def weights_file(source: str | Path) -> Path:
    """The file of a model's trainable weights."""
    path = model_file(source, WEIGHTS_NAME)
    if not is_safetensors(path):
        raise ResightError(
            f"{path} holds no trainable weights. Give a run folder, a .safetensors file or 'bundled'."
        )
    return path


def read_info(path: Path) -> ModelInfo:
    """A model file's description, which needs no PyTorch."""
    if not is_safetensors(path):
        return open_onnx(path, "cpu", threads=1).info
    with path.open("rb") as file:
        length = min(int.from_bytes(file.read(8), "little"), path.stat().st_size)
        return ModelInfo.from_metadata(json.loads(file.read(length)).get("__metadata__", {}), path)


def maker_of[Source: ModelSource](fingerprint: str | None, source: Source) -> Source | str:
    """`source`, unless it means `bundled` and the fingerprint is that of an earlier bundled model."""
    return EARLIER.get(fingerprint or "", source) if source is None or source == "bundled" else source


def load(source: ModelSource = None, *, device: str = "auto", threads: int | None = None) -> Model:
    """Open a run folder, a `.onnx` or a `.safetensors` file, or `accurate`; by default, the bundled model.

    A model that is open already is returned as it is, on its own device.

    Args:
        device: `cpu`, `cuda`, `cuda:N`, `mps`, `directml`, `coreml` or `openvino`. A device is refused if
            its vectors are not the CPU's. `auto` leaves the CPU for a faster device once a job is long.
        threads: How many CPU threads to use. By default, one for each CPU that the process is allowed.
    """
    check_device(device, threads)
    if isinstance(source, Model):
        return source
    path = model_file(source, ONNX_NAME)
    return (_open_weights if is_safetensors(path) else open_onnx)(path, device, threads)


def open_onnx(
    path: Path, device: str = "auto", threads: int | None = None, shares_cores: bool = False
) -> Model:
    """Open an ONNX model. `shares_cores` says that it will run while another network does."""
    from resight.embedding.onnx_backend import OnnxBackend, onnx_runtime, runs_onnx

    # The graph is read once, since the file may be replaced before another device opens it.
    count, content = thread_count(threads), path.read_bytes()
    opened = partial(OnnxBackend, path, threads=count, shares_cores=shares_cores, content=content)
    backend = opened()
    info = ModelInfo.from_metadata(backend.metadata, path)

    def openers(device: str) -> Iterator[Callable[[], Runtime]]:
        if runs_onnx(device):
            yield lambda: onnx_runtime(path, content, opened(device), device, count)
        if torch_may_reach(device):
            yield lambda: _torch_runtime(_source_weights(path, info, device), device, count)[0]

    return _place(path, onnx_runtime(path, content, backend, "cpu", count), info, device, openers)


def _open_weights(path: Path, device: str, threads: int | None) -> Model:
    count = thread_count(threads)
    cpu, info = _torch_runtime(path, "cpu", count)
    if threads is not None:
        from resight.embedding.torch_backend import limit_threads

        limit_threads(count)
    if device in ("openvino", "coreml") or device.startswith("directml"):
        raise DeviceUnavailable(f"{device} runs only ONNX files. Export {path} to one with `resight export`.")

    def openers(device: str) -> Iterator[Callable[[], Runtime]]:
        if torch_may_reach(device):
            yield lambda: _torch_runtime(path, device, count)[0]

    return _place(path, cpu, info, device, openers)


def _place(path: Path, cpu: Runtime, info: ModelInfo, device: str, openers: Openers) -> Model:
    """A named device is opened and checked now. `auto` waits for a job that repays the wait."""
    if device == "auto":
        return Model(cpu, info, partial(fastest_runtime, cpu, info, openers), long_job(path, info))
    return Model(cpu if device == "cpu" else checked_runtime(device, cpu, info, openers), info)


def _torch_runtime(weights: Path, device: str, threads: int) -> tuple[Runtime, ModelInfo]:
    with needs_extra("train", f"Running {weights}"):
        from resight.embedding.torch_backend import torch_runtime
    return torch_runtime(weights, device, threads)


def _source_weights(path: Path, info: ModelInfo, device: str) -> Path:
    """The weights that an ONNX file was exported from, if they lie beside it or are in the package."""
    folders = (path.parent, *PACKAGED.values())
    for weights in (path.with_suffix(".safetensors"), *(folder / WEIGHTS_NAME for folder in folders)):
        with suppress(OSError, ValueError, ResightError):
            # An int8 file's fingerprint starts with that of its source.
            if is_safetensors(weights) and info.fingerprint.startswith(read_info(weights).fingerprint):
                return weights
    raise DeviceUnavailable(
        f"{path} has no .safetensors file beside it for PyTorch to run on {device}. "
        "Install onnxruntime-gpu for CUDA, or choose coreml on a Mac."
    )
