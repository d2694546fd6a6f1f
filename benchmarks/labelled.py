"""Stores filled straight from labelled embeddings, so that a benchmark need not embed pictures again."""

import shutil
from collections import defaultdict
from collections.abc import Iterable
from datetime import UTC, datetime
from itertools import count, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from resight import Embeddings
from resight.arrays import FloatArray
from resight.data.images import CROPS_PER_TRACK
from resight.data.samples import DISTRACTOR, JUNK, SCORED_SPLITS
from resight.data.splits import spread_sample
from resight.store.items import Entry, Item
from resight.store.recordings import Recording
from resight.store.writer import open_or_create, writing


class Sighting(NamedTuple):
    """A picture or a track of a known person, with a vector for each crop. A track may have a start."""

    identity: str
    camera: str
    vectors: FloatArray
    start: datetime | None = None


def scored_people(path: Path) -> Embeddings:
    """The query and gallery pictures of an embeddings file, without distractors and junk."""
    rows = Embeddings.load(path)
    return rows.rows(np.isin(rows.splits, SCORED_SPLITS) & ~np.isin(rows.identities, [DISTRACTOR, JUNK]))


def as_pictures(rows: Embeddings) -> list[Sighting]:
    return list(
        map(Sighting, rows.identities.tolist(), rows.cameras.tolist(), rows.vectors[:, None], strict=True)
    )


def as_tracks(rows: Embeddings, crops: int = CROPS_PER_TRACK) -> list[Sighting]:
    """A track for each person and camera, with an even sample of its pictures as its crops."""
    pictures = defaultdict(list)
    for identity, camera, vectors, _ in as_pictures(rows):
        pictures[identity, camera].append(vectors)
    return [Sighting(*key, np.vstack(spread_sample(own, crops))) for key, own in pictures.items()]


def fill(folder: Path, sightings: Iterable[Sighting]) -> Path:
    """Make a store for the bundled model. Each item's id is its position among the sightings."""
    shutil.rmtree(folder, ignore_errors=True)
    numbered, now = zip(count(), sightings), datetime.now(UTC)
    with writing(open_or_create(folder)) as writer:
        while batch := list(islice(numbered, 10_000)):
            entries = []
            for number, (_, camera, vectors, start) in batch:
                file, track = f"/{number}", 1 if start or len(vectors) > 1 else None
                recording = writer.recordings.save(Recording("picture", file, number, number))
                item = Item(str(number), file, camera, start, now, [0, 0, 64, 128], track, 0, 0, 5, recording)
                entries.append(Entry(item, vectors, [b""] * len(vectors)))
            writer.put(entries)
    return folder
