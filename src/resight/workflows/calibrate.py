"""Fit a store's threshold on labelled pictures from its own cameras."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from resight.data.images import check_images
from resight.data.layouts import read_dataset
from resight.data.samples import Dataset, Sample
from resight.data.splits import hash_split
from resight.embedding.batch import embed_samples
from resight.embedding.model import Model
from resight.errors import ResightError, blamed_on, needs_extra
from resight.evaluation.labels import Labels
from resight.evaluation.threshold import Nearest, fit_threshold, nearest_distances
from resight.formats.atomic import write_text
from resight.formats.embeddings import Embeddings
from resight.progress import log
from resight.ranking.distances import Space

with needs_extra("gallery", "Calibration"):
    from resight.store.catalog import CALIBRATION
    from resight.store.writer import writing

FEWEST_IDENTITIES = 8


@dataclass(frozen=True)
class Calibration:
    """
    Attributes:
        false_match_rate: As asked: the share of searches for an absent person that may mark someone.
        threshold: The cosine distance for a search of all the store's `items` with one picture.
        miss_rate: The share of the checked people's searches that it leaves without their true match.
        measured_false_match_rate: Among the checked people, at the threshold for a gallery of their size.
    """

    false_match_rate: float
    threshold: float
    items: int
    miss_rate: float
    measured_false_match_rate: float
    fitted_identities: int
    checked_identities: int
    checked_searches: int


def calibrate(store: str | Path, dataset: str | Path, *, false_match_rate: float = 0.01) -> Calibration:
    """Fit on half of the dataset's identities, measure on the other half, and store the threshold."""
    if not 0 < false_match_rate <= 0.5:
        raise ResightError(f"--false-match-rate is {false_match_rate}. Give a share up to 0.5, such as 0.01.")
    data = read_dataset(dataset)
    with writing(Path(store)) as writer:
        samples = _unseen(data, writer.store.model)
        identities = list(hash_split((sample.identity for sample in samples), "calibration"))
        if len(identities) < FEWEST_IDENTITIES:
            raise ResightError(
                f"{dataset} has {len(identities)} people that the model was not trained on. "
                f"Calibration needs {FEWEST_IDENTITIES}, and is steadier with 200 or more."
            )
        embeddings = embed_samples(writer.store.model, samples)
        assert embeddings.identities is not None
        fitted = np.isin(embeddings.identities, identities[::2])
        with blamed_on(dataset):
            threshold = fit_threshold(_distances(embeddings.rows(fitted)), false_match_rate)
            checked = _distances(embeddings.rows(~fitted))
        write_text(writer.store.data / CALIBRATION, json.dumps(asdict(threshold)))
        items, limit = writer.store.count(), threshold.at(writer.store.pictures())
    return Calibration(
        false_match_rate,
        threshold=limit,
        items=items,
        miss_rate=float((checked.match > limit).mean()),
        measured_false_match_rate=float((checked.stranger <= threshold.at(checked.strangers)).mean()),
        fitted_identities=len(identities[::2]),
        checked_identities=len(identities[1::2]),
        checked_searches=len(checked.match),
    )


def _unseen(data: Dataset, model: Model) -> list[Sample]:
    """A model holds the people it was trained on unusually far apart, which would loosen the threshold."""
    samples = list({sample.path: sample for sample in data.samples}.values())
    digests = check_images([sample.path for sample in samples])
    trained = set(model.info.training.get("one_picture_each", ()))
    seen = {sample.identity for sample, own in zip(samples, digests, strict=True) if own in trained}
    if seen:
        log.info("Left out %d people that the model was trained on.", len(seen))
    return [sample for sample in samples if sample.identity not in seen]


def _distances(embeddings: Embeddings) -> Nearest:
    protocol = Labels.of_embeddings(embeddings).protocol(use_splits=False)
    return nearest_distances(Space(embeddings.vectors), protocol)
