"""Write a trained model as one file."""

from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from resight.data.images import Picture
from resight.data.layouts import read_dataset
from resight.data.splits import spread_sample
from resight.embedding.files import weights_file
from resight.errors import ResightError, needs_extra
from resight.formats.atomic import output_path

PICTURES, FOOTAGE_PICTURES = 256, 4096


@dataclass(frozen=True)
class Export:
    """`error` is the largest difference from the source model's vectors, as a share of their length."""

    path: str
    precision: str
    megabytes: float
    error: float


def export(
    run: str | Path,
    out: str | Path,
    *,
    data: str | Path | None = None,
    half: bool = False,
    int8: bool = False,
    steady: bool = False,
    stripes: bool = False,
) -> Export:
    """Export a run or a `.safetensors` model, after comparing the result with it on real pictures.

    Args:
        out: A `.onnx` file, for the base install, or a `.safetensors` file, for fine-tuning.
        data: The dataset or unlabelled footage whose pictures are compared. By default, the run's own.
        half: Store the kernels as fp16, at half the size.
        int8: Run the convolutions in 8 bits, calibrated on training pictures. For `.onnx` only.
        steady: First make the vectors move less with a camera's colour, by recolouring training pictures.
        stripes: Add stripes of conv4 to the vector, which help on unfamiliar cameras. Its length stays.
    """
    target = output_path(out, ".onnx", ".safetensors")
    if int8 and (half or target.suffix.lower() != ".onnx"):
        raise ResightError("--int8 writes a .onnx file, and cannot be combined with --half.")
    with needs_extra("train", "Export"):
        from resight.export import steadying, striping
        from resight.export.writing import write_model
        from resight.networks.weights import read_network
        from resight.training.data.augmentation import recolour
        from resight.training.run import Run
    source = weights_file(run)
    if source.resolve() == target.resolve():
        raise ResightError(f"{target} is the model being exported. Choose another name for the copy.")
    network, info = read_network(source)
    roots = Run(source.parent).datasets() if data is None else [Path(data)]
    if not roots:
        raise ResightError(f"{run} leads to no dataset to check the export on. Give one with --data.")
    pictures = [picture for root in roots for picture in _pictures(root)]
    if steady:
        info = steadying.steady(
            network, info, spread_sample(pictures, steadying.PAIRS), source, partial(recolour, info=info)
        )
    if stripes:
        network, info = striping.add_stripes(
            network, info, spread_sample(pictures, striping.PICTURES), source
        )
    precision = "int8" if int8 else "fp16" if half else "fp32"
    error = write_model(target, network, info, spread_sample(pictures, PICTURES), precision)
    return Export(str(target), precision, target.stat().st_size / 1e6, error)


def _pictures(root: Path) -> list[Picture]:
    """A dataset's training pictures, or a sample of footage with no labels, as `adapt` takes it."""
    from resight.adaptation.sources import read_footage

    try:
        dataset = read_dataset(root)
    except ResightError as not_a_dataset:
        with suppress(ResightError):
            footage = read_footage(root)
            if numbers := spread_sample(range(len(footage.tracks)), FOOTAGE_PICTURES):
                return [footage.picture(number) for number in numbers]
        raise not_a_dataset
    return [sample.path for sample in dataset.split("train") or dataset.samples]
