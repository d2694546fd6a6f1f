"""Inference with PyTorch, for `.safetensors` models and for networks in training."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

import torch

from resight.arrays import FloatArray
from resight.embedding.devices import DeviceUnavailable, blamed_on_device
from resight.embedding.model import Model
from resight.embedding.runtime import Backend, Runtime
from resight.errors import check_choice
from resight.formats.model_info import ModelInfo
from resight.networks.network import Descriptor, Network
from resight.networks.weights import read_network

_training_device: ContextVar[str] = ContextVar("training_device", default="auto")


def best_device() -> torch.device:
    """Where to train: the device given to `training_on`, or else CUDA if there is one."""
    if (chosen := _training_device.get()) != "auto":
        return torch.device(chosen)
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


@contextmanager
def training_on(device: str) -> Iterator[None]:
    """Have `best_device` give this device within the block. `auto` keeps the choice of an outer block."""
    check_choice("device for training", device, ("auto", "cpu", "cuda"))
    if device == "cuda" and not torch.cuda.is_available():
        raise DeviceUnavailable("PyTorch finds no CUDA device. Check the driver, or train on the device cpu.")
    outer = _training_device.set(_training_device.get() if device == "auto" else device)
    try:
        yield
    finally:
        _training_device.reset(outer)


class TorchBackend:
    """A PyTorch network as a model's back end. It runs on the network's own device, at `precision`."""

    def __init__(self, network: Network, precision: torch.dtype = torch.float32):
        self._descriptor, self._precision = Descriptor(network).eval(), precision
        self._device = next(network.parameters()).device

    @torch.inference_mode()
    def __call__(self, images: FloatArray) -> list[FloatArray]:
        batch = torch.from_numpy(images).to(self._device, memory_format=torch.channels_last)
        with torch.autocast(self._device.type, self._precision, enabled=self._precision != torch.float32):
            return [output.float().cpu().numpy() for output in self._descriptor(batch)]


def place(network: Network, device: torch.device) -> Network:
    """Move a network to `device`, in the memory layout in which convolutions are fastest."""
    return network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload,no-any-return]


def torch_model(network: Network, info: ModelInfo, precision: torch.dtype = torch.float32) -> Model:
    return Model(Runtime(TorchBackend(network, precision), next(network.parameters()).device.type), info)


def torch_runtime(path: Path, device: str, threads: int) -> tuple[Runtime, ModelInfo]:
    """The weights at `path` on `device`, in float32, and their description."""
    network, info = read_network(path)
    with blamed_on_device(path, device):
        backend: Backend = TorchBackend(place(network, torch.device(device)))
    if device != "cpu":  # A missing kernel, or a lack of memory, shows only in a call.
        backend = blamed_on_device(path, device)(backend)
    return Runtime(backend, device, threads), info


def limit_threads(threads: int) -> None:
    """PyTorch has one setting for the whole process."""
    torch.set_num_threads(threads)


def open_safetensors(path: Path, precision: torch.dtype = torch.float32) -> Model:
    network, info = read_network(path)
    return torch_model(place(network, best_device()), info, precision)
