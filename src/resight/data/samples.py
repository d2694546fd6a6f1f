"""A dataset is plain rows of path, identity, camera, split and track."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from resight.arrays import TextArray

SPLITS = ("train", "val", "query", "gallery", "test")
SCORED_SPLITS = ("query", "gallery", "test")
# Market-1501's two special identities. Junk is left out. Distractors are many strangers under one label.
JUNK, DISTRACTOR = "-1", "0000"


@dataclass(frozen=True)
class Sample:
    """One labelled picture.

    Attributes:
        camera: Empty if unknown.
        split: One of `SPLITS`. A `test` picture serves as both query and gallery.
        track: Names the track that the picture is a frame of, or is empty. The name need only be unique
            among the tracks of one identity on one camera, as a tracker's numbers are.
    """

    path: Path
    identity: str
    camera: str = ""
    split: str = ""
    track: str = ""


@dataclass(frozen=True)
class Dataset:
    """The samples that a folder or CSV file holds, and how they were read.

    Attributes:
        layout: What the folder or file was recognised as.
        junk: How many pictures were left out for having the identity -1.
        split_by_resight: True where the data came with no split.
        terms: The terms of use, where the dataset is a published one.
    """

    root: Path
    layout: str
    samples: tuple[Sample, ...]
    junk: int = 0
    split_by_resight: bool = False
    terms: str = ""

    def split(self, *names: str) -> list[Sample]:
        """The samples in any of the named splits."""
        return [sample for sample in self.samples if sample.split in names]

    def leaked_identities(self) -> list[str]:
        """The identities that are in both the training split and a scored one."""
        trained = {sample.identity for sample in self.split("train")}
        return sorted(trained & {sample.identity for sample in self.split(*SCORED_SPLITS)})


def columns(samples: Sequence[Sample]) -> dict[str, TextArray]:
    """The samples' fields as the text arrays of an embeddings file. `tracks` is absent if there are none."""
    arrays = {
        "paths": np.array([str(sample.path) for sample in samples]),
        "identities": np.array([sample.identity for sample in samples]),
        "cameras": np.array([sample.camera for sample in samples]),
        "splits": np.array([sample.split for sample in samples]),
    }
    if any(sample.track for sample in samples):
        arrays["tracks"] = np.array([sample.track for sample in samples])
    return arrays
