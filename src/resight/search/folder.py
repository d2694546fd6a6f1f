"""Search a folder of crops, or the embeddings file of one."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from resight.arrays import FloatArray
from resight.data.folders import camera_in_name
from resight.embedding.batch import check_same_model, embed_files, list_pictures
from resight.embedding.model import Model
from resight.errors import ResightError
from resight.formats.embeddings import Embeddings
from resight.ranking.distances import Space, whitening_for
from resight.ranking.shortlist import nearest_items
from resight.search.hits import Hit, Hits


def search_folder(
    gallery: Path,
    model: Model,
    people: Sequence[tuple[str, FloatArray]],
    top: int,
    metric: str,
    rerank: str | None,
) -> list[Hits]:
    """A search for each person, who is given as a name and the vectors of their pictures."""
    stored = _read_gallery(gallery, model)
    assert stored.paths is not None
    count = len(stored.vectors)
    whitening = whitening_for(metric, count, stored.vectors.__getitem__)
    queries = Embeddings(np.stack([vectors.mean(axis=0) for _, vectors in people])).vectors
    space = Space(np.concatenate([stored.vectors, queries]), metric, whitening)
    known = [camera_in_name(Path(p)) for p in stored.paths] if stored.cameras is None else stored.cameras
    cameras = np.append(known, [query_camera(name) for name, _ in people])
    searches = []
    ranked = nearest_items(space, count, top, rerank, model.info, cameras)
    for (name, _), (items, distances) in zip(people, ranked, strict=True):
        found = enumerate(zip(stored.paths[items].tolist(), distances.tolist(), strict=True), start=1)
        searches.append(Hits(name, tuple(Hit(rank, *hit) for rank, hit in found), count, stored.skipped))
    return searches


def query_camera(name: str) -> str:
    """A query that names no camera counts as one of its own."""
    return camera_in_name(Path(name)) or "query"


def _read_gallery(gallery: Path, model: Model) -> Embeddings:
    if gallery.suffix.lower() != ".npz" or gallery.is_dir():
        if gallery.is_file():
            raise ResightError(
                f"The gallery {gallery} is a single file. Give a folder of crops, a store or a .npz, last."
            )
        return embed_files(model, list_pictures([gallery]))
    stored = Embeddings.load(gallery)
    check_same_model(stored, model, gallery)
    if stored.paths is None:
        raise ResightError(f"{gallery} has no 'paths' to name the results by. Write it with `resight embed`.")
    return stored
