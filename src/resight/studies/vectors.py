"""The vectors of a study's arms: made once, kept in the study's folder, and arranged for each row."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from resight.arrays import FloatArray
from resight.data.images import check_images
from resight.data.samples import DISTRACTOR, SCORED_SPLITS, Dataset, Sample, columns
from resight.data.splits import spread_sample
from resight.embedding.batch import embed_samples
from resight.embedding.model import Model
from resight.formats.embeddings import Embeddings
from resight.ranking.distances import COVARIANCE_SAMPLE
from resight.studies.degraded import degraded
from resight.studies.plan import CLEAN, Row


class StudyVectors:
    """The embeddings files in a study's folder, one for each model and condition of the queries."""

    def __init__(self, study_folder: Path, dataset: Dataset):
        self._test, self._training = dataset.split(*SCORED_SPLITS), dataset.split("train")
        rows = [(s.path.name, s.path.stat().st_size, s.identity, s.camera, s.split) for s in self._test]
        # Named by the test split, so that a changed one is embedded again.
        self._folder = study_folder / "embeddings" / hashlib.sha256(ascii(rows).encode()).hexdigest()[:16]
        splits = np.array([sample.split for sample in self._test])
        people = np.array([sample.identity != DISTRACTOR for sample in self._test])
        self._queries = np.flatnonzero(
            splits == "query" if "query" in splits else people & (splits == "test")
        )
        self._gallery = np.flatnonzero(splits != "query")
        self._digests: dict[Path, str] = {}

    def missing(self, fingerprint: str, rows: Sequence[Row]) -> Iterator[str]:
        """The conditions that `rows` need, and that this model has not embedded yet."""
        conditions = dict.fromkeys([CLEAN, *(row.queries for row in rows)])
        return (condition for condition in conditions if not self._file(fingerprint, condition).exists())

    def embed(self, model: Model, condition: str, with_training: bool) -> None:
        """Embed the test split if `condition` is clean, and otherwise the degraded copies of its queries.

        Args:
            with_training: Add to the test split the sample of the training split that Mahalanobis needs.
        """
        if condition == CLEAN:
            samples = self._test + (spread_sample(self._training, COVARIANCE_SAMPLE) if with_training else [])
            embeddings = embed_samples(model, samples, self._digests_of(samples))
        else:
            paths = [self._test[row].path for row in self._queries]
            outputs = model.outputs(degraded(paths, condition), expected=len(paths))
            embeddings = Embeddings(outputs.pop("embedding"), outputs=outputs)
        embeddings.save(self._file(model.info.fingerprint, condition))

    def for_row(self, fingerprint: str, row: Row) -> Embeddings:
        """The labelled vectors that a row ranks."""
        embeddings = self._load(fingerprint, row.queries)
        if not row.equal_weights:
            return embeddings
        weights = embeddings.outputs["gate"].repeat([p.stop - p.start for p in embeddings.parts], axis=1)
        return replace(embeddings, vectors=embeddings.vectors / weights.clip(min=1e-12))

    def query_gates(self, fingerprint: str, condition: str) -> FloatArray:
        """The gate's weights for the queries in this condition, shape (queries, parts)."""
        gates = Embeddings.load(self._file(fingerprint, condition)).outputs["gate"]
        return gates[self._queries] if condition == CLEAN else gates

    def _load(self, fingerprint: str, condition: str) -> Embeddings:
        """The test split, with its queries in this condition and its gallery clean."""
        clean = Embeddings.load(self._file(fingerprint, CLEAN))
        if condition == CLEAN:
            return clean
        queries, gallery = Embeddings.load(self._file(fingerprint, condition)), self._gallery
        samples = [replace(self._test[row], split="query") for row in self._queries]
        samples += [replace(self._test[row], split="gallery") for row in gallery]
        labels: dict[str, Any] = columns(samples)
        assert clean.digests is not None
        return replace(
            clean,
            vectors=np.concatenate([queries.vectors, clean.vectors[gallery]]),
            outputs={
                name: np.concatenate([values, clean.outputs[name][gallery]])
                for name, values in queries.outputs.items()
            },
            # A copy keeps its original's digest, so the original never counts as its match.
            digests=clean.digests[np.concatenate([self._queries, gallery])],
            **labels,
        )

    def _file(self, fingerprint: str, condition: str) -> Path:
        return self._folder / f"{fingerprint}-{condition.replace(' ', '-')}.npz"

    def _digests_of(self, samples: Sequence[Sample]) -> list[str]:
        if unchecked := [sample.path for sample in samples if sample.path not in self._digests]:
            self._digests |= zip(unchecked, check_images(unchecked), strict=True)
        return [self._digests[sample.path] for sample in samples]
