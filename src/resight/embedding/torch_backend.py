"""Inference with PyTorch, for `.safetensors` models and for networks in training."""

from pathlib import Path

import torch

from resight.arrays import FloatArray
from resight.embedding.model import Model
from resight.formats.model_info import ModelInfo
from resight.networks.network import Descriptor, Network
from resight.networks.weights import read_network


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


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
    return Model(TorchBackend(network, precision), info, on_gpu=next(network.parameters()).is_cuda)


def open_safetensors(path: Path, precision: torch.dtype = torch.float32) -> Model:
    network, info = read_network(path)
    return torch_model(place(network, best_device()), info, precision)
