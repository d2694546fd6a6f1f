"""Re-rankers by name, behind the interface that a plain `Space` has too."""

from collections.abc import Iterator
from typing import Protocol

from resight.arrays import FloatArray, IntArray
from resight.errors import ResightError, check_choice
from resight.formats.model_info import ModelInfo
from resight.ranking.distances import Space
from resight.ranking.walk import WalkRanking

RERANKERS = ("k-reciprocal", "walk")


class Ranking(Protocol):
    def blocks(self, rows: IntArray, columns: IntArray) -> Iterator[tuple[IntArray, FloatArray]]:
        """Yield some of `rows`, in order, and their distances to `columns`. The caller may change them."""


def check_reranker(name: str | None, model: ModelInfo | None) -> None:
    """Refuse a re-ranker that cannot run, before any picture is embedded."""
    if name is not None:
        check_choice("re-ranker", name, RERANKERS)
    if name == "walk" and not (model and model.scorer):
        raise ResightError(
            "The walk needs a pair scorer, and this model has none. Give --model a model trained with a "
            "[p2g] stage, as by the recipe bilinear-p2g, or use --rerank k-reciprocal."
        )


def reranked(space: Space, name: str | None, model: ModelInfo | None = None) -> Ranking:
    check_reranker(name, model)
    if name is None:
        return space
    if name == "walk" and model and model.scorer:
        return WalkRanking(space, model.scorer, model.parts)
    from resight.ranking.reciprocal import k_reciprocal  # SciPy would double the start-up of a plain search.

    return k_reciprocal(space)
