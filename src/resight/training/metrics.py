"""Logging a run's losses and scores, to its history and to TensorBoard."""

from pathlib import Path
from statistics import fmean
from typing import Any

from torch.utils.tensorboard import SummaryWriter

from resight.progress import log
from resight.recipes.files import flatten
from resight.training.run import Position
from resight.training.validation import Scores


class MetricsLog:
    """The writer of a run's metrics. Its lines join `position.history`, and so each checkpoint."""

    def __init__(self, folder: Path, position: Position, steps_per_epoch: int):
        self._position, self._steps_per_epoch = position, steps_per_epoch
        # Events past the checkpoint are from steps that will be taken again.
        self._board = SummaryWriter(folder / "tensorboard", purge_step=position.step + 1)
        self._recent: list[dict[str, float]] = []

    def add_step(self, losses: dict[str, float]) -> None:
        self._recent.append(losses)

    def write_losses(self, stage: int, rate: float) -> None:
        """Log the mean of each loss over the steps since the last line."""
        means = {name: fmean(losses[name] for losses in self._recent) for name in self._recent[0]}
        self._recent.clear()
        self._write({"stage": stage, "rate": rate, **means})

    def write_validation(self, scores: Scores) -> None:
        self._write({"validation": scores})
        rank1, mean_precision = 100 * scores["plain"]["rank1"], 100 * scores["plain"]["mAP"]
        log.info("Step %d: validation rank-1 %.1f, mAP %.1f", self._position.step, rank1, mean_precision)

    def close(self) -> None:
        self._board.close()

    def _write(self, values: dict[str, Any]) -> None:
        step, seconds = self._position.step, self._position.seconds
        when = {"step": step, "epoch": step / self._steps_per_epoch, "seconds": seconds}
        self._position.history.append(when | values)
        for key, value in flatten(values).items():
            self._board.add_scalar(key.replace(".", "/"), value, step)
