"""Re-rankers by name, behind the interface that a plain `Space` has too."""

from collections.abc import Iterator
from typing import Protocol, runtime_checkable

from resight.arrays import FloatArray, IntArray, TextArray
from resight.errors import ResightError, check_choice
from resight.formats.model_info import ModelInfo
from resight.ranking.distances import Space
from resight.ranking.expansion import query_expansion
from resight.ranking.walk import WalkRanking

RERANKERS = ("k-reciprocal", "camera-aware", "query-expansion", "walk")


class Ranking(Protocol):
    def blocks(self, rows: IntArray, columns: IntArray) -> Iterator[tuple[IntArray, FloatArray]]:
        """Yield some of `rows`, in order, and their distances to `columns`. The caller may change them."""


@runtime_checkable
class AdjustedRanking(Ranking, Protocol):
    """A ranking that is made from the plain distances, so that one pass over those can serve both."""

    def adjustments(self, rows: IntArray, columns: IntArray) -> Iterator[tuple[float, FloatArray]]:
        """For each of `rows`, a factor for its plain distances to `columns`, and what is then added."""


def check_reranker(name: str | None, model: ModelInfo | None) -> None:
    """Refuse a re-ranker that cannot run, before any picture is embedded."""
    if name is not None:
        check_choice("re-ranker", name, RERANKERS)
    if name == "walk" and not (model and model.scorer):
        raise ResightError(
            "The walk needs a pair scorer, and this model has none. Give --model a model trained with a "
            "[p2g] stage, as by the recipe bilinear-p2g, or use --rerank k-reciprocal."
        )


def check_cameras(name: str | None, cameras: TextArray | None) -> None:
    if name == "camera-aware" and (cameras is None or (cameras == "").any()):
        raise ResightError(
            "camera-aware re-ranking needs every picture's camera, from a dataset or from a name like "
            "0007_c2_01.jpg. Give the cameras, or use --rerank k-reciprocal."
        )


def reranked(
    space: Space, name: str | None, model: ModelInfo | None = None, cameras: TextArray | None = None
) -> Ranking:
    check_reranker(name, model)
    check_cameras(name, cameras)
    if name is None:
        return space
    if name == "query-expansion":
        return query_expansion(space)
    if name == "walk" and model and model.scorer:
        return WalkRanking(space, model.scorer, model.parts)
    # These need SciPy, whose import would double the start-up of a plain search.
    from resight.ranking.camera_aware import camera_aware
    from resight.ranking.reciprocal import k_reciprocal

    return (
        camera_aware(space, cameras)
        if name == "camera-aware" and cameras is not None
        else k_reciprocal(space)
    )
