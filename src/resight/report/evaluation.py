"""The report of an evaluation: scores, curves, and the rankings behind them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from resight.arrays import IntArray
from resight.data.splits import spread_sample
from resight.embedding.model import Model
from resight.evaluation.intervals import identity_interval
from resight.evaluation.protocol import Protocol
from resight.evaluation.scores import QueryScores, Result
from resight.formats.embeddings import Embeddings
from resight.ranking.neighbours import smallest
from resight.ranking.rerankers import Ranking
from resight.report.heat_maps import heat_maps
from resight.report.page import write_page
from resight.report.plots import Line, Plot, bar_plot, line_plot
from resight.report.strips import Strip, Tile, gate_weights

STRIPS, TILES, CMC_RANKS = 6, 10, range(1, 21)
LONGEST_NAME = 24


def write_evaluation_report(
    path: Path,
    name: str,
    embeddings: Embeddings,
    protocol: Protocol,
    results: Sequence[Result],
    first: Result,
    ranking: Ranking,
    camera_norm: bool,
    models: Mapping[str, Model],
) -> None:
    """Write the page.

    Args:
        first: The result that heads it, which `embeddings` and `ranking` gave.
        models: The models to draw heat maps for, by name.
    """
    scores = first.queries
    chosen = {
        "examples": np.array(spread_sample(range(len(scores.items)), STRIPS)),
        "worst": np.argsort(scores.precisions, kind="stable")[:STRIPS],
    }
    examples = [] if embeddings.paths is None else embeddings.paths[scores.items[chosen["examples"]]].tolist()
    write_page(
        path,
        "evaluation.html",
        name=name,
        protocol=protocol,
        camera_norm=camera_norm,
        by_track=embeddings.has_tracks,
        first=first.to_json(),
        scored=len(scores.items),
        interval=identity_interval(scores.precisions, protocol.identities[scores.items]),
        results=[result.to_json() for result in results],
        plots=_plots(results),
        heat_maps={name: maps for name, model in models.items() if (maps := heat_maps(model, examples))},
        **{kind: _strips(embeddings, protocol, ranking, scores, places) for kind, places in chosen.items()},
    )


def _plots(results: Sequence[Result]) -> list[Plot]:
    """CMC and ROC curves, and bar charts where there are several models or distances to compare."""
    several = len({result.model for result in results}) > 1
    names = [
        f"{_shortened(str(result.model))}, {result.metric}" if several else result.metric
        for result in results
    ]
    rows = [(result.model, result.metric) for result in results]
    compared = dict(zip(rows, names, strict=True))
    cmc, roc = [], []
    for row, name, result in zip(rows, names, results, strict=True):
        label = f"{name}, re-ranked" if result.rerank else name
        style = (list(compared).index(row), bool(result.rerank))
        cmc.append(Line(label, CMC_RANKS, [100 * result.queries.cmc(rank) for rank in CMC_RANKS], *style))
        if result.roc:
            shown = spread_sample(range(len(result.roc.true_positive_rates)), 400)
            rates = (
                np.append(result.roc.false_positive_rates[shown], 1),
                np.append(result.roc.true_positive_rates[shown], 1),
            )
            roc.append(Line(label, rates[0].clip(1e-6), rates[1], *style))
    plots = [line_plot("CMC", cmc, xlabel="rank", ylabel="queries matched (%)", xticks=[1, 5, 10, 15, 20])]
    if roc:
        plots.append(
            line_plot("ROC", roc, xlabel="false positive rate", ylabel="true positive rate", xscale="log")
        )
    if len(compared) > 1:
        for key, title in (("mAP", "mAP"), ("rank1", "Rank-1")):
            series: dict[str, dict[object, float]] = {}
            for row, result in zip(rows, results, strict=True):
                series.setdefault(result.rerank or "plain", {})[row] = 100 * result.queries.summary()[key]
            bars = {reranker: list(scores.values()) for reranker, scores in series.items()}
            plots.append(
                bar_plot(f"{title} by {'model' if several else 'distance'}", list(compared.values()), bars)
            )
    return plots


def _shortened(path: str) -> str:
    """The end of a model's path, short enough for a chart."""
    return path if len(path) <= LONGEST_NAME else f"…{path[-LONGEST_NAME:]}"


def _strips(
    embeddings: Embeddings, protocol: Protocol, ranking: Ranking, scores: QueryScores, places: IntArray
) -> list[Strip]:
    """The rankings of the queries at `places` in `scores`."""
    if embeddings.paths is None:
        return []
    strips = []
    for place, row in zip(places, replace(protocol, queries=scores.items[places]).rows(ranking), strict=True):
        tiles = [
            Tile(
                str(embeddings.paths[protocol.gallery[column]]),
                float(row.distances[column]),
                column in row.matches,
            )
            for column in smallest(row.distances[None], TILES)[0]
            if np.isfinite(row.distances[column])
        ]
        precision, first = 100 * scores.precisions[place], scores.first_ranks[place]
        note = f"AP {precision:.1f} · the first of {len(row.matches)} matches is at rank {first:,}"
        query = str(embeddings.paths[row.item])
        strips.append(
            Strip(query, [query], tiles, gate_weights(embeddings.outputs, embeddings.parts, row.item), note)
        )
    return strips
