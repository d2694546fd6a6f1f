"""The command train."""

import tomllib
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import resight
from resight.cli.options import JsonOption, TrainingDeviceOption
from resight.cli.output import note_report, print_json
from resight.errors import ResightError
from resight.progress import SPEAKS

RunOption = Annotated[Path, Option("--out", "-o", help="The run folder. An existing run is continued.")]
SeedOption = Annotated[int | None, Option(help="The seed of every random choice.")]
StepsOption = Annotated[int | None, Option(help="Fit the whole schedule into this many steps.")]
MinutesOption = Annotated[float | None, Option(help="Fit the whole schedule into this many minutes.")]
SetOption = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Change a recipe value, as in batch.images=8."),
]
StopAfterOption = Annotated[
    float | None, Option(metavar="MINUTES", help="Pause after this long. The same command goes on.")
]


def train(
    datasets: Annotated[
        list[Path], Argument(metavar="DATASET...", help="One dataset or several: folders or CSV files.")
    ],
    out: RunOption,
    recipe: Annotated[
        str,
        Option(
            help="quick, compact, bundled, dinov2, teacher, distilled, mgn, mgac, bilinear-p2g, "
            "best, or a TOML file."
        ),
    ] = "quick",
    settings: SetOption = None,
    seed: SeedOption = None,
    from_model: Annotated[
        str | None,
        Option("--from", metavar="MODEL", help="Fine-tune a run, a .safetensors file or 'bundled'."),
    ] = None,
    teacher: Annotated[
        str | None, Option(metavar="MODEL", help="Learn to give the vectors of such a model.")
    ] = None,
    steps: StepsOption = None,
    minutes: MinutesOption = None,
    stop_after: StopAfterOption = None,
    device: TrainingDeviceOption = "auto",
    as_json: JsonOption = False,
) -> None:
    """Train a model, or go on with a run."""
    result = resight.train(
        datasets,
        recipe,
        out=out,
        overrides=parse_settings(settings),
        seed=seed,
        steps=steps,
        minutes=minutes,
        stop_after=stop_after,
        device=device,
        from_model=from_model,
        teacher=teacher,
    )
    if not SPEAKS:
        return
    if as_json:
        print_json(result.to_json())
    elif result.finished:
        took = f"{result.steps:,} steps in {result.seconds / 60:.1f} minutes"
        print(f"Trained {took}. Use it with --model {model_argument(out)}")
    else:
        print(paused_at(result.steps))
    note_report(out / "report.html")


def model_argument(run: Path) -> str:
    """How to give a run folder to `--model`, where the bare name may mean a model in the package.

    >>> model_argument(Path("accurate")), model_argument(Path("mine"))
    ('./accurate', 'mine')
    """
    from resight.embedding.files import PACKAGED

    return f"./{run}" if str(run) in PACKAGED else str(run)


def paused_at(step: int) -> str:
    return f"Paused at step {step:,}. Run the same command to go on."


def parse_settings(settings: list[str] | None) -> dict[str, Any]:
    """Values are read as TOML, and otherwise as bare text.

    >>> parse_settings(["network.size=[256, 128]", "network.pooling=max"])
    {'network.size': [256, 128], 'network.pooling': 'max'}
    """
    values = {}
    for setting in settings or []:
        key, equals, text = (part.strip() for part in setting.partition("="))
        if not equals:
            raise ResightError(f"--set {setting} has no value. Write KEY=VALUE, as in optimizer.rate=1e-3.")
        try:
            values[key] = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            values[key] = text
    return values
