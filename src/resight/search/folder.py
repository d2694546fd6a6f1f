"""Search what is not in a store: a folder of crops, scenes and videos, one video, or an embeddings file."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from resight.arrays import FloatArray
from resight.data.folders import camera_in_name
from resight.data.images import Picture, decode
from resight.embedding.batch import check_same_model
from resight.embedding.model import Model
from resight.errors import ResightError, blamed_on, first_few, needs_extra
from resight.formats.embeddings import Embeddings
from resight.ingest.discovery import discover
from resight.ingest.scenes import PeopleFinder, nobody_in
from resight.progress import log
from resight.ranking.distances import Space, whitening_for
from resight.ranking.shortlist import nearest_items
from resight.search.hits import Hit, Hits, Place
from resight.search.queries import shrunk


class Candidate(NamedTuple):
    """A person in the gallery. One from a scene or a video has a place in that file."""

    path: str
    camera: str
    place: Place | None = None


class FolderSearch:
    """A gallery that is read and embedded for one command, and held in memory.

    Args:
        with_thumbnails: Keep a small picture of each person found in a scene or a video, for `best_crops`.
    """

    def __init__(self, gallery: Path, model: Model, finder: PeopleFinder, with_thumbnails: bool = False):
        self._model, self._finder, self._with_thumbnails = model, finder, with_thumbnails
        self._candidates: list[Candidate] = []
        self._skipped: list[str] = []
        self._thumbnails: dict[tuple[str, str], Image.Image] = {}
        is_embeddings = gallery.suffix.lower() == ".npz" and not gallery.is_dir()
        self._vectors = self._read_embeddings(gallery) if is_embeddings else self._read_files(gallery)

    def search_each(
        self, people: Sequence[tuple[str, FloatArray]], top: int, metric: str, rerank: str | None
    ) -> list[Hits]:
        """A search for each person, who is given as a name and the vectors of their pictures."""
        count, skipped = len(self._candidates), tuple(self._skipped)
        if not count:
            return [Hits(name, (), 0, skipped) for name, _ in people]
        whitening = whitening_for(metric, count, self._vectors.__getitem__)
        queries = Embeddings(np.stack([vectors.mean(axis=0) for _, vectors in people])).vectors
        space = Space(np.concatenate([self._vectors, queries]), metric, whitening)
        cameras = [each.camera for each in self._candidates] + [query_camera(name) for name, _ in people]
        ranked = nearest_items(space, count, top, rerank, self._model.info, np.array(cameras))
        searches = []
        for (name, _), (rows, distances) in zip(people, ranked, strict=True):
            nearest = zip((self._candidates[row] for row in rows), distances.tolist(), strict=True)
            hits = tuple(
                Hit(rank, each.path, distance, place=each.place)
                for rank, (each, distance) in enumerate(nearest, start=1)
            )
            searches.append(Hits(name, hits, count, skipped))
        return searches

    def best_crops(self, hits: Hits) -> list[Picture]:
        """A picture of each hit's person."""
        return [self._thumbnails[hit.path, repr(hit.place)] if hit.place else hit.path for hit in hits]

    def _read_embeddings(self, path: Path) -> FloatArray:
        stored = Embeddings.load(path)
        check_same_model(stored, self._model, path)
        if stored.paths is None:
            raise ResightError(
                f"{path} has no 'paths' to name the results by. Write it with `resight embed`."
            )
        paths = stored.paths.tolist()
        cameras = [camera_in_name(Path(p)) for p in paths] if stored.cameras is None else stored.cameras
        self._candidates += map(Candidate, paths, cameras, strict=True)
        self._skipped += stored.skipped
        return stored.vectors

    def _read_files(self, gallery: Path) -> FloatArray:
        found = discover([gallery])
        if gallery.is_file() and found.pictures and not self._finder.is_scene(decode(gallery)):
            raise ResightError(
                f"The gallery {gallery} is a single crop. Give a folder, a video, a store or a .npz, last."
            )
        self._skipped += found.skipped
        if not (found.pictures or found.videos or found.skipped):
            raise ResightError(f"{gallery} holds no pictures or videos. Check the path.")
        crops = self._crops_in(found.pictures)
        vectors = [self._model.outputs(crops, expected=len(found.pictures))["embedding"]]
        for video in found.videos:
            try:
                vectors += self._track_vectors(video)
            except ResightError as error:
                self._skipped.append(str(error))
        if self._skipped and not self._candidates:
            raise ResightError(f"Nothing in {gallery} can be searched:{first_few(self._skipped)}")
        for message in self._skipped:
            log.warning("Skipped: %s", message)
        return Embeddings(np.vstack(vectors)).vectors if self._candidates else vectors[0]

    def _crops_in(self, pictures: Sequence[Path]) -> Iterator[Image.Image]:
        for path in pictures:
            try:
                image = decode(path)
                with blamed_on(path):
                    people = self._finder.people(image)
            except ResightError as error:
                self._skipped.append(str(error))
                continue
            if not people:
                self._skipped.append(nobody_in(path))
            for person in people:
                self._add(path, Place(person.box) if self._finder.is_scene(image) else None, person.crop)
                yield person.crop

    def _track_vectors(self, video: Path) -> list[FloatArray]:
        """The mean vector of each track. A video that fails halfway adds no candidate."""
        with needs_extra("gallery", f"Searching the video {video}"):
            from resight.video.tracking import read_tracks
            from resight.video.tracks import Track
        with blamed_on(video):
            detector = self._finder.detector
        found = []
        for track in read_tracks(video, self._model, detector):
            if isinstance(track, Track):
                best = track.crops[0]
                place = Place(track.box, track.number, track.first, best.seconds, track.last)
                found.append((place, shrunk(best.image), track.vectors.mean(axis=0)))
        for place, thumbnail, _ in found:
            self._add(video, place, thumbnail)
        return [vector for _, _, vector in found]

    def _add(self, path: Path, place: Place | None, crop: Image.Image) -> None:
        self._candidates.append(Candidate(str(path), camera_in_name(path), place))
        if place and self._with_thumbnails:
            self._thumbnails[str(path), repr(place)] = shrunk(crop)


def query_camera(name: str) -> str:
    """The camera in a query's file name. A query that names none counts as a camera of its own."""
    return camera_in_name(Path(name)) or "query"
