"""What a dataset holds, how it splits, and what is wrong with it."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from resight.data.images import digest_images
from resight.data.layouts import read_dataset
from resight.data.samples import SCORED_SPLITS, SPLITS, Dataset, Sample
from resight.data.spellings import differing_by_case
from resight.errors import ResightError, first_few
from resight.evaluation.labels import Labels
from resight.evaluation.protocol import Protocol


@dataclass(frozen=True)
class SplitCounts:
    """The size of one split."""

    images: int
    identities: int
    cameras: int


@dataclass(frozen=True)
class Inspection:
    """A description of a dataset, and of its faults.

    Attributes:
        tracks: How many tracks each split has, for the splits that have any.
        terms: The terms of use, where the dataset is recognised as a published one.
        test_identities: Who was put in the test split, where Resight made the split.
        errors: What stops `train` or `evaluate`.
        warnings: What lets them run, but may mislead.
    """

    root: str
    layout: str
    splits: dict[str, SplitCounts]
    tracks: dict[str, int]
    junk: int
    terms: str
    protocol: str | None
    test_identities: list[str]
    errors: list[str]
    warnings: list[str]

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


def inspect(dataset: str | Path) -> Inspection:
    """Read a dataset and decode every picture in it."""
    found = read_dataset(dataset)
    digests, errors = digest_images([sample.path for sample in found.samples])
    warnings = list(_warnings(found, digests))
    scored, name = found.split(*SCORED_SPLITS), None
    if scored:
        try:
            protocol = _protocol(scored, digests)
        except ResightError as error:
            errors.append(f"It cannot be scored: {error}")
        else:
            name = protocol.name
            if unmatched := sum(not len(matches) for matches, _ in protocol.candidates()):
                warnings.append(f"Queries with no match to find, which scores leave out: {unmatched:,}.")
    counts = {split: _counts(samples) for split in SPLITS if (samples := found.split(split))}
    tracks = {(s.split, s.identity, s.camera, s.track) for s in found.samples if s.track}
    tested = {sample.identity for sample in found.split("test")} if found.split_by_resight else set()
    return Inspection(
        root=str(found.root),
        layout=found.layout,
        splits=counts,
        tracks=dict(sorted(Counter(split for split, *_ in tracks).items())),
        junk=found.junk,
        terms=found.terms,
        protocol=name,
        test_identities=sorted(tested),
        errors=errors,
        warnings=warnings,
    )


def _protocol(samples: Sequence[Sample], digests: Mapping[Path, str]) -> Protocol:
    """The protocol that `evaluate` would use, in which a track is one item."""

    def labels(some: Sequence[Sample]) -> Labels:
        return Labels.of_samples(some, [digests.get(sample.path, str(sample.path)) for sample in some])

    return labels([samples[row] for row in np.unique(labels(samples).track_starts())]).protocol()


def _counts(samples: Sequence[Sample]) -> SplitCounts:
    cameras = {sample.camera for sample in samples} - {""}
    return SplitCounts(len(samples), len({sample.identity for sample in samples}), len(cameras))


def _warnings(dataset: Dataset, digests: Mapping[Path, str]) -> Iterator[str]:
    pictures = Counter(sample.identity for sample in dataset.split("train"))
    if len(pictures) < 2:
        yield "There are fewer than two identities to train on."
    if not dataset.split(*SCORED_SPLITS):
        yield "There is no query, gallery or test split to score."
    if single := [identity for identity, count in pictures.items() if count == 1]:
        yield f"Training identities with one picture, which teach little:{first_few(single, 5)}"
    if leaked := dataset.leaked_identities():
        yield f"Identities in both training and test, which inflate scores:{first_few(leaked, 5)}"
    if alike := differing_by_case(sample.identity for sample in dataset.samples):
        yield f"Identities that differ only in case, and count as different people:{first_few(alike, 5)}"
    unknown = sum(not sample.camera for sample in dataset.samples)
    if 0 < unknown < len(dataset.samples):
        yield f"Pictures with no camera, which the same-camera rule cannot cover: {unknown:,}."
    copies: dict[str, dict[str, Path]] = defaultdict(dict)
    for sample in dataset.samples:
        copies[digests.get(sample.path, str(sample.path))][sample.identity] = sample.path
    if clashes := [" = ".join(map(str, paths.values())) for paths in copies.values() if len(paths) > 1]:
        yield f"The same picture under different identities:{first_few(clashes, 5)}"
