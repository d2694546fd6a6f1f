"""Turn pictures, folders or a whole dataset into an embeddings file."""

import os
from collections.abc import Sequence
from pathlib import Path

from resight.data.folders import subfolders
from resight.data.images import find_images
from resight.data.layouts import published_root, read_dataset
from resight.embedding.batch import embed_files, embed_readable, embed_samples, list_pictures
from resight.embedding.files import ModelSource, load
from resight.formats.atomic import output_path
from resight.formats.embeddings import Embeddings
from resight.progress import log


def embed(
    source: str | Path | Sequence[str | Path], out: str | Path | None = None, *, model: ModelSource = None
) -> Embeddings:
    """Embed pictures and folders of them, or one dataset with its labels, and save them if `out` is given.

    Unreadable pictures are listed in `skipped`. In a CSV or a split dataset they are an error.
    """
    sources = [Path(source)] if isinstance(source, str | os.PathLike) else [Path(each) for each in source]
    target = out and output_path(out, ".npz")
    opened = load(model)
    if len(sources) == 1 and _is_dataset(sources[0]):
        dataset = read_dataset(sources[0])
        if dataset.junk:
            log.info("Left out %d junk pictures, of identity -1.", dataset.junk)
        if dataset.split_by_resight and dataset.root.is_dir():  # It may be any nested folder of crops.
            embeddings = embed_readable(opened, dataset.samples)
        else:
            embeddings = embed_samples(opened, dataset.samples)
    else:
        embeddings = embed_files(opened, list_pictures(sources))
    if target:
        embeddings.save(target)
    return embeddings


def _is_dataset(path: Path) -> bool:
    if not path.is_dir():
        return path.suffix.lower() in (".csv", ".tsv")
    return bool(
        published_root(path) or (subfolders(path) and all(p.parent != path for p in find_images(path)))
    )
