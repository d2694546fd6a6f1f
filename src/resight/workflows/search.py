"""Rank a gallery by likeness to a picture of a person."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from resight.arrays import FloatArray
from resight.data.images import Box, Picture, crop, decode
from resight.embedding.batch import list_pictures
from resight.embedding.files import ModelSource, load
from resight.embedding.model import Model
from resight.errors import ResightError, blamed_on, check_choice, needs_extra
from resight.formats.atomic import output_path
from resight.formats.versions import STORE_MARKER
from resight.ranking.distances import METRICS
from resight.ranking.rerankers import check_reranker
from resight.report.strips import Strip, Tile, gate_weights
from resight.search.folder import search_folder
from resight.search.hits import Hit, Hits


@dataclass(frozen=True)
class Query:
    """One person's pictures, and the model's outputs with a row for each."""

    name: str
    images: Sequence[Image.Image]
    outputs: Mapping[str, FloatArray]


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
    camera: str | Sequence[str] | None = None,
    after: str | datetime | None = None,
    before: str | datetime | None = None,
    model: ModelSource = None,
    report: str | Path | None = None,
    identities: Mapping[str, str] | None = None,
) -> list[Hits]:
    """A search for each query, with the gallery embedded once. No query affects another's results.

    Args:
        queries: Paths, PIL images or uint8 RGB arrays. A folder stands for the pictures in it.
        gallery: A folder of crops, a store, or a `.npz` file that `embed` made with the same model.
        box: The person in each query picture, as x, y, width and height in pixels.
        same_person: Join the queries into one search, by the mean of their vectors.
        camera, after, before: In a store, only items of these cameras, seen in this period.
        report: An HTML file to write.
        identities: People by path. The report then marks results as right or wrong.
    """
    if top < 1:
        raise ResightError(f"--top is {top}. Ask for one result or more.")
    check_choice("metric", metric, METRICS)
    target, store = report and output_path(report, ".html", ".htm"), None
    if (Path(gallery) / STORE_MARKER).exists():
        with needs_extra("gallery", "Searching a store"):
            from resight.search.store import StoreSearch
        store = StoreSearch(Path(gallery))
        store.check_model(model)
    elif camera or after or before:
        raise ResightError(
            f"{gallery} is not a store, so it cannot be filtered by camera or time. "
            "Put it in one with `resight gallery add`."
        )
    opened = store.model if store else load(model)
    check_reranker(rerank, opened.info)
    asked = _embed_queries(opened, queries, box, same_person)
    people = [(query.name, query.outputs["embedding"]) for query in asked]
    if store:
        searches = [store.search(*person, top, metric, rerank, camera, after, before) for person in people]
    else:
        searches = search_folder(Path(gallery), opened, people, top, metric, rerank)
    if target:
        from resight.report.search import write_search_report  # Jinja is slow to import.

        strips = []
        for query, hits in zip(asked, searches, strict=True):
            pictures: Sequence[Picture] = store.crops(hits) if store else [hit.path for hit in hits]
            tiles = [_tile(*both, query.name, identities or {}) for both in zip(hits, pictures, strict=True)]
            means = {name: rows.mean(axis=0, keepdims=True) for name, rows in query.outputs.items()}
            gate = gate_weights(means, opened.info.parts, 0)
            strips.append(Strip(query.name, query.images, tiles, gate, hits.verdict))
        write_search_report(target, strips, searches[0].searched, metric, rerank, searches[0].skipped)
    return searches


def read_query(picture: Picture, name: str, box: Sequence[float] | None) -> Image.Image:
    """The person in `box`, which is x, y, width and height; or the whole picture."""
    image = decode(picture)
    with blamed_on(name):
        if box is not None and all(0 <= value <= 1 for value in box):
            raise ResightError("the box lies within 0–1. Multiply it by the picture's size to give pixels.")
        return image if box is None else crop(image, (box[0], box[1], box[0] + box[2], box[1] + box[3]))


def _embed_queries(model: Model, queries: Sequence[Picture], box: Box | None, joined: bool) -> list[Query]:
    if isinstance(queries, str | os.PathLike) or not len(queries):
        raise ResightError("Give a list of one or more query pictures.")
    names, images = [], []
    for number, query in enumerate(queries, start=1):
        for picture in list_pictures([Path(query)]) if isinstance(query, str | os.PathLike) else [query]:
            names.append(str(picture) if isinstance(picture, Path) else f"picture {number}")
            images.append(read_query(picture, names[-1], box))
    outputs = model.outputs(images)
    return [
        Query(" + ".join(names[rows]), images[rows], {key: each[rows] for key, each in outputs.items()})
        for rows in ([np.s_[:]] if joined else [np.s_[row : row + 1] for row in range(len(names))])
    ]


def _tile(hit: Hit, picture: Picture, query: str, identities: Mapping[str, str]) -> Tile:
    known = query in identities and hit.path in identities
    right = identities[hit.path] == identities[query] if known else None
    notes = ["match" if hit.match else "", hit.item.camera, hit.item.when] if hit.item else []
    return Tile(hit.path, hit.distance, right, picture, list(filter(None, notes)))
