"""The calibrate command."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import resight
from resight.cli.options import DeviceOption, JsonOption, StoreArgument
from resight.cli.output import print_result


def calibrate(
    store: StoreArgument,
    dataset: Annotated[
        Path | None, Argument(help="A labelled folder or CSV file. Default: the store's confirmed people.")
    ] = None,
    false_match_rate: Annotated[
        float, Option(metavar="P", help="The share of searches for an absent person that may end in match.")
    ] = 0.01,
    miss_rate: Annotated[
        float, Option(metavar="P", help="The share of searches for a present person that may end in absent.")
    ] = 0.1,
    device: DeviceOption = "auto",
    as_json: JsonOption = False,
) -> None:
    """Fit the thresholds by which a store's searches end in match, uncertain or absent."""
    result = resight.calibrate(
        store, dataset, false_match_rate=false_match_rate, miss_rate=miss_rate, device=device
    )
    people = result.fitted_identities + result.checked_identities
    lines = [
        f"Calibrated {store} on {people:,} people, for at most {100 * false_match_rate:g}% false matches "
        f"and {100 * miss_rate:g}% misses.",
        f"A check, fitted on {result.fitted_identities:,} of them and measured on the others:",
        f"  Present person: {1 - result.miss_rate:.1%} match, {result.measured_miss_rate:.1%} absent "
        "(misses).",
        f"  Absent person: {result.absent_rate:.1%} absent, {result.measured_false_match_rate:.1%} match "
        "(false matches).",
        "  The other searches were uncertain.",
    ]
    if not result.says_absent:
        lines.append("With so few people no search can end in absent. Label more, or raise --miss-rate.")
    print_result(as_json, asdict(result), "\n".join(lines))
