"""The one training loop, whatever the network and the losses."""

import math
import signal
import threading
import time
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from itertools import count
from statistics import fmean
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.tensorboard import SummaryWriter

from resight.arrays import IntArray
from resight.data.samples import columns
from resight.errors import ResightError
from resight.progress import log, progress_bar
from resight.recipes.files import flatten
from resight.training.data.sampling import IdentitySampler
from resight.training.data.splicing import legs_for, splice, spliced_labels
from resight.training.data.splits import PixelCache, TrainingData
from resight.training.learner import Learner
from resight.training.run import Position, Run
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
        self._team = learner.team
        self._team.check_batch(len(self._sampler.batch(0)) // self.recipe.batch.images)
        self._recent: list[dict[str, float]] = []
        self.position = Position()
        if run.started:
            state, self.position = run.restore()
            learner.load_state_dict(state)
            log.info(
                "Going on from step %d, at %.0f%% of the schedule.", self.position.step, 100 * self.progress
            )
        if self._team.highest(self.position.step, -self.position.step) != [
            self.position.step,
            -self.position.step,
        ]:
            raise ResightError(
                f"The processes see different checkpoints in {run.folder}. Put it on a shared disk."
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
        leads, paused = self._team.leads, False
        with ExitStack() as stack:
            stop, show = (
                stack.enter_context(_stop_requests()),
                stack.enter_context(progress_bar("Training", 1)),
            )
            events = self.run.folder / "tensorboard"
            board = (
                stack.enter_context(SummaryWriter(events, purge_step=self.position.step + 1))
                if leads
                else None
            )
            batches = stack.enter_context(closing(self._batches()))
            while self.progress < 1 and not paused:
                before = self.progress
                loss = self._step(batches, *stage_and_rate(self.recipe, before))
                # The clock decides the rate and the end, so all processes must read the same one.
                self.position.seconds, stopping = self._team.highest(
                    self.position.seconds, stop.is_set() or time.monotonic() >= deadline
                )
                paused = bool(stopping)
                show(self.progress, f"step {self.position.step}  loss {loss:.3f}")
                if board:
                    self._record(board, before, last=paused or self.progress >= 1)
        return self.progress >= 1

    def _record(self, board: SummaryWriter, before: float, last: bool) -> None:
        """Log, validate and save, each when it is due. `before` is the progress before the latest step."""
        stage, rate = stage_and_rate(self.recipe, before)
        if (
            last
            or self.position.step % LOG_STEPS == 0
            or stage_and_rate(self.recipe, self.progress)[0] != stage
        ):
            self._log_losses(board, stage, rate)
        checks = self.recipe.validation.times if self.data.protocol else 0
        if int(self.progress * checks) > int(before * checks):
            self._log_validation(board)
        if last or time.monotonic() >= self._next_save:
            self._save()

    def _batches(self) -> Generator[tuple[Tensor, Tensor], None, None]:
        """This process's pictures and the whole batch's labels, each made ready during the step before."""

        def load(step: int) -> tuple[Tensor, Tensor]:
            batch = self._sampler.batch(step)
            pixels = self._pixels.take(np.split(batch, self._team.size)[self._team.rank])
            labels: IntArray = self._labels[batch]
            if self.recipe.augment.splice:
                # Within each share, so that every process's batch norm sees both kinds of people.
                legs = legs_for(np.arange(len(pixels)), self.recipe)
                pixels = splice(pixels, pixels[legs], np.random.default_rng([self.recipe.seed, step]))
                below = labels.reshape(self._team.size, -1)[:, legs].ravel()
                labels = spliced_labels(labels, below, self._labels.max() + 1)
            return torch.from_numpy(pixels), torch.from_numpy(labels)

        with ThreadPoolExecutor(1) as loader:
            following = loader.submit(load, self.position.step)
            for step in count(self.position.step + 1):
                ready, following = following.result(), loader.submit(load, step)
                yield ready

    def _step(self, batches: Iterator[tuple[Tensor, Tensor]], stage: int, rate: float) -> float:
        began = time.perf_counter()
        # Seeded afresh each step, so a checkpoint need not hold any generator's state.
        seeds = np.random.SeedSequence([self.recipe.seed, self.position.step]).generate_state(self._team.size)
        torch.manual_seed(int(seeds[self._team.rank]))
        losses = self.learner.step(*next(batches), stage, rate)
        self.position.step += 1
        self.position.seconds += time.perf_counter() - began
        if not math.isfinite(losses["loss"]):
            raise self._diverged("The loss is")
        self._recent = [*self._recent[-LOG_STEPS:], losses]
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
