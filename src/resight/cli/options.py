"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

DatasetArgument = Annotated[Path, Argument(help="A dataset's folder or CSV file.")]
ModelOption = Annotated[
    str | None,
    Option("--model", help="A run folder, a model file, or 'accurate', which is slower. Default: bundled."),
]
DeviceOption = Annotated[
    str,
    Option(
        metavar="NAME",
        help="Where the networks run: auto, cpu, cuda, cuda:N, mps, directml, coreml or openvino.",
    ),
]
RayOption = Annotated[
    str | None,
    Option(
        metavar="ADDRESS",
        help="Share the work among a Ray cluster: HOST:PORT, auto, or local for a private instance.",
    ),
]
TrainingDeviceOption = Annotated[str, Option(metavar="NAME", help="Where to train: auto, cpu or cuda.")]
RerankOption = Annotated[
    str | None, Option("--rerank", help="k-reciprocal, camera-aware, query-expansion or walk.")
]
ReportOption = Annotated[Path | None, Option("--report", help="Also write this self-contained HTML file.")]
JsonOption = Annotated[bool, Option("--json", help="Print one JSON document.")]
StoreArgument = Annotated[Path, Argument(help="The store's folder.")]
CamerasOption = Annotated[
    list[str] | None, Option("--camera", help="Only a store's items from this camera. May be repeated.")
]
AfterOption = Annotated[
    str | None, Option(metavar="TIME", help="Only items seen since then, as in 2026-05-04T09:30+02:00.")
]
BeforeOption = Annotated[str | None, Option(metavar="TIME", help="Only items seen up to then.")]
METRIC_HELP = "cosine, euclidean, sqeuclidean, correlation or mahalanobis"
DetectorOption = Annotated[
    str | None,
    Option(
        metavar="FILE|NAME",
        help="The person detector: a .onnx file, or a Transformers model's name or folder.",
    ),
]
PicturesOption = Annotated[
    str,
    Option(
        help="What the pictures show: crops of one person, whole scenes, or auto to judge each by its shape."
    ),
]
