"""Rank a gallery by likeness to a picture of a person."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

from resight.data.images import Box, Picture
from resight.data.spellings import camera_key
from resight.embedding.files import ModelSource, load, maker_of
from resight.errors import ResightError, check_choice, needs_extra
from resight.formats.atomic import output_path
from resight.formats.embeddings import stored_fingerprint
from resight.formats.versions import STORE_MARKER
from resight.ingest.scenes import PeopleFinder
from resight.progress import log
from resight.ranking.distances import METRICS
from resight.ranking.rerankers import check_reranker
from resight.search.folder import FolderSearch
from resight.search.hits import Hits
from resight.search.queries import Choice, embed_queries
from resight.search.results import to_strip
from resight.video.detector import DetectorSource, load_detector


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
    person: int | None = None,
    pictures: str = "auto",
    detector: DetectorSource = None,
    same_person: bool = False,
    camera: str | Sequence[str] | None = None,
    after: str | datetime | None = None,
    before: str | datetime | None = None,
    query_camera: str | None = None,
    model: ModelSource = None,
    device: str = "auto",
    report: str | Path | None = None,
    identities: Mapping[str, str] | None = None,
) -> list[Hits]:
    """A search for each query, with the gallery embedded once. No query affects another's results.

    Args:
        queries: Paths, PIL images or uint8 RGB arrays. A folder stands for the pictures in it.
        gallery: A folder of crops, scenes and videos; a video; a store; or a `.npz` file from `embed`.
        box: The person in each query picture, as x, y, width and height in pixels.
        person: The person in a query that shows several, counted from 1 at the left.
        pictures: `crops` or `scenes` for what the pictures show, or `auto` to judge each by its shape.
        detector: A `.onnx` file, or a Transformers detector's name or folder, for scenes and videos.
        same_person: Join the queries into one search, by the mean of their vectors.
        camera, after, before: In a store, only items of these cameras, seen in this period.
        query_camera: The store's camera that took the queries. Each camera's bias is then removed.
        report: An HTML file to write.
        identities: People by path. The report then marks results as right or wrong.
    """
    if top < 1:
        raise ResightError(f"--top is {top}. Ask for one result or more.")
    check_choice("metric", metric, METRICS)
    target, store = report and output_path(report, ".html", ".htm"), None
    if (Path(gallery) / STORE_MARKER).exists():
        with needs_extra("gallery", "Searching a store"):
            from resight.search.store import SearchSettings, StoreSearch
        store = StoreSearch(Path(gallery), device)
        store.check_model(model)
        if query_camera and camera_key(query_camera) not in map(camera_key, store.camera_names()):
            log.warning("%s has no camera '%s', so no camera's bias is removed.", gallery, query_camera)
    elif camera or after or before:
        raise ResightError(
            f"{gallery} is not a store, so it cannot be filtered by camera or time. "
            "Put it in one with `resight gallery add`."
        )
    elif query_camera:
        raise ResightError(
            f"{gallery} is not a store, so it knows no camera's bias. Leave out --query-camera."
        )
    opened = store.model if store else load(_model_for(Path(gallery), model), device=device)
    check_reranker(rerank, opened.info)
    # A detector that the user names is loaded at once, so that a wrong one stops the search.
    finder = PeopleFinder(detector and load_detector(detector, device=device), pictures, device)
    asked, skipped = embed_queries(opened, queries, Choice(finder, box, person), same_person, bool(target))
    people = [(query.name, query.vectors) for query in asked]
    if store:
        settings = SearchSettings(top, metric, rerank, camera, after, before, query_camera=query_camera)
        searches = store.search_each(people, settings)
    else:
        folder = FolderSearch(Path(gallery), opened, finder, with_thumbnails=bool(target))
        searches = folder.search_each(people, top, metric, rerank)
    all_skipped = (*skipped, *searches[0].skipped)
    searches = [replace(hits, skipped=all_skipped) for hits in searches]
    if target:
        from resight.report.search import write_search_report  # Jinja is slow to import.

        best_crops = store.best_crops if store else folder.best_crops
        strips = [
            to_strip(query, hits, best_crops(hits), opened.info.parts, identities or {})
            for query, hits in zip(asked, searches, strict=True)
        ]
        write_search_report(target, strips, searches[0].searched, metric, rerank, all_skipped)
    return searches


def _model_for(gallery: Path, model: ModelSource) -> ModelSource:
    """An embeddings file that an earlier release's bundled model made is searched with that model."""
    is_embeddings = gallery.suffix.lower() == ".npz" and gallery.is_file()
    return maker_of(stored_fingerprint(gallery), model) if is_embeddings else model
