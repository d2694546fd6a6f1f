"""Fine-tune a model on a site's footage, with no labels."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from resight.errors import ResightError, needs_extra
from resight.report.run import write_run_report
from resight.workflows.train import deadline_after, shorthand_values

if TYPE_CHECKING:
    from resight.adaptation.check import Check


@dataclass(frozen=True)
class Adaptation:
    """How far an adaptation has come. After a pause `finished` is false, and there is no `check` yet."""

    run: Path
    finished: bool
    steps: int
    seconds: float
    check: "Check | None"

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"run": str(self.run)}


def adapt(
    source: str | Path,
    *,
    out: str | Path,
    from_model: str | Path = "bundled",
    minutes: float | None = None,
    steps: int | None = None,
    seed: int | None = None,
    overrides: Mapping[str, Any] | None = None,
    stop_after: float | None = None,
    device: str = "auto",
) -> Adaptation:
    """Adapt a model into the run folder `out`. The same call goes on from where an earlier one stopped.

    A model that the check finds worse than its start is not written, and raises `ResightError`.

    Args:
        source: A store, a folder with a subfolder for each camera, or a CSV file of paths and cameras.
        from_model: A run folder, a `.safetensors` file or `bundled`.
        minutes, steps: The length of the training. By default ten minutes, or less for under 1,000 crops.
        overrides: Values of the recipe `adapt` by dotted key, such as `{"optimizer.rate": 1e-4}`.
        stop_after: Minutes after which to pause.
        device: `cpu`, `cuda`, or `auto` for CUDA where there is one.
    """
    shorthands, deadline = shorthand_values(seed, steps, minutes), deadline_after(stop_after)
    with needs_extra("train", "Adapting"):
        from resight.adaptation.rounds import SMALL_SITE_RECIPE, adapt_model, is_small_site
        from resight.adaptation.sources import read_footage
        from resight.embedding.torch_backend import training_on
        from resight.training.distributed import init_distributed
        from resight.training.run import RECIPE, Run
        from resight.training.start import StartingModel, recipe_for

    if init_distributed().world_size > 1:
        raise ResightError("Adapting runs in one process. Start it without torchrun.")
    run = Run(folder := Path(out))
    start = StartingModel.read(run.source("starting model", from_model))
    footage = read_footage(Path(source))
    small = SMALL_SITE_RECIPE if is_small_site(footage) else {}
    # A run goes on as it began, even if the built-in recipe has changed since.
    base = folder / RECIPE if run.started else "adapt"
    recipe = recipe_for(base, [small, overrides or {}, shorthands], start)
    with training_on(device):
        check, position = adapt_model(recipe, footage, start, run, deadline)
    write_run_report(folder / "report.html", folder.resolve().name, position.history)
    if check and check.verdict == "worse":
        raise ResightError(
            f"{folder} has no model: on tracks that were held out, the adapted one scored {check.after:.2f}, "
            f"and the starting one {check.before:.2f}. Keep using {from_model}, or add footage of people who "
            "pass several cameras and adapt into a new folder."
        )
    return Adaptation(folder, check is not None, position.step, position.seconds, check)
