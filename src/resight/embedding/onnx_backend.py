"""Inference of ONNX files. This is the only module that imports ONNX Runtime."""

import os
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from resight.arrays import FloatArray
from resight.embedding.devices import blamed_on_device, device_kind, not_available, thread_count
from resight.embedding.openvino_backend import OpenVinoGraph
from resight.embedding.runtime import Runtime
from resight.errors import ResightError
from resight.progress import log

# ONNX Runtime's builds report usage to their maker unless this is set before the import.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime

# This still works where the caller imported it first, and on Windows, whose builds may ignore the variable.
onnxruntime.disable_telemetry_events()

Feeds = Mapping[str, NDArray[Any]]

CPU_PROVIDER = "CPUExecutionProvider"
PROVIDERS = {
    "cuda": "CUDAExecutionProvider",
    "directml": "DmlExecutionProvider",
    "coreml": "CoreMLExecutionProvider",
}
PROVIDER_OPTIONS = {
    # The default tries every algorithm for each new length of batch.
    "cuda": {"cudnn_conv_algo_search": "HEURISTIC"},
    # The older format computes in fp16, in which a pooling's powers overflow.
    "coreml": {"ModelFormat": "MLProgram"},
}
_preloading = threading.Lock()


def installed_providers() -> list[str]:
    """The execution providers that this build of ONNX Runtime has. Their hardware may still be missing."""
    return list(onnxruntime.get_available_providers())


def runs_onnx(device: str) -> bool:
    """Whether a runtime is installed that can run an ONNX file on `device`."""
    if device == "openvino":
        return find_spec("openvino") is not None
    return device == "cpu" or PROVIDERS.get(device_kind(device)) in installed_providers()


class OnnxSession:
    """An ONNX file, ready to run. Embedders and detectors both run through it.

    Args:
        shares_cores: Whether other networks run at the same time. Its idle threads then sleep at once.
        streams: Whether `threads` callers will each run a batch at once, instead of sharing out one batch.
        content: The graph, where it is not to be read from `path`.
        falls_back: Whether the CPU takes over if `device` fails in a call.

    Attributes:
        inputs: The graph's inputs, each with a `name`, a `type` and a `shape`.
        outputs: Its outputs, likewise, by name.
    """

    def __init__(
        self,
        path: Path,
        device: str = "cpu",
        threads: int | None = None,
        *,
        shares_cores: bool = False,
        streams: bool = False,
        content: bytes | None = None,
        falls_back: bool = False,
    ):
        if not runs_onnx(device):
            raise not_available(device)
        threads, on_gpu = thread_count(threads), device_kind(device) in PROVIDERS
        options = _options(1 if streams or device == "openvino" else threads, device, shares_cores)
        with _blamed_on_file(path) if device == "cpu" else blamed_on_device(path, device):
            source = content or _name_or_bytes(path)
            if device != "cpu":
                from resight.embedding.graphs import for_device  # The package onnx is slow to import.

                source = rewritten = for_device(source, device)
            # Under OpenVINO, this session only describes the graph.
            session = _open(source, options, device if on_gpu else "cpu")
            self._infer: Callable[[Feeds], list[Any]] = partial(session.run, None)
            if device == "openvino":
                self._infer = OpenVinoGraph(rewritten, threads, threads if streams else 1)
        self.path, self.inputs = path, session.get_inputs()
        self.metadata: dict[str, str] = session.get_modelmeta().custom_metadata_map
        self.outputs = {output.name: output for output in session.get_outputs()}
        self._describing = session  # It owns the memory of `inputs` and `outputs`.
        # DirectML allows one call at a time, and other GPUs gain nothing from more.
        self._turn = threading.Lock() if on_gpu else nullcontext()
        self._device = device
        on_cpu = partial(OnnxSession, path, "cpu", threads, shares_cores=shares_cores, content=content)
        self._open_on_cpu = on_cpu if falls_back else None

    def run(self, feeds: Feeds) -> list[FloatArray]:
        """The graph's outputs, in order, for inputs given by name."""
        try:
            with self._turn:
                return list(self._infer_or_fall_back(feeds))
        except Exception as error:
            shape = feeds[self.inputs[0].name].shape
            remedy = "Check its size" if self._device == "cpu" else f"Try the device cpu, not {self._device}"
            raise ResightError(
                f"{self.path} fails on input of shape {shape} ({str(error).strip()}). {remedy}."
            ) from error

    def _infer_or_fall_back(self, feeds: Feeds) -> list[Any]:
        try:
            return self._infer(feeds)
        except Exception as error:
            if not self._open_on_cpu:
                raise
            log.warning("%s failed on %s, so the CPU takes over. %s", self.path, self._device, error)
            self._infer, self._device, self._open_on_cpu = self._open_on_cpu()._infer, "cpu", None
            return self._infer(feeds)


@contextmanager
def _blamed_on_file(path: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # ONNX Runtime's errors share no other base class.
        raise ResightError(
            f"{path} is not a whole ONNX or safetensors model ({str(error).strip()}). "
            "Copy or export it again."
        ) from error


def _name_or_bytes(path: Path) -> Path | bytes:
    try:
        str(path).encode()
    except UnicodeEncodeError:  # ONNX Runtime takes only names in UTF-8.
        return path.read_bytes()
    return path


def _options(threads: int, device: str, shares_cores: bool) -> Any:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    # Left to choose the number, ONNX Runtime pins a thread to each core, even to those that are not allowed.
    options.intra_op_num_threads = threads
    # Spinning threads would take the cores from the decoder.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    if shares_cores:
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    if device == "openvino":
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    if device_kind(device) == "directml":
        options.enable_mem_pattern = False
    return options


def _preload_cuda() -> None:
    """Find CUDA's libraries in pip's packages, and log the advice that would spoil the output of --json.

    Only ONNX Runtime's `print` is replaced. Redirecting stdout would also take other threads' output.
    """
    with _preloading:
        onnxruntime.print = lambda *words, **_: log.debug("ONNX Runtime: %s", words)
        try:
            onnxruntime.preload_dlls()
        finally:
            del onnxruntime.print


def _open(source: Path | bytes, options: Any, device: str) -> Any:
    """A session on `device`. ONNX Runtime would fall back to the CPU by itself, with only a warning."""
    if device == "cpu":
        return onnxruntime.InferenceSession(source, options, [CPU_PROVIDER])
    kind, _, number = device.partition(":")
    if kind == "cuda" and hasattr(onnxruntime, "preload_dlls"):
        _preload_cuda()
    settings = PROVIDER_OPTIONS.get(kind, {}) | ({"device_id": number} if number else {})
    providers = [(PROVIDERS[kind], settings), CPU_PROVIDER]
    session = onnxruntime.InferenceSession(source, options, providers, enable_fallback=False)
    if PROVIDERS[kind] not in session.get_providers():
        raise RuntimeError(f"{PROVIDERS[kind]} did not start; check its driver and libraries")
    return session


class OnnxBackend(OnnxSession):
    """An embedder's network, which takes a batch of any length."""

    def check_input(self, size: tuple[int, int]) -> None:
        """Refuse a model that cannot take float32 images of shape (B, 3, height, width)."""
        image, *others = self.inputs
        fits = len(image.shape) == 4 and all(
            side == wanted or not isinstance(side, int)
            for side, wanted in zip(image.shape[1:], (3, *size), strict=True)
        )
        if others or image.type != "tensor(float)" or not fits:
            takes = ", ".join(f"{each.type} {each.shape}" for each in self.inputs)
            raise ResightError(
                f"{self.path} takes {takes}, not one tensor(float) [batch, 3, {size[0]}, {size[1]}]. "
                "Give --size as height x width, or export the model with that input."
            )

    def __call__(self, images: FloatArray) -> list[FloatArray]:
        fixed = self.inputs[0].shape[0]
        if not isinstance(fixed, int):
            return self._run(images)
        # Other toolkits often export for one batch size, so batches are cut and padded to it.
        padded = np.resize(images, (-(-len(images) // fixed), fixed, *images.shape[1:]))
        return [np.concatenate(pieces)[: len(images)] for pieces in zip(*map(self._run, padded), strict=True)]

    def _run(self, images: FloatArray) -> list[FloatArray]:
        outputs = self.run({self.inputs[0].name: images})
        # A pooled map (B, D, 1, 1) is a vector too.
        return [out[:, :, 0, 0] if out.shape[2:] == (1, 1) else out for out in outputs]


def onnx_runtime(path: Path, content: bytes, backend: OnnxBackend, device: str, threads: int) -> Runtime:
    """The runtime around `backend`, which is the graph `content` opened on `device`."""
    if device_kind(device) in PROVIDERS or threads == 1:
        return Runtime(backend, device, threads)
    open_streams = partial(OnnxBackend, path, device, threads, streams=True, content=content)
    return Runtime(backend, device, threads, open_streams)


def quantisation_tools() -> Any:
    return import_module("onnxruntime.quantization")
