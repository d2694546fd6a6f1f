"""The calibrate command."""

from dataclasses import asdict
from typing import Annotated

from typer import Option

import resight
from resight.cli.options import DatasetArgument, JsonOption, StoreArgument
from resight.cli.output import print_result


def calibrate(
    store: StoreArgument,
    dataset: DatasetArgument,
    false_match_rate: Annotated[
        float, Option(metavar="P", help="The share of searches for an absent person that may mark someone.")
    ] = 0.01,
    as_json: JsonOption = False,
) -> None:
    """Fit the threshold by which a store's searches mark matches, or say that there is none."""
    result = asdict(resight.calibrate(store, dataset, false_match_rate=false_match_rate))
    sentence = (
        "Fitted on {fitted_identities:,} people for {false_match_rate:.2%} false matches: "
        "a cosine distance of {threshold:.4f} among {items:,} items.\n"
        "On {checked_identities:,} other people it misses {miss_rate:.1%} of {checked_searches:,} searches. "
        "Among them alone, {measured_false_match_rate:.1%} of searches mark a stranger."
    )
    print_result(as_json, result, sentence.format(**result))
