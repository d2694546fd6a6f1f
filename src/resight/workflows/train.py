"""Train a model on a dataset, or go on with a run."""

import math
import os
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from resight.data.layouts import read_dataset
from resight.errors import ResightError, needs_extra
from resight.report.run import write_run_report

if TYPE_CHECKING:
    from resight.training.fit import CustomLoss, Module


@dataclass(frozen=True)
class TrainingResult:
    """How far a run has come. `finished` is false after a pause; `history` is its `metrics.jsonl`."""

    run: Path
    finished: bool
    steps: int
    seconds: float
    history: list[dict[str, Any]] = field(repr=False)

    def to_json(self) -> dict[str, Any]:
        last = {key: value for line in self.history for key, value in line.items()}
        summary = {
            "run": str(self.run),
            "finished": self.finished,
            "steps": self.steps,
            "seconds": self.seconds,
        }
        return summary | {"loss": last["loss"], "validation": last.get("validation")}


def train(
    dataset: str | Path | Sequence[str | Path],
    recipe: str | Path = "quick",
    *,
    out: str | Path,
    overrides: Mapping[str, Any] | None = None,
    seed: int | None = None,
    steps: int | None = None,
    minutes: float | None = None,
    stop_after: float | None = None,
    from_model: str | Path | None = None,
    teacher: str | Path | None = None,
    network: "Module | None" = None,
    loss: "CustomLoss | None" = None,
    device: str = "auto",
) -> TrainingResult:
    """Train into the run folder `out`. The same call goes on from where an earlier one stopped.

    Args:
        dataset: One dataset, or several whose identities and cameras are kept apart.
        recipe: A built-in recipe's name, or a TOML file.
        overrides: Recipe values by dotted key, such as `{"optimizer.rate": 1e-3}`.
        steps, minutes: The length of the whole schedule, in place of the recipe's.
        stop_after: Minutes after which to pause, leaving the schedule as it is.
        from_model: A run folder, a `.safetensors` file or `bundled`, whose network is fine-tuned.
        teacher: The same kinds of model. The network also learns to give this one's vectors.
        network: A module from normalised images (B, 3, H, W) to vectors (B, D), in place of the recipe's.
        loss: A function or module from vectors (B, D) and labels (B,) to a scalar, added to the recipe's
            losses. Copies of `network` and `loss` are trained; the objects given stay as they are.
        device: `cpu`, `cuda`, or `auto` for CUDA where there is one.
    """
    shorthands, deadline = shorthand_values(seed, steps, minutes), deadline_after(stop_after)
    with needs_extra("train", "Training"):
        from resight.embedding.torch_backend import training_on
        from resight.training.distributed import init_distributed
        from resight.training.fit import fit
        from resight.training.run import Run
        from resight.training.start import StartingModel, recipe_for

    paths = [dataset] if isinstance(dataset, str | os.PathLike) else list(dataset)
    if not paths:
        raise ResightError("Give one or more datasets to train on.")
    with training_on(device):
        distributed, run = init_distributed(), Run(folder := Path(out))
        start = None if from_model is None else StartingModel.read(run.source("starting model", from_model))
        resolved = recipe_for(
            recipe, [overrides or {}, shorthands], start, custom_network=network is not None
        )
        finished, position = fit(
            resolved,
            [read_dataset(path) for path in paths],
            run,
            distributed,
            deadline=deadline,
            start=start or StartingModel.for_backbone(resolved.network, run),
            teacher_model=None if teacher is None else run.source("teacher", teacher),
            custom_network=network,
            custom_loss=loss,
        )
    if distributed.is_main:
        write_run_report(folder / "report.html", folder.resolve().name, position.history)
    return TrainingResult(folder, finished, position.step, position.seconds, position.history)


def shorthand_values(seed: int | None, steps: int | None, minutes: float | None) -> dict[str, Any]:
    """The recipe values that have options of their own, as far as they were given."""
    if steps is not None and minutes is not None:
        raise ResightError("--steps and --minutes each set the schedule's length. Give one of them.")
    values = {"seed": seed, "schedule.steps": steps, "schedule.minutes": minutes}
    return {key: value for key, value in values.items() if value is not None}


def deadline_after(stop_after: float | None) -> float:
    """The time of `time.monotonic` at which to pause."""
    if stop_after is not None and not stop_after >= 0:
        raise ResightError(f"--stop-after is {stop_after}. Give a number of minutes, 0 or more.")
    return math.inf if stop_after is None else time.monotonic() + 60 * stop_after
