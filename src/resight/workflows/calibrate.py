"""Fit a store's thresholds on labelled pictures from its own cameras, or on its confirmed people."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from resight.data.images import check_images, pixel_hash
from resight.data.layouts import read_dataset
from resight.data.spellings import camera_key
from resight.data.splits import hash_split
from resight.embedding.batch import embed_samples
from resight.errors import ResightError, blamed_on, needs_extra
from resight.evaluation.calibration import fit_calibration
from resight.evaluation.labels import Labels
from resight.evaluation.protocol import Protocol
from resight.evaluation.verdicts import measure_rates
from resight.formats.atomic import write_text
from resight.formats.embeddings import Embeddings
from resight.progress import log

with needs_extra("gallery", "Calibration"):
    from resight.search.store import StoreSearch
    from resight.store.catalog import CALIBRATION
    from resight.store.decisions import Constraints, read_log
    from resight.store.items import open_crop
    from resight.store.selection import Selection
    from resight.store.store import Store
    from resight.store.writer import writing

FEWEST_IDENTITIES = 8


@dataclass(frozen=True)
class CalibrationResult:
    """What `calibrate` stored, and how thresholds fitted on half of the people did on the other half.

    Attributes:
        false_match_rate: As asked: the share of searches for an absent person that may end in `match`.
        allowed_miss_rate: As asked: the share of searches for a present person that may end in `absent`.
        threshold: The cosine distance of a match, for a typical picture among all the store's `items`.
        says_absent: False if the people are too few for any search to end in `absent`.
        miss_rate: The share of the checked searches for a present person in which no true picture matched.
        measured_miss_rate: The share of those searches that ended in `absent`.
        measured_false_match_rate: The share of checked searches for an absent person that ended in `match`.
        absent_rate: The share of those searches that ended in `absent`.
    """

    false_match_rate: float
    allowed_miss_rate: float
    threshold: float
    items: int
    says_absent: bool
    miss_rate: float
    measured_miss_rate: float
    measured_false_match_rate: float
    absent_rate: float
    fitted_identities: int
    checked_identities: int
    checked_searches: int


def calibrate(
    store: str | Path,
    dataset: str | Path | None = None,
    *,
    false_match_rate: float = 0.01,
    miss_rate: float = 0.1,
    device: str = "auto",
) -> CalibrationResult:
    """Fit and store the thresholds by which a store's searches end in `match`, `uncertain` or `absent`.

    The stored thresholds are fitted on all the people. As a check, others are fitted on half of them and
    measured on the rest.

    Args:
        dataset: Labelled pictures from the store's cameras. By default, the store's confirmed people.
    """
    for option, rate in (("--false-match-rate", false_match_rate), ("--miss-rate", miss_rate)):
        if not 0 < rate <= 0.5:
            raise ResightError(f"{option} is {rate}. Give a share above 0 and up to 0.5, such as 0.05.")
    opened = StoreSearch(Path(store), device)
    labelled = _confirmed_people(opened) if dataset is None else _dataset_people(opened, dataset)
    assert labelled.identities is not None
    identities = list(hash_split(labelled.identities.tolist(), "calibration"))
    with blamed_on(store if dataset is None else dataset):
        calibration = fit_calibration(labelled.vectors, _protocol(labelled), false_match_rate, miss_rate)
        in_half = np.isin(labelled.identities, identities[::2])
        half, rest = labelled.rows(in_half), labelled.rows(~in_half)
        trial = fit_calibration(half.vectors, _protocol(half), false_match_rate, miss_rate)
        rates = measure_rates(trial, rest.vectors, _protocol(rest))
    with writing(opened):
        write_text(opened.data / CALIBRATION, json.dumps(asdict(calibration)))
    return CalibrationResult(
        false_match_rate,
        allowed_miss_rate=miss_rate,
        threshold=opened.judge(calibration).threshold(),
        items=opened.count(),
        says_absent=bool(calibration.absence),
        miss_rate=1 - rates.found,
        measured_miss_rate=rates.missed,
        measured_false_match_rate=rates.false_matches,
        absent_rate=rates.cleared,
        fitted_identities=len(identities[::2]),
        checked_identities=len(identities[1::2]),
        checked_searches=rates.searches,
    )


def _dataset_people(store: Store, dataset: str | Path) -> Embeddings:
    samples = list({sample.path: sample for sample in read_dataset(dataset).samples}.values())
    digests = check_images([sample.path for sample in samples])
    unseen = _unseen(store, [sample.identity for sample in samples], digests, dataset, "people")
    return embed_samples(store.model, [samples[row] for row in unseen], [digests[row] for row in unseen])


def _confirmed_people(store: Store) -> Embeddings:
    """A row for each crop of the confirmed people, with its item as its track."""
    person_of = {
        item: ids[0] for ids in Constraints(read_log(store.folder).decisions).groups() for item in ids
    }
    if not person_of:
        raise ResightError(
            f"{store.folder} has no confirmed people. Give a labelled dataset, or confirm "
            f"{FEWEST_IDENTITIES} or more people on the page or with `resight decide`."
        )
    vectors, labels = [], []
    for batch in store.entries(Selection(ids=tuple(person_of))):
        for item, own, crops, _ in batch:
            vectors.append(own)
            camera = camera_key(item.camera)
            labels += [(person_of[item.id], pixel_hash(open_crop(crop)), camera, item.id) for crop in crops]
    identities, digests, cameras, tracks = np.array(labels, str).T
    unseen = _unseen(store, identities.tolist(), digests.tolist(), store.folder, "confirmed people")
    rows = Embeddings(np.vstack(vectors), identities=identities, cameras=cameras, tracks=tracks)
    return rows.rows(np.isin(np.arange(len(identities)), unseen))


def _unseen(store: Store, identities: list[str], digests: list[str], source: object, kind: str) -> list[int]:
    """The rows of the people that the model was not trained on.

    A model holds the people that it was trained on unusually far apart, which would loosen the threshold.

    Args:
        source, kind: Name the people in the error if they are too few.
    """
    trained = set(store.model.info.training.get("one_picture_each", ()))
    seen = {identity for identity, digest in zip(identities, digests, strict=True) if digest in trained}
    if seen:
        log.info("Left out %d people that the model was trained on.", len(seen))
    if (count := len(set(identities) - seen)) < FEWEST_IDENTITIES:
        raise ResightError(
            f"{source} has {count} {kind} that the model was not trained on. "
            f"Calibration needs {FEWEST_IDENTITIES}, and gives more verdicts with 200 or more."
        )
    return [row for row, identity in enumerate(identities) if identity not in seen]


def _protocol(embeddings: Embeddings) -> Protocol:
    return Labels.of_embeddings(embeddings).protocol(use_splits=False)
