"""The parts that a study is described in."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

SIZES = ("paper", "reduced")
CLEAN = "clean"
# A reduced arm trains one narrow conv5 block and its heads, on the bundled model's frozen stem to conv4.
REDUCED_ARM = {
    "network.backbone": "resnet18.tv_in1k",
    "network.weights": "bundled",
    "network.size": [128, 64],
    "network.conv5_blocks": 1,
    "network.conv5_width": 128,
    "network.frozen_stages": 4,
    "batch.identities": 8,
    "batch.epoch": "images",
    "batch.across_cameras": True,
    "optimizer.rate": 2e-3,
    "optimizer.conv5_factor": 1.0,
    "optimizer.classifier_factor": 3.0,
    "schedule.decay": "cosine",
    "validation.on": "held-out",
    "validation.times": 1,
}


@dataclass(frozen=True)
class Arm:
    """One variant of the model, which is trained once for each seed."""

    name: str
    recipe: str
    overrides: Mapping[str, Any]


@dataclass(frozen=True)
class Row:
    """One way to rank with an arm's vectors.

    Attributes:
        paper: The paper's rank-1 and mAP for this row, where they are known.
        queries: `clean`, or one of the conditions in `degraded.py`.
        equal_weights: Divide the gate's weights out of the vectors.
    """

    label: str
    arm: str
    metric: str
    rerank: str | None = None
    paper: tuple[float | None, float | None] = (None, None)
    queries: str = CLEAN
    equal_weights: bool = False


@dataclass(frozen=True)
class Claim:
    """A statement that one row has a higher mAP than another."""

    text: str
    better: Row
    than: Row


@dataclass(frozen=True)
class Plan:
    """A study's arms, tables and claims.

    Attributes:
        costs: Measures time and size, given the folder that holds the arms' runs.
        gated_arm: The arm whose gate's weights are reported, if any.
    """

    title: str
    arms: list[Arm]
    tables: dict[str, list[Row]]
    claims: list[Claim]
    costs: Callable[[Path], dict[str, float]]
    gated_arm: str | None = None

    @property
    def rows(self) -> list[Row]:
        """The rows of all the tables, each once."""
        return list(dict.fromkeys(row for rows in self.tables.values() for row in rows))
