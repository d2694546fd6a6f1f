"""The one way from labelled samples or embeddings to the protocol that scores them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from resight.arrays import TextArray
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
    """

    identities: TextArray
    cameras: TextArray | None = None
    splits: TextArray | None = None
    paths: TextArray | None = None
    digests: TextArray | None = None

    @classmethod
    def of_samples(cls, samples: Sequence[Sample], digests: Sequence[str]) -> "Labels":
        return cls(**columns(samples), digests=np.array(digests))

    @classmethod
    def of_embeddings(cls, embeddings: Embeddings) -> "Labels":
        if embeddings.identities is None:
            raise ResightError(
                "it has no 'identities' to score against. Embed a dataset, not loose pictures."
            )
        return cls(
            embeddings.identities, embeddings.cameras, embeddings.splits, embeddings.paths, embeddings.digests
        )

    def protocol(self, use_splits: bool = True) -> Protocol:
        """With `use_splits` false, every picture is a query among the others."""
        return Protocol.of(self.identities, self.cameras, self.splits if use_splits else None, self._views())

    def _views(self) -> TextArray | None:
        """Equal for copies of one picture and for crops of one track, which never count as a match."""
        pictures = self.paths if self.digests is None else self.digests
        if self.paths is None or pictures is None:
            return pictures
        pairs = zip(self.paths.tolist(), pictures.tolist(), strict=True)
        return np.array([exported_item(Path(path)) or picture for path, picture in pairs])
