"""What other people's trackers need from a model."""

import numpy as np
from numpy.typing import ArrayLike

from resight.arrays import FloatArray, Pixels
from resight.embedding.files import ModelSource, load
from resight.errors import ResightError
from resight.ranking.distances import unit


def appearance_cost(track_vectors: ArrayLike, box_vectors: ArrayLike) -> FloatArray:
    """Cosine distances (T, N) between T tracks and N boxes. Either side may be empty.

    A row of zeros, as `embed_boxes` gives for a box outside the frame, is at distance 1 from everyone.

    >>> appearance_cost([[2, 0]], [[1, 0], [-1, 0], [0, 0]]).tolist()
    [[0.0, 2.0, 1.0]]
    """
    tracks, boxes = (np.asarray(each, np.float32) for each in (track_vectors, box_vectors))
    if not (len(tracks) and len(boxes)):
        return np.empty((len(tracks), len(boxes)), np.float32)
    if tracks.ndim != 2 or tracks.shape[1:] != boxes.shape[1:]:
        raise ResightError(
            f"Vectors of shapes {tracks.shape} and {boxes.shape} cannot be compared. "
            "Give a row for each track and a row for each box, from one model."
        )
    return np.asarray(1 - unit(tracks) @ unit(boxes).T).clip(0, 2)


class BoxMotEmbedder:
    """A model in the form that BoxMOT's trackers take as `reid_model`. The arguments are those of `load`."""

    def __init__(self, model: ModelSource = None, *, device: str = "auto", threads: int | None = None):
        self.model = load(model, device=device, threads=threads)
        self._random = np.random.default_rng(0)

    def get_features(self, xyxys: ArrayLike, img: Pixels) -> FloatArray:
        """Unit vectors (N, D) for the corners (N, 4) in a BGR frame."""
        vectors = self.model.embed_boxes(img, xyxys, color="bgr")
        # BoxMOT refuses the whole frame for a row of zeros. A random direction also resembles nobody.
        empty = ~vectors.any(axis=1)
        vectors[empty] = self._random.standard_normal((empty.sum(), vectors.shape[1]))
        return unit(vectors)
