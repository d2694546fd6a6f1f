"""The one way from labelled samples or embeddings to the protocol that scores them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from resight.arrays import IntArray, TextArray
from resight.data.folders import exported_item
from resight.data.samples import Sample, columns
from resight.errors import ResightError
from resight.evaluation.protocol import Protocol
from resight.formats.embeddings import Embeddings


@dataclass(frozen=True, eq=False)
class Labels:
    """What is known about each of N pictures, as text arrays of shape (N,), or None where unknown.

    Attributes:
        digests: A hash of each picture's pixels, which tells a copy from another picture.
        tracks: The track that each picture is a frame of, named within its identity and camera.
    """

    identities: TextArray
    cameras: TextArray | None = None
    splits: TextArray | None = None
    paths: TextArray | None = None
    digests: TextArray | None = None
    tracks: TextArray | None = None

    @classmethod
    def of_samples(cls, samples: Sequence[Sample], digests: Sequence[str]) -> Labels:
        return cls(**columns(samples), digests=np.array(digests))

    @classmethod
    def of_embeddings(cls, embeddings: Embeddings) -> Labels:
        if embeddings.identities is None:
            raise ResightError(
                "it has no 'identities' to score against. Embed a dataset, not loose pictures."
            )
        return cls(
            embeddings.identities,
            embeddings.cameras,
            embeddings.splits,
            embeddings.paths,
            embeddings.digests,
            embeddings.tracks,
        )

    def protocol(self, use_splits: bool = True) -> Protocol:
        """The protocol for these pictures. With `use_splits` false, each is a query among the others."""
        return Protocol.of(self.identities, self.cameras, self.splits if use_splits else None, self._views())

    def track_starts(self) -> IntArray:
        """For each row, the first row of its track within its split. A row with no track is its own."""
        starts = np.arange(len(self.identities))
        if self.tracks is not None:
            labels = (self.identities, self.cameras, self.splits, self.tracks)
            keys = zip(*(column.tolist() for column in labels if column is not None), strict=True)
            first: dict[tuple[str, ...], int] = {}
            for row, key in enumerate(keys):
                if key[-1]:
                    starts[row] = first.setdefault(key, row)
        return starts

    def _views(self) -> TextArray | None:
        """Equal for copies of one picture and for frames of one track, which never count as a match."""
        views = self.paths if self.digests is None else self.digests
        if self.paths is not None and views is not None:
            exported = np.array([exported_item(path) or "" for path in self.paths.tolist()])
            views = np.where(exported == "", views, exported)
        if self.tracks is not None:
            untracked = np.arange(len(self.tracks)).astype(str) if views is None else views
            track = np.strings.add("/", self.tracks)
            named = track if self.cameras is None else np.strings.add(self.cameras, track)
            views = np.where(self.tracks == "", untracked, named)
        return views
