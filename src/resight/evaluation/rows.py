"""From an embeddings file as it was saved to the rows that are scored."""

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from resight.arrays import BoolArray, FloatArray, TextArray
from resight.data.samples import DISTRACTOR, JUNK, SCORED_SPLITS, SPLITS
from resight.data.spellings import camera_spellings, identity_spellings
from resight.errors import ResightError, check_choice
from resight.evaluation.labels import Labels
from resight.formats.embeddings import Embeddings


def scored_rows(embeddings: Embeddings, all_identities: bool = False) -> tuple[Embeddings, FloatArray]:
    """The rows to score, without junk and with one for each track; and the training split's vectors.

    Args:
        all_identities: Put every row in the split `test`, whatever split it was saved with.
    """
    identities = _respelled(Labels.of_embeddings(embeddings).identities, identity_spellings)
    cameras = None if embeddings.cameras is None else _respelled(embeddings.cameras, camera_spellings)
    usable, splits = identities != JUNK, np.full(len(identities), "test")
    if embeddings.splits is not None:
        saved = np.strings.lower(np.strings.strip(embeddings.splits))
        if all_identities:
            usable &= ~_repeated_queries(embeddings.paths, saved)
        else:
            splits = saved
    for split in np.unique(splits):
        check_choice("split", split, SPLITS)
    keep = usable & np.isin(splits, SCORED_SPLITS)
    if (unlabelled := keep & np.isin(identities, ["", "nan"])).any():
        raise ResightError(f"row {unlabelled.argmax()} has no identity. Give it one, or -1 to leave it out.")
    if not keep.any():
        raise ResightError(
            "it has no query, gallery or test rows to score. Add some, or use --all-identities."
        )
    tidied = replace(embeddings, identities=identities, cameras=cameras, splits=splits)
    return pool_tracks(tidied.rows(keep)), embeddings.vectors[usable & (splits == "train")]


def pool_tracks(embeddings: Embeddings) -> Embeddings:
    """One row for each track, with the mean of its frames' vectors and the labels of its first frame."""
    if not embeddings.has_tracks:
        return embeddings
    starts = Labels.of_embeddings(embeddings).track_starts()
    _, track, sizes = np.unique(starts, return_inverse=True, return_counts=True)
    frames = np.split(np.argsort(track, kind="stable"), np.cumsum(sizes)[:-1])
    means = np.stack([embeddings.vectors[rows].mean(axis=0) for rows in frames])
    return replace(embeddings.rows(starts == np.arange(len(starts))), vectors=means)


def count_people(identities: TextArray) -> int:
    """How many identities there are, without the distractors."""
    return len(set(identities.tolist()) - {DISTRACTOR})


def _respelled(labels: TextArray, spellings: Callable[[Iterable[str]], dict[str, str]]) -> TextArray:
    written = labels.tolist()
    kept = spellings(written)
    return np.array([kept[label] for label in written])


def _repeated_queries(paths: TextArray | None, splits: TextArray) -> BoolArray:
    """True for each query row whose picture is listed in another split too."""
    if paths is None:
        return np.zeros(len(splits), bool)
    return np.asarray((splits == "query") & np.isin(paths, paths[splits != "query"]))
