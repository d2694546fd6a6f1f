"""The bilinear paper's Tables 1 to 3: the backbone under each loss, then the parts of P2G optimisation."""

from pathlib import Path
from typing import Any

from resight.studies.costs import fastest_milliseconds, parameters
from resight.studies.plan import REDUCED_ARM, Arm, Claim, Plan, Row
from resight.studies.selection_cost import selection_jobs
from resight.training.run import RECIPE

BACKBONES = {"plain": "plain", "improved": "bilinear"}
LOSSES: dict[str, dict[str, Any]] = {
    "contrastive": {"loss.identity": 0},
    "cross-entropy": {"loss.contrastive": 0},
    "both": {},
}
REDUCED = REDUCED_ARM | {"schedule.steps": 450}
PAPER = {"validation.on": "test"}
# These arms run both stages of the recipe, so their scorers learn from the first step.
WALKS: dict[str, dict[str, Any]] = {
    "walk": {"network.bottleneck": "plain", "network.groups": False, "p2g.hard_samples": False},
    "walk-hard": {"network.bottleneck": "plain", "network.groups": False},
    "walk-hard-groups": {"network.bottleneck": "plain"},
    "full": {},
}


def plan(size: str) -> Plan:
    shared = PAPER if size == "paper" else REDUCED
    arms, trunks = [], {}
    for loss, weights in LOSSES.items():
        for backbone, bottleneck in BACKBONES.items():
            name = f"{backbone}-{loss}"
            alone = {"network.bottleneck": bottleneck, "network.groups": False, "p2g.share": 0}
            arms.append(Arm(name, "bilinear-p2g", shared | weights | alone))
            paper = (89.86, 73.64) if name == "improved-both" else (None, None)
            trunks[backbone, loss] = Row(f"{backbone.title()} backbone, {loss}", name, "cosine", paper=paper)
    arms += [Arm(name, "bilinear-p2g", shared | own) for name, own in WALKS.items()]
    # The first walk's own trunk, so that the two rows differ by the walk alone.
    baseline = Row("Baseline", "walk", "cosine")
    walk = Row("Walk", "walk", "cosine", "walk")
    hard = Row("Walk, hard samples", "walk-hard", "cosine", "walk", paper=(None, 79.15))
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


def costs(folder: Path) -> dict[str, float]:
    sizes = {
        f"{name.title()} backbone: parameters": parameters(folder / f"{name}-both") for name in BACKBONES
    }
    return sizes | fastest_milliseconds(selection_jobs(folder / "full" / RECIPE))
