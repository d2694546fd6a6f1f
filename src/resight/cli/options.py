"""Arguments and options that several commands share."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Annotated, TypeVar

from typer import Argument, Option

from resight.errors import ResightError

DatasetArgument = Annotated[Path, Argument(help="A dataset's folder or CSV file.")]
ModelOption = Annotated[
    str | None,
    Option("--model", help="A run folder, .onnx or .safetensors file. Default: the bundled model."),
]
RerankOption = Annotated[
    str | None, Option("--rerank", help="k-reciprocal, camera-aware, query-expansion or walk.")
]
ReportOption = Annotated[Path | None, Option("--report", help="Also write this self-contained HTML file.")]
JsonOption = Annotated[bool, Option("--json", help="Print one JSON document.")]
METRIC_HELP = "cosine, euclidean, sqeuclidean, correlation or mahalanobis"


Number = TypeVar("Number", int, float)


def parse_numbers(option: str, text: str, example: str, kind: type[Number]) -> list[Number]:
    """
    >>> parse_numbers("--size", "384x128", "256x128", int)
    [384, 128]
    """
    pieces, wanted = (re.split("[,xX×]", each) for each in (text, example))
    with suppress(ValueError):
        if len(pieces) == len(wanted):
            return [kind(piece) for piece in pieces]
    raise ResightError(f"{option} is '{text}'. Give {len(wanted)} numbers, as in {example}.")
