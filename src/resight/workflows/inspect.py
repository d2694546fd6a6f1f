"""What a dataset holds, how it splits, and what is wrong with it."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from resight.data.images import digest_images
from resight.data.layouts import read_dataset
from resight.data.samples import SCORED_SPLITS, SPLITS, Dataset
from resight.errors import ResightError, first_few
from resight.evaluation.labels import Labels


@dataclass(frozen=True)
class SplitCounts:
    images: int
    identities: int
    cameras: int


@dataclass(frozen=True)
class Inspection:
    """
    Attributes:
        test_identities: Who was put in the test split, where Resight made the split.
        errors: What stops `train` or `evaluate`.
        warnings: What lets them run, but may mislead.
    """

    root: str
    layout: str
    splits: dict[str, SplitCounts]
    junk: int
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
        labels = Labels.of_samples(scored, [digests.get(s.path, str(s.path)) for s in scored])
        try:
            protocol = labels.protocol()
        except ResightError as error:
            errors.append(f"It cannot be scored: {error}")
        else:
            name = protocol.name
            if unmatched := sum(not len(matches) for matches, _ in protocol.candidates()):
                warnings.append(f"Queries with no match to find, which scores leave out: {unmatched:,}.")
    counts = {
        split: SplitCounts(
            len(samples), len({s.identity for s in samples}), len({s.camera for s in samples} - {""})
        )
        for split in SPLITS
        if (samples := found.split(split))
    }
    tested = sorted({sample.identity for sample in scored}) if found.split_by_resight else []
    return Inspection(str(found.root), found.layout, counts, found.junk, name, tested, errors, warnings)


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
    unknown = sum(not sample.camera for sample in dataset.samples)
    if 0 < unknown < len(dataset.samples):
        yield f"Pictures with no camera, which the same-camera rule cannot cover: {unknown:,}."
    copies: dict[str, dict[str, Path]] = defaultdict(dict)
    for sample in dataset.samples:
        copies[digests.get(sample.path, str(sample.path))][sample.identity] = sample.path
    if clashes := [" = ".join(map(str, paths.values())) for paths in copies.values() if len(paths) > 1]:
        yield f"The same picture under different identities:{first_few(clashes, 5)}"
