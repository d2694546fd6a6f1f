"""Embed lists of files or labelled samples into `Embeddings`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from resight.data.images import Picture, check_images, digest_images, find_images
from resight.data.samples import Sample, columns
from resight.embedding.model import Model
from resight.errors import ResightError, first_few
from resight.formats.embeddings import Embeddings
from resight.progress import log


def list_pictures(sources: Sequence[Path]) -> list[Path]:
    """The files among `sources`, and the pictures below its folders. Finding none is an error."""
    paths = []
    for source in sources:
        if not source.exists():
            raise ResightError(f"{source} does not exist. Check the path.")
        paths += find_images(source) if source.is_dir() else [source]
    if not paths:
        raise ResightError(
            f"{', '.join(map(str, sources))} holds no pictures. Give a folder of people's crops."
        )
    return paths


def embed_files(model: Model, paths: Sequence[Path]) -> Embeddings:
    """A row for each readable file. The others are listed in `skipped`."""
    skipped: dict[str, str] = {}

    def skip(picture: Picture, error: ResightError) -> None:
        skipped[str(picture)] = str(error)

    outputs = model.outputs(paths, on_error=skip)
    kept, messages = [str(path) for path in paths if str(path) not in skipped], tuple(skipped.values())
    _note_skipped(messages, any_left=bool(kept))
    vectors, info = outputs.pop("embedding"), model.info
    return Embeddings(
        vectors,
        np.array(kept),
        fingerprint=info.fingerprint,
        parts=info.parts,
        outputs=outputs,
        skipped=messages,
    )


def embed_samples(model: Model, samples: Sequence[Sample], digests: Sequence[str] = ()) -> Embeddings:
    """A labelled row for each sample. An unreadable picture is an error, before any is embedded.

    Args:
        digests: The result of `check_images` for these samples, if the caller has checked them already.
    """
    paths = [sample.path for sample in samples]
    embeddings = _embed_checked(model, samples, dict(zip(paths, digests or check_images(paths), strict=True)))
    if embeddings.skipped:
        raise ResightError(f"Some pictures could not be embedded:{first_few(embeddings.skipped)}")
    return embeddings


def embed_readable(model: Model, samples: Sequence[Sample]) -> Embeddings:
    """Like `embed_samples`, but unreadable pictures are left out and listed in `skipped`."""
    digests, faults = digest_images([sample.path for sample in samples])
    _note_skipped(faults, any_left=bool(digests))
    embeddings = _embed_checked(model, samples, digests)
    return replace(embeddings, skipped=(*faults, *embeddings.skipped))


def _embed_checked(model: Model, samples: Sequence[Sample], digests: Mapping[Path, str]) -> Embeddings:
    """A labelled row for each sample that has a digest, unless its file has failed since, as on a worker."""
    embeddings = embed_files(model, list(digests))
    assert embeddings.paths is not None
    row_of = {path: row for row, path in enumerate(embeddings.paths.tolist())}
    kept = [sample for sample in samples if str(sample.path) in row_of]
    # A picture that is both a query and in the gallery is embedded once, and has two rows.
    rows = slice(None) if len(row_of) == len(kept) else np.array([row_of[str(each.path)] for each in kept])
    labels: dict[str, Any] = columns(kept) | {"digests": np.array([digests[each.path] for each in kept])}
    outputs = {name: values[rows] for name, values in embeddings.outputs.items()}
    return replace(embeddings, vectors=embeddings.vectors[rows], outputs=outputs, **labels)


def _note_skipped(messages: Sequence[str], any_left: bool) -> None:
    if not any_left:
        raise ResightError(f"None of the pictures can be read:{first_few(messages)}")
    for message in messages:
        log.warning("Skipped: %s", message)


def check_same_model(embeddings: Embeddings, model: Model, path: str | Path) -> None:
    """Refuse embeddings, read from `path`, whose vectors cannot be compared with `model`'s."""
    if embeddings.fingerprint != model.info.fingerprint:
        raise ResightError(
            f"{path} was made by another model ({embeddings.fingerprint or 'not recorded'}) than this one "
            f"({model.info.fingerprint}). Give that model with --model, or embed the pictures again."
        )
