"""A site's crops with their tracks and cameras, and no identities."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from resight.arrays import FloatArray, IntArray, TextArray
from resight.data.images import Picture, pixel_hash
from resight.data.splits import spread_sample
from resight.embedding.model import Model
from resight.ranking.distances import unit


@dataclass(frozen=True, eq=False)
class Footage:
    """N crops in T tracks. A crop that belongs to no track is a track of its own.

    Attributes:
        picture: Gives the crop with a given number.
        tracks: Each crop's track, numbered from 0 without gaps, shape (N,).
        cameras: Each track's camera, shape (T,).
        content_hash: Changes with any crop, track or camera.
        same_person: Pairs of tracks that a user has confirmed as one person, shape (P, 2).
    """

    source: Path
    picture: Callable[[int], Picture]
    tracks: IntArray
    cameras: TextArray
    content_hash: str
    same_person: IntArray = field(default_factory=lambda: np.empty((0, 2), int))

    @cached_property
    def crops(self) -> list[IntArray]:
        """For each track, the numbers of its crops."""
        return members(self.tracks)

    def embed(self, model: Model, tracks: IntArray, crops_each: int) -> FloatArray:
        """A vector for each of these tracks: the mean direction of a few crops from all over it."""
        chosen = [spread_sample(self.crops[track].tolist(), crops_each) for track in tracks]
        pictures = [self.picture(number) for own in chosen for number in own]
        owners = np.repeat(np.arange(len(tracks)), [len(own) for own in chosen])
        return group_means(model.embed(pictures), owners)

    def pixel_hashes(self, tracks: IntArray) -> list[str]:
        """The hash of one crop of each of these tracks, by which a model knows whom it has seen."""
        return [pixel_hash(self.picture(self.crops[track][0])) for track in tracks]


def members(groups: IntArray) -> list[IntArray]:
    """For each group, numbered from 0 without gaps, the positions of its members.

    >>> members(np.array([1, 0, 1]))
    [array([1]), array([0, 2])]
    """
    return np.split(np.argsort(groups, kind="stable"), np.cumsum(np.bincount(groups))[:-1])


def group_means(vectors: FloatArray, groups: IntArray) -> FloatArray:
    """The mean direction of each group's vectors, at unit length."""
    sums = np.zeros((groups.max() + 1, vectors.shape[1]), np.float32)
    np.add.at(sums, groups, unit(vectors))
    return unit(sums)
