"""The pictures that a run trains on, and those it validates on."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from resight.arrays import IntArray, TextArray
from resight.data.images import check_images
from resight.data.samples import SCORED_SPLITS, Dataset, Sample, columns
from resight.data.splits import hash_split
from resight.errors import ResightError, blamed_on
from resight.evaluation.labels import Labels
from resight.evaluation.protocol import Protocol
from resight.progress import log
from resight.recipes.schema import ValidationSettings

FEWEST_TO_HOLD_OUT = 20


@dataclass(frozen=True, eq=False)
class TrainingData:
    """One dataset, divided into the pictures to train on and those to validate on.

    Attributes:
        protocol: How the validation pictures are scored, or None if there are none.
        content_hash: Changes with any training picture or label, but not when the dataset moves.
    """

    dataset: Dataset
    training: list[Sample]
    validation: list[Sample]
    protocol: Protocol | None
    content_hash: str

    @property
    def identities(self) -> int:
        """How many people are trained on."""
        return len({sample.identity for sample in self.training})


def joined_labels(datasets: Sequence[TrainingData]) -> tuple[IntArray, TextArray, IntArray]:
    """Each training picture's identity number, camera and dataset number. No two datasets share a label."""
    identities, cameras, sources, taken = [], [], [], 0
    for number, data in enumerate(datasets):
        labels = columns(data.training)
        identities.append(taken + np.unique(labels["identities"], return_inverse=True)[1])
        cameras.append(np.strings.add(f"{number}/", labels["cameras"]))
        sources.append(np.full(len(data.training), number))
        taken += data.identities
    return np.concatenate(identities), np.concatenate(cameras), np.concatenate(sources)


def prepare(dataset: Dataset, settings: ValidationSettings) -> TrainingData:
    """Choose the pictures, and refuse now whatever would spoil the run or its score later."""
    training, scored = dataset.split("train"), dataset.split(*SCORED_SPLITS)
    identities = {sample.identity for sample in training}
    if len(identities) < 2:
        reason = ", since a dataset with no split keeps some for testing" if dataset.split_by_resight else ""
        raise ResightError(
            f"{dataset.root} has {len(identities)} identities to train on{reason}. "
            "Training needs two or more: add people, or give a split."
        )
    paths = [sample.path for sample in dataset.samples]
    digests = dict(zip(paths, check_images(paths), strict=True))

    def protocol_of(samples: Sequence[Sample], with_splits: bool) -> Protocol:
        with blamed_on(dataset.root):
            return Labels.of_samples(samples, [digests[s.path] for s in samples]).protocol(with_splits)

    test_protocol = protocol_of(scored, True) if scored else None
    validation, protocol = [], None
    if settings.on == "test":
        if not scored:
            raise ResightError(
                f"{dataset.root} has no test split to validate on. Set validation.on = 'held-out'."
            )
        validation, protocol = scored, test_protocol
    elif settings.on == "held-out":
        if not (validation := dataset.split("val")):
            held = _held_out(training, settings.share)
            validation = [sample for sample in training if sample.identity in held]
            training = [sample for sample in training if sample.identity not in held]
        protocol = protocol_of(validation, False) if validation else None
    rows = [(digests[sample.path], sample.identity, sample.camera) for sample in training]
    content_hash = hashlib.sha256(ascii(rows).encode()).hexdigest()[:16]
    return TrainingData(dataset, training, validation, protocol, content_hash)


def _held_out(samples: Sequence[Sample], share: float) -> set[str]:
    """Identities to validate on, among those whose pictures can match one another."""
    several_cameras = len({sample.camera for sample in samples} - {""}) > 1
    views = defaultdict(set)
    for sample in samples:
        camera = sample.camera if several_cameras else ""
        views[sample.identity].add(camera or sample.track or sample.path)
    able = [identity for identity in hash_split(views, "validation") if len(views[identity]) > 1]
    if len(able) < FEWEST_TO_HOLD_OUT:
        log.info("Fewer than %d identities could be validated on, so none is held out.", FEWEST_TO_HOLD_OUT)
        return set()
    return set(able[: max(round(share * len(able)), 4)])
