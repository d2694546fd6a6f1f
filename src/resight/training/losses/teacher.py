"""Distillation: a trained model says what vector each augmented picture should have."""

from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from resight.embedding.torch_backend import place
from resight.errors import ResightError
from resight.networks.network import Descriptor, Network
from resight.networks.weights import read_network
from resight.training.data.augmentation import Normalisation, flip


class Teacher:
    """A trained model to distil. It is not a module, so it is never trained, saved or sent to a process."""

    def __init__(self, path: Path):
        self._path = path
        self._network, self.info = read_network(path)
        self._describe: nn.Module = Descriptor(self._network)

    def prepare(
        self, student: Network, normalisation: Normalisation, device: torch.device, compiled: bool
    ) -> None:
        """Get ready for the student's input, which is scaled by `normalisation`."""
        width = student.parts[-1].stop
        if width != self.info.width:
            raise ResightError(
                f"The teacher {self._path} gives {self.info.width} values and the network {width}. They must "
                "give as many. In a built-in network, network.width sets the length of each part."
            )
        place(self._network, device)
        mean, std, own_mean, own_std = (
            torch.tensor(values, device=device)[:, None, None]
            for values in (*normalisation, self.info.mean, self.info.std)
        )
        self._scale, self._shift = std / own_std, (mean - own_mean) / own_std
        if compiled:
            self._describe.compile(dynamic=False)

    @torch.no_grad()
    def __call__(self, images: Tensor) -> Tensor:
        """Vectors (B, D) of the student's input (B, 3, H, W)."""
        images = images * self._scale + self._shift
        if images.shape[2:] != self.info.size:
            shrinks = images.shape[2] > self.info.size[0]
            images = functional.interpolate(images, self.info.size, mode="bilinear", antialias=shrinks)
        if self.info.mirror:  # Either view, at random: the student learns their mean for the cost of one.
            images = flip(images, 0.5)
        vectors: Tensor = self._describe(images.contiguous(memory_format=torch.channels_last))[0]
        return vectors
