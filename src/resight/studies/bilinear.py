"""The bilinear paper's Tables 1 to 3: the backbone under each loss, then the parts of P2G optimisation."""

from pathlib import Path
from typing import Any

from resight.studies.costs import fastest_milliseconds, parameters
from resight.studies.plan import Arm, Claim, Plan, Row
from resight.studies.selection_cost import selection_jobs
from resight.training.run import RECIPE

BACKBONES = {"plain": "plain", "improved": "bilinear"}
LOSSES: dict[str, dict[str, Any]] = {
    "contrastive": {"loss.identity": 0},
    "cross-entropy": {"loss.contrastive": 0},
    "both": {},
}
REDUCED = {
    "network.size": [128, 64],
    "network.frozen_stages": 3,
    "batch.identities": 8,
    "optimizer.classifier_factor": 4.0,
    "validation.on": "held-out",
    "validation.share": 0.1,
    "validation.times": 1,
}
STAGES: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {
    "paper": (
        {"validation.on": "test", "schedule.epochs": 80},
        {"validation.on": "test", "schedule.epochs": 20},
    ),
    "reduced": (
        REDUCED | {"schedule.steps": 400},
        REDUCED | {"schedule.steps": 150, "p2g.freeze_trunk": True},
    ),
}
WALKS = {
    "walk": ("plain-both", {"p2g.groups": False, "p2g.hard_samples": False}),
    "walk-hard": ("plain-both", {"p2g.groups": False}),
    "walk-hard-groups": ("plain-both", {}),
    "full": ("improved-both", {}),
}


def plan(size: str) -> Plan:
    first, second = STAGES[size]
    arms, trunks = [], {}
    for loss, weights in LOSSES.items():
        for backbone, bottleneck in BACKBONES.items():
            name = f"{backbone}-{loss}"
            arms.append(
                Arm(
                    name, "bilinear-p2g", first | weights | {"network.bottleneck": bottleneck, "p2g.share": 0}
                )
            )
            paper = (89.86, 73.64) if name == "improved-both" else (None, None)
            trunks[backbone, loss] = Row(
                f"{backbone.title()} backbone, {loss}", name, "cosine", None, True, paper
            )
    arms += [
        Arm(name, "bilinear-p2g", second | own | {"p2g.share": 1} | _bottleneck_of(start), start)
        for name, (start, own) in WALKS.items()
    ]
    # The walk's own trunk, which has had as many steps as the rows that it is compared with.
    baseline = Row("Baseline", "walk", "cosine", None, True)
    walk = Row("Walk", "walk", "cosine", "walk", True)
    hard = Row("Walk, hard samples", "walk-hard", "cosine", "walk", True, (None, 79.15))
    unwalked = Row("All four groups, no walk", "walk-hard-groups", "cosine")
    groups = Row("Walk, hard samples, group fusion", "walk-hard-groups", "cosine", "walk", paper=(92.3, 82.5))
    full_unwalked, full = (
        Row("Full model, no walk", "full", "cosine"),
        Row("Full model", "full", "cosine", "walk"),
    )
    return Plan(
        "Bilinear attention and P2G optimisation",
        arms,
        {
            "Backbones and losses": list(trunks.values()),
            "P2G optimisation on the plain backbone": [baseline, walk, hard, unwalked, groups],
            "With the improved backbone": [full_unwalked, full],
        },
        [
            *(
                Claim(
                    f"The improved backbone is better ({loss})",
                    trunks["improved", loss],
                    trunks["plain", loss],
                )
                for loss in LOSSES
            ),
            Claim(
                "Adding cross-entropy helps the improved backbone",
                trunks["improved", "both"],
                trunks["improved", "contrastive"],
            ),
            Claim("The walk beats the baseline", walk, baseline),
            Claim("Hard samples improve the walk", hard, walk),
            Claim("Group fusion improves it further", groups, hard),
            Claim("The walk with groups beats the same vectors' plain ranking", groups, unwalked),
            Claim("It does so with the improved backbone too", full, full_unwalked),
            Claim("The full model beats the plain backbone's", full, groups),
        ],
        costs,
    )


def _bottleneck_of(arm: str) -> dict[str, Any]:
    return {"network.bottleneck": BACKBONES[arm.partition("-")[0]]}


def costs(folder: Path) -> dict[str, float]:
    sizes = {
        f"{name.title()} backbone: parameters": parameters(folder / f"{name}-both") for name in BACKBONES
    }
    return sizes | fastest_milliseconds(selection_jobs(folder / "full" / RECIPE))
