"""Train a model on a dataset, or go on with a run."""

import math
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from resight.data.layouts import read_dataset
from resight.errors import ResightError, needs_extra
from resight.report.run import write_run_report

if TYPE_CHECKING:
    from resight.training.job import CustomLoss, Module


@dataclass(frozen=True)
class TrainingResult:
    """`finished` is false after a pause. `history` holds the lines of the run's `metrics.jsonl`."""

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
    dataset: str | Path,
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
) -> TrainingResult:
    """Train into the run folder `out`. The same call goes on from where an earlier one stopped.

    Args:
        recipe: A built-in recipe's name, or a TOML file.
        overrides: Recipe values by dotted key, such as `{"optimizer.rate": 1e-3}`.
        steps, minutes: The length of the whole schedule, in place of the recipe's.
        stop_after: Minutes after which to pause, leaving the schedule as it is.
        from_model: A run folder, a `.safetensors` file or `bundled`, whose network is fine-tuned.
        teacher: The same kinds of model. The network also learns to give this one's vectors.
        network: A module from normalised images (B, 3, H, W) to vectors (B, D), in place of the recipe's.
        loss: A function or module from vectors (B, D) and labels (B,) to a scalar, added to the recipe's
            losses. Copies of `network` and `loss` are trained; the objects given stay as they are.
    """
    if steps is not None and minutes is not None:
        raise ResightError("--steps and --minutes each set the schedule's length. Give one of them.")
    if stop_after is not None and not stop_after >= 0:
        raise ResightError(f"--stop-after is {stop_after}. Give a number of minutes, 0 or more.")
    deadline = math.inf if stop_after is None else time.monotonic() + 60 * stop_after
    with needs_extra("train", "Training"):
        from resight.training.job import Job

    shorthands = {"seed": seed, "schedule.steps": steps, "schedule.minutes": minutes}
    given = {key: value for key, value in shorthands.items() if value is not None}
    job = Job(recipe, [overrides or {}, given], from_model, teacher, network, loss)
    finished, position = job.run(read_dataset(dataset), Path(out), deadline)
    if job.team.leads:
        write_run_report(Path(out) / "report.html", Path(out).resolve().name, position.history)
    return TrainingResult(Path(out), finished, position.step, position.seconds, position.history)
