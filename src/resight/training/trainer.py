"""The one training loop, whatever the network, the losses and the labels."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import closing, nullcontext

import numpy as np
import torch

from resight.errors import ResightError
from resight.progress import log, progress_bar
from resight.signals import stop_requests
from resight.training.data.batches import Batch, BatchLoader
from resight.training.metrics import MetricsLog
from resight.training.optim.schedule import stage_and_rate
from resight.training.run import Position, Run
from resight.training.start import StartingModel
from resight.training.step import TrainStep
from resight.training.validation import Scores

LOG_STEPS = 10
CHECKPOINT_SECONDS = 60.0


class Trainer:
    """The loop that takes a run from its checkpoint, if it has one, to its end or to a pause.

    Args:
        start: The model that is being fine-tuned, if any.
        validate: Scores the network as it stands. It is called `validation.times` times in a run.
        before_step: Called with the position ahead of each step. Its time counts as training.
    """

    def __init__(
        self,
        step: TrainStep,
        loader: BatchLoader,
        run: Run,
        start: StartingModel | None,
        validate: Callable[[], Scores] | None = None,
        before_step: Callable[[Position], None] | None = None,
    ):
        self._step, self._loader, self._run, self._start = step, loader, run, start
        self._validate, self._before_step = validate, before_step
        self._recipe, self._distributed = step.recipe, step.distributed
        self.position = Position()
        if run.started:
            state, self.position = run.restore()
            step.load_state_dict(state)
            percent = 100 * self.progress
            log.info("Going on from step %d, at %.0f%% of the schedule.", self.position.step, percent)
        if not self._distributed.all_equal(self.position.step):
            raise ResightError(
                f"The processes see different checkpoints in {run.folder}. Put it on a shared disk."
            )
        self._saved_step, self._next_save = self.position.step, time.monotonic() + CHECKPOINT_SECONDS

    @property
    def progress(self) -> float:
        """The share of the schedule that is done, from 0 to 1."""
        schedule = self._recipe.schedule
        if schedule.minutes:
            return min(self.position.seconds / (60 * schedule.minutes), 1)
        steps = schedule.steps or math.ceil((schedule.epochs or 0) * self._loader.steps_per_epoch)
        return self.position.step / steps

    def train(self, deadline: float = math.inf) -> bool:
        """Returns whether the schedule is complete. Pauses at `deadline`, a time of `time.monotonic`."""
        metrics, paused = None, False
        if self._distributed.is_main:
            metrics = MetricsLog(self._run.folder, self.position, self._loader.steps_per_epoch)
        with (
            closing(metrics) if metrics else nullcontext(),
            stop_requests() as stop,
            progress_bar("Training", 1) as show,
            closing(self._loader.prefetched(self.position.step)) as batches,
        ):
            while self.progress < 1 and not paused:
                before = self.progress
                losses = self._take_step(batches)
                # The clock decides the rate and the end, so all processes must read the same one.
                self.position.seconds, stopping = self._distributed.all_reduce_max(
                    self.position.seconds, stop.is_set() or time.monotonic() >= deadline
                )
                paused = bool(stopping)
                if self._start and self.progress >= 1:
                    self._start.average_into(self._step.network, self._recipe.schedule.keep_start)
                show(self.progress, f"step {self.position.step}  loss {losses['loss']:.3f}")
                if metrics:
                    metrics.add_step(losses)
                    self._record(metrics, before, last=paused or self.progress >= 1)
        return self.progress >= 1

    def _take_step(self, batches: Iterator[Batch]) -> dict[str, float]:
        began = time.perf_counter()
        if self._before_step:
            self._before_step(self.position)
        # Seeded afresh each step, so a checkpoint need not hold any generator's state.
        sequence = np.random.SeedSequence([self._recipe.seed, self.position.step])
        torch.manual_seed(int(sequence.generate_state(self._distributed.world_size)[self._distributed.rank]))
        losses = self._step(next(batches), *stage_and_rate(self._recipe, self.progress))
        self.position.step += 1
        self.position.seconds += time.perf_counter() - began
        if not math.isfinite(losses["loss"]):
            raise self._diverged("The loss is")
        return losses

    def _record(self, metrics: MetricsLog, before: float, last: bool) -> None:
        """Log, validate and save, each when it is due. `before` is the progress before the latest step."""
        stage, rate = stage_and_rate(self._recipe, before)
        stage_ended = stage_and_rate(self._recipe, self.progress)[0] != stage
        if last or stage_ended or self.position.step % LOG_STEPS == 0:
            metrics.write_losses(stage, rate * self._recipe.optimizer.rate)
        times = self._recipe.validation.times
        if self._validate and int(self.progress * times) > int(before * times):
            self._check_weights()
            metrics.write_validation(self._validate())
        if last or time.monotonic() >= self._next_save:
            self._save()

    def _save(self) -> None:
        self._check_weights()
        began = time.monotonic()
        self._run.save(self._step.state_dict(), self.position)
        # A large model on a slow disk saves less often, so that saving never takes more than about 3%.
        wait = max(CHECKPOINT_SECONDS, 30 * (time.monotonic() - began))
        self._saved_step, self._next_save = self.position.step, time.monotonic() + wait

    def _check_weights(self) -> None:
        if not torch.stack([tensor.isfinite().all() for tensor in self._step.tensors()]).all():
            raise self._diverged("The weights are")

    def _diverged(self, subject: str) -> ResightError:
        kept = f"The checkpoint of step {self._saved_step} is kept. " if self._saved_step else ""
        return ResightError(
            f"{self._run.folder}: {subject} not finite at step {self.position.step}. {kept}"
            "Train again in a new folder, with a lower optimizer.rate."
        )
