"""Distillation: a trained model says what vector each augmented picture should have."""

from pathlib import Path

import torch
from torch import Tensor, nn

from resight.embedding.torch_backend import place
from resight.errors import ResightError
from resight.networks.network import Descriptor, resized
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
        images = resized(images * self._scale + self._shift, self.info.size)
        if self.info.mirror:  # Either view, at random: the student learns their mean for the cost of one.
            images = flip(images, 0.5)
        vectors: Tensor = self._describe(images.contiguous(memory_format=torch.channels_last))[0]
        return vectors


def width_to_learn(teacher: Teacher | None, student_width: int, settings: LossSettings) -> int:
    """The length of the teacher's vectors, or 0 with no teacher. A recipe that does not suit is refused."""
    if teacher is None:
        if settings.similarity:
            raise ResightError(
                "This recipe learns from a teacher. Give --teacher MODEL, or set loss.similarity = 0."
            )
        return 0
    if not (settings.teacher or settings.similarity):
        raise ResightError("--teacher would have no effect. Set loss.teacher or loss.similarity above 0.")
    if settings.teacher and teacher.info.width != student_width:
        raise ResightError(
            f"The teacher gives {teacher.info.width} values and the network {student_width}, but "
            "loss.teacher needs as many from each. Change network.width, which is the length of each part, "
            "or set loss.teacher = 0 and loss.similarity = 10."
        )
    return teacher.info.width
