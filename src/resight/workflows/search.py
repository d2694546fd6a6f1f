"""Rank a gallery by likeness to a picture of a person."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, overload

import numpy as np
from PIL import Image

from resight.arrays import FloatArray, TextArray
from resight.data.folders import camera_in_name
from resight.data.images import Box, Picture, crop, decode
from resight.data.splits import spread_sample
from resight.embedding.files import ModelSource, load
from resight.embedding.model import Model
from resight.errors import ResightError, blamed_on, check_choice
from resight.formats.atomic import output_path
from resight.formats.embeddings import Embeddings
from resight.ranking.distances import COVARIANCE_SAMPLE, METRICS, Space, fit_whitening
from resight.ranking.rerankers import check_reranker
from resight.ranking.shortlist import nearest_items
from resight.report.strips import Strip, Tile, gate_weights
from resight.workflows.embed import check_same_model, embed_files, list_pictures


@dataclass(frozen=True)
class Hit:
    rank: int
    path: str
    distance: float


@dataclass(frozen=True)
class Hits(Sequence[Hit]):
    """One search's results, nearest first. `skipped` has a message for each unreadable gallery file."""

    query: str
    results: tuple[Hit, ...]
    skipped: tuple[str, ...] = ()

    @overload
    def __getitem__(self, index: int) -> Hit: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Hit]: ...
    def __getitem__(self, index: int | slice) -> Hit | Sequence[Hit]:
        return self.results[index]

    def __len__(self) -> int:
        return len(self.results)

    def to_json(self) -> dict[str, Any]:
        return {"query": self.query, "results": [asdict(hit) for hit in self.results]}


def search(query: Picture | Sequence[Picture], gallery: str | Path, **options: Any) -> Hits:
    """Search for one person, shown in one picture or in several. The options are those of `search_each`."""
    pictures = query if isinstance(query, Sequence) and not isinstance(query, str) else [query]
    return search_each(pictures, gallery, same_person=True, **options)[0]


def search_each(
    queries: Sequence[Picture],
    gallery: str | Path,
    *,
    top: int = 10,
    metric: str = "cosine",
    rerank: str | None = None,
    box: Box | None = None,
    same_person: bool = False,
    model: ModelSource = None,
    report: str | Path | None = None,
    identities: Mapping[str, str] | None = None,
) -> list[Hits]:
    """A search for each query, with the gallery embedded once. No query affects another's results.

    Args:
        queries: Paths, PIL images or uint8 RGB arrays. A folder stands for the pictures in it.
        gallery: A folder of crops, or a `.npz` file that `embed` made with the same model.
        box: The person in each query picture, as x, y, width and height in pixels.
        same_person: Join the queries into one search, by the mean of their vectors.
        report: An HTML file to write.
        identities: People by path. The report then marks results as right or wrong.
    """
    if top < 1:
        raise ResightError(f"--top is {top}. Ask for one result or more.")
    check_choice("metric", metric, METRICS)
    target = report and output_path(report, ".html", ".htm")
    opened = load(model)
    check_reranker(rerank, opened.info)
    names, images = _read_queries(queries, box)
    outputs = opened.outputs(images)
    if same_person:
        names = [" + ".join(names)]
        outputs = {name: rows.mean(axis=0, keepdims=True) for name, rows in outputs.items()}
    stored = _read_gallery(Path(gallery), opened)
    assert stored.paths is not None
    searches = []
    space, cameras = _space(stored.vectors, outputs["embedding"], metric), _cameras(stored, names)
    ranked = nearest_items(space, len(stored.vectors), top, rerank, opened.info, cameras)
    for name, (items, distances) in zip(names, ranked, strict=True):
        found = enumerate(zip(stored.paths[items].tolist(), distances.tolist(), strict=True), start=1)
        searches.append(Hits(name, tuple(Hit(rank, *hit) for rank, hit in found), stored.skipped))
    if target:
        from resight.report.search import write_search_report  # Jinja is slow to import.

        strips = [
            _strip(
                hits,
                images if same_person else [images[row]],
                gate_weights(outputs, opened.info.parts, row),
                identities or {},
            )
            for row, hits in enumerate(searches)
        ]
        write_search_report(target, strips, len(stored.vectors), metric, rerank, stored.skipped)
    return searches


def _read_queries(queries: Sequence[Picture], box: Box | None) -> tuple[list[str], list[Image.Image]]:
    if isinstance(queries, str | os.PathLike) or not len(queries):
        raise ResightError("Give a list of one or more query pictures.")
    names, images = [], []
    for number, query in enumerate(queries, start=1):
        for picture in list_pictures([Path(query)]) if isinstance(query, str | os.PathLike) else [query]:
            names.append(str(picture) if isinstance(picture, Path) else f"picture {number}")
            image = decode(picture)
            with blamed_on(names[-1]):
                images.append(
                    image if box is None else crop(image, (*box[:2], box[0] + box[2], box[1] + box[3]))
                )
    return names, images


def _read_gallery(gallery: Path, model: Model) -> Embeddings:
    if gallery.suffix.lower() != ".npz" or gallery.is_dir():
        if gallery.is_file():
            raise ResightError(
                f"The gallery {gallery} is a single file. Give a folder of crops, or a .npz, last."
            )
        return embed_files(model, list_pictures([gallery]))
    stored = Embeddings.load(gallery)
    check_same_model(stored, model, gallery)
    if stored.paths is None:
        raise ResightError(f"{gallery} has no 'paths' to name the results by. Write it with `resight embed`.")
    return stored


def _space(gallery: FloatArray, queries: FloatArray, metric: str) -> Space:
    whitening = None
    if metric == "mahalanobis":
        whitening = fit_whitening(gallery[spread_sample(range(len(gallery)), COVARIANCE_SAMPLE)])
    return Space(np.concatenate([gallery, Embeddings(queries).vectors]), metric, whitening)


def _cameras(gallery: Embeddings, queries: Sequence[str]) -> TextArray:
    """The gallery's, then the queries'. A query that names no camera counts as one of its own."""
    assert gallery.paths is not None
    known = [camera_in_name(Path(p)) for p in gallery.paths] if gallery.cameras is None else gallery.cameras
    return np.append(known, [camera_in_name(Path(query)) or "query" for query in queries])


def _strip(
    hits: Hits, queries: Sequence[Image.Image], gate: dict[str, float], identities: Mapping[str, str]
) -> Strip:
    wanted = identities.get(hits.query)
    tiles = [
        Tile(
            hit.path,
            hit.distance,
            identities[hit.path] == wanted if wanted and hit.path in identities else None,
        )
        for hit in hits
    ]
    return Strip(hits.query, queries, tiles, gate)
