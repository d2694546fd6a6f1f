"""Distillation: a trained model says what vector each augmented picture should have."""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from resight.embedding.torch_backend import place
from resight.errors import ResightError
from resight.networks.network import Descriptor
from resight.networks.weights import read_network
from resight.recipes.schema import LossSettings
from resight.training.data.augmentation import Normalisation, flip


class Teacher:
    """A trained model to distil. It is not a module, so it is never trained, saved or sent to a process."""

    def __init__(self, path: Path):
        self._network, self.info = read_network(path)
        self._describe: nn.Module = Descriptor(self._network)

    def prepare(self, normalisation: Normalisation, device: torch.device, compiled: bool) -> None:
        """Get ready for the student's input, which is scaled by `normalisation`."""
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


def joined_vectors(teachers: Sequence[Teacher], images: Tensor) -> Tensor:
    """The teachers' unit vectors side by side, so that a cosine is the mean of the teachers' own."""
    return torch.cat([functional.normalize(teacher(images).float()) for teacher in teachers], dim=1)


def joined_width(teachers: Sequence[Teacher], student_width: int, settings: LossSettings) -> int:
    """The length of `joined_vectors`, once it is clear that the recipe can learn from them."""
    width = sum(teacher.info.width for teacher in teachers)
    if settings.similarity and not teachers:
        raise ResightError(
            "This recipe learns from a teacher. Give --teacher MODEL, or set loss.similarity = 0."
        )
    if teachers and not (settings.teacher or settings.similarity):
        raise ResightError("--teacher would have no effect. Set loss.teacher or loss.similarity above 0.")
    if teachers and settings.teacher and width != student_width:
        raise ResightError(
            f"--teacher gives {width} values and the network {student_width}, but loss.teacher needs as many "
            "from each. Change network.width, which is the length of each part, or set loss.teacher = 0 "
            "and loss.similarity = 10."
        )
    return width
