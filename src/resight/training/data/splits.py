"""The pictures that a run trains on, and those it validates on."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from resight.arrays import IntArray, Pixels
from resight.data.images import check_images, load_pixels
from resight.data.samples import SCORED_SPLITS, Dataset, Sample
from resight.data.splits import hash_split
from resight.errors import ResightError, blamed_on
from resight.evaluation.labels import Labels
from resight.evaluation.protocol import Protocol
from resight.progress import log
from resight.recipes.schema import ValidationSettings

CACHE_BYTES = 4 << 30
FEWEST_TO_HOLD_OUT = 20


@dataclass(frozen=True, eq=False)
class TrainingData:
    """`digest` changes with any training picture or label, but not when the dataset moves."""

    training: list[Sample]
    validation: list[Sample]
    protocol: Protocol | None
    digest: str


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
    return TrainingData(training, validation, protocol, hashlib.sha256(ascii(rows).encode()).hexdigest()[:16])


def _held_out(samples: Sequence[Sample], share: float) -> set[str]:
    """Identities to validate on, among those whose pictures can match one another."""
    several_cameras = len({sample.camera for sample in samples} - {""}) > 1
    views = defaultdict(set)
    for sample in samples:
        views[sample.identity].add((several_cameras and sample.camera) or sample.path)
    able = [identity for identity in hash_split(views, "validation") if len(views[identity]) > 1]
    if len(able) < FEWEST_TO_HOLD_OUT:
        log.info("Fewer than %d identities could be validated on, so none is held out.", FEWEST_TO_HOLD_OUT)
        return set()
    return set(able[: max(round(share * len(able)), 4)])


class PixelCache:
    """Pictures at the network's size, each decoded once, as far as 4 GiB hold them."""

    def __init__(self, samples: Sequence[Sample], size: tuple[int, int]):
        self._samples, self._size = samples, size
        self._room = CACHE_BYTES // (size[0] * size[1] * 3)
        self._kept: dict[int, Pixels] = {}

    def take(self, numbers: IntArray) -> Pixels:
        missing = sorted(set(numbers.tolist()) - self._kept.keys())
        with ThreadPoolExecutor(4) as pool:
            decoded = pool.map(lambda number: load_pixels(self._samples[number].path, self._size), missing)
            fresh = dict(zip(missing, decoded, strict=True))
        if len(self._kept) < self._room:
            self._kept |= fresh
        return np.stack([fresh[n] if n in fresh else self._kept[n] for n in numbers.tolist()])
