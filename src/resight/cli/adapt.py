"""The command adapt."""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import resight
from resight.cli.options import JsonOption, TrainingDeviceOption
from resight.cli.output import note_report, print_json
from resight.cli.training import (
    MinutesOption,
    RunOption,
    SeedOption,
    SetOption,
    StepsOption,
    StopAfterOption,
    model_argument,
    parse_settings,
    paused_at,
)
from resight.formats.versions import STORE_MARKER

VERDICTS = {
    "better": "The adapted model is better on the tracks that were held out",
    "uncertain": "Warning: the tracks that were held out do not show that the adapted model is better",
}


def adapt(
    source: Annotated[
        Path, Argument(help="A store, a folder with a subfolder for each camera, or a CSV file.")
    ],
    out: RunOption,
    from_model: Annotated[
        str, Option("--from", metavar="MODEL", help="A run, a .safetensors file or 'bundled'.")
    ] = "bundled",
    minutes: MinutesOption = None,
    steps: StepsOption = None,
    seed: SeedOption = None,
    settings: SetOption = None,
    stop_after: StopAfterOption = None,
    device: TrainingDeviceOption = "auto",
    as_json: JsonOption = False,
) -> None:
    """Fine-tune a model on your own cameras' footage, with no labels."""
    result = resight.adapt(
        source,
        out=out,
        from_model=from_model,
        minutes=minutes,
        steps=steps,
        seed=seed,
        overrides=parse_settings(settings),
        stop_after=stop_after,
        device=device,
    )
    if as_json:
        print_json(result.to_json())
    elif check := result.check:
        scores = f"{check.after:.2f} against {check.before:.2f}, on {check.links} links"
        print(f"{VERDICTS[check.verdict]}: {scores}.")
        if (source / STORE_MARKER).exists():
            command = ["resight", "gallery", "reindex", str(source), "--model", model_argument(out)]
            print(f"To move the store to it, run: {shlex.join(command)}")
        else:
            print(f"Use it with --model {model_argument(out)}")
    else:
        print(paused_at(result.steps))
    note_report(out / "report.html")
