"""Turn pictures, folders or a whole dataset into an embeddings file."""

import os
from collections.abc import Sequence
from pathlib import Path

from resight.data.folders import SPLIT_FOLDERS, named_sample, subfolders
from resight.data.layouts import published_root, read_dataset
from resight.data.nesting import UnclearLayoutError
from resight.data.samples import Dataset, Sample
from resight.data.splits import split_by_identity
from resight.embedding.batch import embed_files, embed_readable, embed_samples, list_pictures
from resight.embedding.files import ONNX_NAME, ModelSource, load, model_file
from resight.embedding.model import Model
from resight.errors import ResightError, needs_extra
from resight.formats.atomic import output_path
from resight.formats.embeddings import Embeddings
from resight.progress import log


def embed(
    source: str | Path | Sequence[str | Path],
    out: str | Path | None = None,
    *,
    model: ModelSource = None,
    device: str = "auto",
    ray: str | None = None,
) -> Embeddings:
    """Embed pictures and folders of them, or one dataset, and save them with their labels if `out` is given.

    Unreadable pictures are listed in `skipped`. In a CSV or a split dataset they are an error.

    Args:
        ray: The Ray cluster whose workers embed: its `HOST:PORT`, `auto`, or `local` for a private instance.
    """
    sources = [Path(source)] if isinstance(source, str | os.PathLike) else [Path(each) for each in source]
    target = out and output_path(out, ".npz")
    if ray is None:
        embeddings = _embed(load(model, device=device), sources)
    else:
        embeddings = _embed_on_ray(ray, model, device, sources)
    if target:
        embeddings.save(target)
    return embeddings


def _embed_on_ray(address: str, model: ModelSource, device: str, sources: Sequence[Path]) -> Embeddings:
    with needs_extra("ray", "--ray"):
        from resight.cluster.connection import connected
        from resight.cluster.embedding import ClusterModel
    if isinstance(model, Model):
        raise ResightError("An open model cannot be sent to Ray's workers. Give its path as `model`.")
    on_workers = ClusterModel(model_file(model, ONNX_NAME), device)
    with connected(address):
        return _embed(on_workers, sources)


def _embed(model: Model, sources: Sequence[Path]) -> Embeddings:
    if len(sources) == 1 and (dataset := _as_dataset(sources[0])):
        if dataset.junk:
            log.info("Left out %d junk pictures, of identity -1.", dataset.junk)
        if dataset.split_by_resight and dataset.root.is_dir():  # It may be any nested folder of crops.
            return embed_readable(model, dataset.samples)
        return embed_samples(model, dataset.samples)
    paths = list_pictures(sources)
    if samples := _named_samples(paths):
        # One folder is split as `inspect` shows it. Its junk is kept, since the file may be searched.
        whole = len(sources) == 1 and sources[0].is_dir()
        return embed_readable(model, split_by_identity(samples) if whole else samples)
    return embed_files(model, paths)


def _as_dataset(path: Path) -> Dataset | None:
    """The dataset in a table, in split folders or in a folder per person. None for loose pictures."""
    if not path.is_dir():
        return read_dataset(path) if path.suffix.lower() in (".csv", ".tsv") else None
    if published_root(path):
        return read_dataset(path)
    if not subfolders(path) or any(picture.parent == path for picture in list_pictures([path])):
        return None
    try:
        return read_dataset(path)
    except UnclearLayoutError as error:
        log.warning("The folders' names are not saved as identities. %s", error)
        return None


def _named_samples(paths: Sequence[Path]) -> list[Sample]:
    """The samples that the pictures' names and split folders describe. Empty unless every name does."""
    named = (named_sample(path, SPLIT_FOLDERS.get(path.parent.name.lower(), "test")) for path in paths)
    samples = [sample for sample in named if sample]
    return samples if len(samples) == len(paths) else []
