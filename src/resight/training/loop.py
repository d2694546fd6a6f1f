"""The one training loop, whatever the network and the losses."""

import math
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from statistics import fmean
from typing import Any

import numpy as np
import torch
from torch.utils.tensorboard import SummaryWriter

from resight.data.samples import columns
from resight.errors import ResightError
from resight.progress import log, progress_bar
from resight.training.learner import Learner
from resight.training.pictures import PixelCache, TrainingData
from resight.training.recipe_files import flatten
from resight.training.run import Position, Run
from resight.training.sampling import IdentitySampler
from resight.training.schedule import stage_and_rate
from resight.training.validation import validate

LOG_STEPS = 10
CHECKPOINT_SECONDS = 60.0


@contextmanager
def _stop_requests() -> Iterator[threading.Event]:
    """Ctrl-C or a scheduler's SIGTERM lets the step finish and be saved. A second one does not."""
    requested = threading.Event()
    on_main_thread = threading.current_thread() is threading.main_thread()
    before = {n: signal.getsignal(n) for n in (signal.SIGINT, signal.SIGTERM) if on_main_thread}

    def restore() -> None:
        for number, handler in before.items():
            signal.signal(number, handler)

    def request(*_: object) -> None:
        requested.set()
        restore()

    for number in before:
        signal.signal(number, request)
    try:
        yield requested
    finally:
        restore()


class Loop:
    """Takes a run from its checkpoint, if it has one, to the end of its schedule or to a pause."""

    def __init__(self, learner: Learner, data: TrainingData, run: Run):
        self.learner, self.recipe, self.data, self.run = learner, learner.recipe, data, run
        labels = columns(data.training)
        self._labels = np.unique(labels["identities"], return_inverse=True)[1]
        self._sampler = IdentitySampler(self._labels, labels["cameras"], self.recipe.batch, self.recipe.seed)
        self._pixels = PixelCache(data.training, self.recipe.network.size)
        self._recent: list[dict[str, float]] = []
        self.position = Position()
        if run.started:
            state, self.position = run.restore()
            learner.load_state_dict(state)
            log.info(
                "Going on from step %d, at %.0f%% of the schedule.", self.position.step, 100 * self.progress
            )
        self._saved_step, self._next_save = self.position.step, time.monotonic() + CHECKPOINT_SECONDS

    @property
    def progress(self) -> float:
        schedule = self.recipe.schedule
        if schedule.minutes:
            return min(self.position.seconds / (60 * schedule.minutes), 1)
        return self.position.step / (
            schedule.steps or math.ceil((schedule.epochs or 0) * self._sampler.steps_per_epoch)
        )

    def train(self, deadline: float = math.inf) -> bool:
        """True once the schedule is complete. Pauses at `deadline`, a time of `time.monotonic`."""
        checks = self.recipe.validation.times if self.data.protocol else 0
        board = SummaryWriter(self.run.folder / "tensorboard", purge_step=self.position.step + 1)
        with board, _stop_requests() as stop, progress_bar("Training", 1) as show:
            paused = False
            while self.progress < 1 and not paused:
                before = self.progress
                stage, rate = stage_and_rate(self.recipe, before)
                loss = self._step(stage, rate)
                show(self.progress, f"step {self.position.step}  loss {loss:.3f}")
                paused = stop.is_set() or time.monotonic() >= deadline
                last = paused or self.progress >= 1
                if (
                    last
                    or self.position.step % LOG_STEPS == 0
                    or stage_and_rate(self.recipe, self.progress)[0] != stage
                ):
                    self._log_losses(board, stage, rate)
                if int(self.progress * checks) > int(before * checks):
                    self._log_validation(board)
                if last or time.monotonic() >= self._next_save:
                    self._save()
        return self.progress >= 1

    def _step(self, stage: int, rate: float) -> float:
        began = time.perf_counter()
        # Seeded afresh each step, so a checkpoint need not hold any generator's state.
        torch.manual_seed(
            int(np.random.SeedSequence([self.recipe.seed, self.position.step]).generate_state(1)[0])
        )
        batch = self._sampler.batch(self.position.step)
        pixels, labels = torch.from_numpy(self._pixels.take(batch)), torch.from_numpy(self._labels[batch])
        losses = self.learner.step(pixels, labels, stage, rate)
        self.position.step += 1
        self.position.seconds += time.perf_counter() - began
        if not math.isfinite(losses["loss"]):
            raise self._diverged("The loss is")
        self._recent.append(losses)
        return losses["loss"]

    def _diverged(self, subject: str) -> ResightError:
        kept = f"The checkpoint of step {self._saved_step} is kept. " if self._saved_step else ""
        return ResightError(
            f"{self.run.folder}: {subject} not finite at step {self.position.step}. {kept}"
            "Train again in a new folder, with a lower optimizer.rate."
        )

    def _log(self, board: SummaryWriter, values: dict[str, Any]) -> None:
        step = self.position.step
        when = {"step": step, "epoch": step / self._sampler.steps_per_epoch, "seconds": self.position.seconds}
        self.position.history.append(when | values)
        for key, value in flatten(values).items():
            board.add_scalar(key.replace(".", "/"), value, step)

    def _log_losses(self, board: SummaryWriter, stage: int, rate: float) -> None:
        means = {name: fmean(losses[name] for losses in self._recent) for name in self._recent[0]}
        self._recent.clear()
        self._log(board, {"stage": stage, "rate": rate * self.recipe.optimizer.rate, **means})

    def _log_validation(self, board: SummaryWriter) -> None:
        if not self.learner.is_finite():
            raise self._diverged("The weights are")
        scores = validate(self.learner, self.data)
        self._log(board, {"validation": scores})
        plain = scores["plain"]
        log.info(
            "Step %d: validation rank-1 %.1f, mAP %.1f",
            self.position.step,
            100 * plain["rank1"],
            100 * plain["mAP"],
        )

    def _save(self) -> None:
        if not self.learner.is_finite():
            raise self._diverged("The weights are")
        began = time.monotonic()
        self.run.save(self.learner.state_dict(), self.position)
        # A large model on a slow disk saves less often, so that saving never takes more than about 3%.
        wait = max(CHECKPOINT_SECONDS, 30 * (time.monotonic() - began))
        self._saved_step, self._next_save = self.position.step, time.monotonic() + wait
