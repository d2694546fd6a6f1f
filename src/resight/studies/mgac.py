"""The MGAC paper's Tables 4 to 6: the gate, and the five distances."""

from functools import partial
from pathlib import Path

import numpy as np

from resight.embedding.files import load
from resight.studies.costs import fastest_milliseconds, parameters
from resight.studies.degraded import CONDITIONS
from resight.studies.plan import CLEAN, REDUCED_ARM, Arm, Claim, Plan, Row

REDUCED = REDUCED_ARM | {
    "network.width": 128,
    "network.mirror": False,
    "schedule.steps": 600,
    # The gate learns to discount a hidden part only if the parts are centred and training hides some.
    "network.relu": False,
    "augment.occlude": 0.3,
    "augment.erase": 0.25,
}
PAPER = {"validation.on": "test", "validation.times": 12}
TABLE_6 = {
    "euclidean": (96.0, 94.8),
    "mahalanobis": (95.9, 94.2),
    "correlation": (95.9, 94.7),
    "cosine": (96.2, 94.9),
    "sqeuclidean": (96.4, 94.7),
}


def plan(size: str) -> Plan:
    overrides = PAPER if size == "paper" else REDUCED
    mgn = Row("MGN", "mgn", "euclidean", paper=(95.7, 86.9))
    mga = Row("MGA", "mga", "euclidean", paper=(95.0, 87.6))
    mgac = Row("MGAC (MGA, cosine)", "mga", "cosine", paper=(95.1, 88.2))
    mgn_reranked = Row("MGN, re-ranked", "mgn", "euclidean", "k-reciprocal", paper=(96.6, 94.2))
    reranked = {m: Row(f"MGA, re-ranked, {m}", "mga", m, "k-reciprocal", paper=p) for m, p in TABLE_6.items()}
    by_queries, gate_claims = [], []
    for queries in (CLEAN, *CONDITIONS):
        ungated = Row(f"MGN, {queries}", "mgn", "cosine", queries=queries)
        # The gate's loss trains the parts too. This row has that gain, but not the gain from weighing them.
        equal = Row(
            f"MGA with equal weights, {queries}", "mga", "cosine", queries=queries, equal_weights=True
        )
        gated = Row(f"MGA, {queries}", "mga", "cosine", queries=queries)
        by_queries += [ungated, equal, gated]
        gate_claims += [
            Claim(f"MGA beats MGN on {queries} queries, by cosine", gated, ungated),
            Claim(f"The gate's weights beat equal ones on {queries} queries", gated, equal),
        ]
    return Plan(
        "MGAC: the gate and the distances",
        [Arm("mgn", "mgn", overrides), Arm("mga", "mgac", overrides)],
        {
            "Without re-ranking": [mgn, mga, mgac],
            "With k-reciprocal re-ranking": [mgn_reranked, *reranked.values()],
            "By kind of query, with cosine distance": by_queries,
        },
        [
            Claim("The gate raises mAP", mga, mgn),
            Claim("The gate raises mAP after re-ranking", reranked["euclidean"], mgn_reranked),
            Claim("Re-ranking raises mAP", reranked["euclidean"], mga),
            Claim("Cosine beats euclidean without re-ranking", mgac, mga),
            *(
                Claim(f"Cosine beats {metric} after re-ranking", reranked["cosine"], row)
                for metric, row in reranked.items()
                if metric != "cosine"
            ),
            *gate_claims,
        ],
        costs,
        gated_arm="mga",
    )


def costs(folder: Path) -> dict[str, float]:
    models = {name: load(folder / name.lower()) for name in ("MGN", "MGA")}
    pictures = [np.zeros((*models["MGN"].info.size, 3), np.uint8)] * 4
    times = fastest_milliseconds({name: partial(model.embed, pictures) for name, model in models.items()})
    return {f"{name}: ms per image": time / len(pictures) for name, time in times.items()} | {
        f"{name}: parameters": parameters(folder / name.lower()) for name in models
    }
