"""Embed lists of files or labelled samples into `Embeddings`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from resight.data.images import Picture, check_images, digest_images, find_images
from resight.data.samples import Sample, columns
from resight.embedding.model import Model
from resight.errors import ResightError, first_few
from resight.formats.embeddings import Embeddings
from resight.progress import log


def list_pictures(sources: Sequence[Path]) -> list[Path]:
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
    """Goes on past unreadable files, and lists them."""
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
    """Stops at its start if any picture is unreadable. `digests` from `check_images` spare that pass."""
    paths = [sample.path for sample in samples]
    digests = digests or check_images(paths)
    embeddings = embed_files(model, paths)
    if embeddings.skipped:
        raise ResightError(f"Pictures changed while they were being read:{first_few(embeddings.skipped)}")
    labels = columns(samples)
    return replace(
        embeddings,
        identities=labels["identities"],
        cameras=labels["cameras"],
        splits=labels["splits"],
        digests=np.array(digests),
    )


def embed_readable(model: Model, samples: Sequence[Sample]) -> Embeddings:
    digests, faults = digest_images([sample.path for sample in samples])
    _note_skipped(faults, any_left=bool(digests))
    readable = [sample for sample in samples if sample.path in digests]
    return replace(embed_samples(model, readable, list(digests.values())), skipped=tuple(faults))


def _note_skipped(messages: Sequence[str], any_left: bool) -> None:
    if not any_left:
        raise ResightError(f"None of the pictures can be read:{first_few(messages)}")
    for message in messages:
        log.warning("Skipped: %s", message)


def check_same_model(embeddings: Embeddings, model: Model, path: str | Path) -> None:
    if embeddings.fingerprint != model.info.fingerprint:
        raise ResightError(
            f"{path} was made by another model ({embeddings.fingerprint or 'not recorded'}) than this one "
            f"({model.info.fingerprint}). Give that model with --model, or embed the pictures again."
        )
