"""A query and its ranked results, as a page shows them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from resight.arrays import FloatArray
from resight.data.images import Picture
from resight.formats.model_info import Part


@dataclass(frozen=True)
class Tile:
    """One result in a strip.

    Attributes:
        right: Whether it shows the query's person. None where identities are unknown.
        picture: What to show instead of the file at `path`.
    """

    path: str
    distance: float
    right: bool | None = None
    picture: Picture | None = None
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class Strip:
    """One search on a page: its query pictures, its results in order, and the gate's weights."""

    title: str
    queries: Sequence[Picture]
    tiles: Sequence[Tile]
    gate: Mapping[str, float]
    note: str = ""


def gate_weights(outputs: Mapping[str, FloatArray], parts: Sequence[Part], row: int) -> dict[str, float]:
    """The gate's weight for each part of one picture's vector; empty for a model with no gate."""
    if "gate" not in outputs:
        return {}
    return {part.name: float(weight) for part, weight in zip(parts, outputs["gate"][row], strict=False)}
