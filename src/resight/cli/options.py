"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

DatasetArgument = Annotated[Path, Argument(help="A dataset's folder or CSV file.")]
ModelOption = Annotated[
    str | None,
    Option("--model", help="A run folder, .onnx or .safetensors file. Default: the bundled model."),
]
RerankOption = Annotated[str | None, Option("--rerank", help="k-reciprocal or walk.")]
ReportOption = Annotated[Path | None, Option("--report", help="Also write this self-contained HTML file.")]
JsonOption = Annotated[bool, Option("--json", help="Print one JSON document.")]
METRIC_HELP = "cosine, euclidean, sqeuclidean, correlation or mahalanobis"
