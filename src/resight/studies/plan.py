"""The parts that a study is described in."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

SIZES = ("paper", "reduced")


@dataclass(frozen=True)
class Arm:
    """One training run. `start` names an earlier arm whose model it goes on from."""

    name: str
    recipe: str
    overrides: Mapping[str, Any]
    start: str | None = None


@dataclass(frozen=True)
class Row:
    """One way to rank with an arm's vectors, and the paper's rank-1 and mAP for it, where they are known."""

    label: str
    arm: str
    metric: str
    rerank: str | None = None
    global_only: bool = False
    paper: tuple[float | None, float | None] = (None, None)


@dataclass(frozen=True)
class Claim:
    """That one row has a higher mAP than another."""

    text: str
    better: Row
    than: Row


@dataclass(frozen=True)
class Plan:
    """`costs` measures time and size, given the folder that holds the arms' runs."""

    title: str
    arms: list[Arm]
    tables: dict[str, list[Row]]
    claims: list[Claim]
    costs: Callable[[Path], dict[str, float]]
