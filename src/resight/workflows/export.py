"""Write a trained model as one file."""

import shutil
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from resight.data.images import Picture
from resight.data.layouts import read_dataset
from resight.data.splits import spread_sample
from resight.embedding.files import (
    ONNX_NAME,
    PACKAGED,
    WEIGHTS_NAME,
    is_safetensors,
    model_file,
    read_info,
    weights_file,
)
from resight.errors import ResightError, needs_extra
from resight.formats.atomic import atomic_path, output_path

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
    normalise: bool = False,
    join: str | Path | None = None,
) -> Export:
    """Export a run or a `.safetensors` model, after comparing the result with it on real pictures.

    The bundled model, or a `.onnx` file, is copied as it is unless other options ask for a new network.
    That needs neither PyTorch nor a dataset, and nor does `normalise` alone.

    Args:
        out: A `.onnx` file, for the base install, or a `.safetensors` file, for fine-tuning.
        data: The dataset or unlabelled footage whose pictures are compared. By default, the run's own.
        half: Store the kernels as fp16, at half the size.
        int8: Run the backbone in 8 bits, calibrated on training pictures. For `.onnx` only.
        steady: First make the vectors move less with a camera's colour, by recolouring training pictures.
        stripes: Add stripes of conv4 to the vector, which help on unfamiliar cameras. Its length stays.
        normalise: Put the normalisation into the graph, which then takes RGB in 0–1, as Ultralytics gives it.
        join: Another trained model. The result runs both, and its cosine is the mean of theirs.
    """
    target = output_path(out, ".onnx", ".safetensors")
    if int8 and (half or target.suffix.lower() != ".onnx"):
        raise ResightError("--int8 writes a .onnx file, and cannot be combined with --half.")
    if normalise and target.suffix.lower() != ".onnx":
        raise ResightError("--normalise changes an ONNX graph. Name the output FILE.onnx.")
    precision = "int8" if int8 else "fp16" if half else None
    source = None if data or steady or stripes or join else _finished_file(run, target, precision, normalise)
    other = None if join is None else weights_file(join)
    if target.resolve() in ((source or weights_file(run)).resolve(), other and other.resolve()):
        raise ResightError(f"{target} is the model being exported. Choose another name for the copy.")
    export_network = partial(_export_network, run, data, precision or "fp32", steady, stripes, other)
    if normalise:
        from resight.export.normalising import write_normalising

        with TemporaryDirectory() as folder:
            plain = source or Path(folder) / target.name
            error = max(0.0 if source else export_network(plain), write_normalising(plain, target))
    elif source:
        error = 0.0
        with atomic_path(target) as scratch:
            shutil.copyfile(source, scratch)
    else:
        error = export_network(target)
    return Export(str(target), read_info(target).precision, target.stat().st_size / 1e6, error)


def _finished_file(run: str | Path, target: Path, precision: str | None, normalise: bool) -> Path | None:
    """An existing file that holds the network in the form asked for, if one is to be used."""
    as_onnx = target.suffix.lower() == ".onnx"
    if Path(run).is_dir() and run not in PACKAGED and not normalise:
        return None
    path = model_file(run, ONNX_NAME if as_onnx else WEIGHTS_NAME)
    usable = run in PACKAGED or (as_onnx and not is_safetensors(path))
    return path if usable and precision in (None, read_info(path).precision) else None


def _export_network(
    run: str | Path,
    data: str | Path | None,
    precision: str,
    steady: bool,
    stripes: bool,
    other: Path | None,
    target: Path,
) -> float:
    """Write the trained weights through PyTorch. Returns the error of the file's vectors."""
    with needs_extra("train", "Export"):
        from resight.export import joining, steadying, striping
        from resight.export.writing import write_model
        from resight.networks.weights import read_network
        from resight.training.data.augmentation import recolour
        from resight.training.run import Run
    source = weights_file(run)
    network, info = read_network(source)
    roots = (
        [Path(data)] if data else Run(source.parent).datasets() or Run((other or source).parent).datasets()
    )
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
    if other:
        network, info = joining.join(network, info, source, other)
    return write_model(target, network, info, spread_sample(pictures, PICTURES), precision)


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
