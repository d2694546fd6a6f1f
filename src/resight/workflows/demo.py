"""The demo: search drawn figures in a folder and, where video can be read, follow one of them to a case."""

import shutil
from collections.abc import Iterator
from importlib.util import find_spec
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from resight.arrays import Pixels
from resight.data import site
from resight.data.figures import draw_dataset
from resight.data.layouts import read_dataset
from resight.embedding.files import ModelSource, load
from resight.formats.atomic import atomic_path, check_output_folder, write_text
from resight.search.hits import Hits
from resight.workflows.search import search, search_each

if TYPE_CHECKING:
    from resight.workflows.case import CaseResult

FOLDER = "resight-demo"
REPORT, FOOTAGE, SCREENSHOT, STORE, CASE = "search.html", "footage", "screenshot.png", "store", "case"
TITLE = "The path of a drawn figure"
START = "2026-05-04T09:30:00+02:00"
# The figure that is followed, and the frame of the first camera in which it is pointed out.
SOUGHT, SCREENSHOT_FRAME = 1, 28


def demo(out: str | Path = FOLDER, *, model: ModelSource = None, device: str = "auto") -> list[Hits]:
    """Write the dataset `figures` into the folder `out`, search it, and write the report `search.html`."""
    root = Path(out) / "figures"
    check_output_folder(Path(out), "a demo", lambda _: (root / "bounding_box_train").is_dir())
    dataset = read_dataset(draw_dataset(root))
    return search_each(
        [sample.path for sample in dataset.split("query")[:4]],
        root / "bounding_box_test",
        model=model,
        device=device,
        report=Path(out) / REPORT,
        identities={str(sample.path): sample.identity for sample in dataset.samples},
    )


def can_film() -> bool:
    """Whether the gallery extra, which reads video and keeps a store, is installed."""
    return all(find_spec(package) for package in ("av", "filelock"))


def demo_case(
    out: str | Path = FOLDER, *, model: str | Path | None = None, device: str = "auto"
) -> CaseResult:
    """Film the figures with three cameras, store their tracks, find one figure, and export it as a case.

    A person would check the results by eye. The demo confirms those that it knows to be the right figure.
    """
    from resight.cases.case import SUMMARY
    from resight.workflows.case import export_case
    from resight.workflows.gallery import Gallery
    from resight.workflows.people import People

    folder, walks = Path(out), site.plan_walks()
    store = Gallery(folder / STORE)
    if store.path.exists() and store.info()["model"] != load(model).info.fingerprint:
        store.reindex(model, device=device)
    for camera in site.CAMERA_NAMES:
        video, boxes = _record(folder / FOOTAGE, camera, walks[camera])
        store.add(video, boxes=boxes, camera=camera, start=START, model=model, device=device)

    first_camera = site.CAMERA_NAMES[0]
    frame = next(islice(site.film(first_camera, walks[first_camera]), SCREENSHOT_FRAME, None))
    screenshot = site.with_grain(frame.image)
    screenshot.save(folder / SCREENSHOT)
    hits = search(screenshot, store.path, box=frame.boxes[SOUGHT], top=store.info()["items"], device=device)
    # A user may have added footage of their own to the store since an earlier demo.
    drawn = {
        item.id for item in store.items(source=folder / FOOTAGE) if item.track == SOUGHT and not item.gone
    }
    ranks = {hit.item.id: hit.rank for hit in hits if hit.item and hit.item.id in drawn}
    sightings = list(ranks)
    if len(sightings) > 1:
        People(store.path).same(sightings)

    summary = folder / CASE / SUMMARY
    if summary.exists() and TITLE in summary.read_text("utf-8"):
        shutil.rmtree(folder / CASE)
    places = ", ".join(map(str, ranks.values()))
    notes = f"A search with one frame from the {first_camera} ranked these sightings {places} of {len(hits)}."
    return export_case(store.path, sightings, folder / CASE, title=TITLE, notes=notes)


def _record(folder: Path, camera: str, walks: list[site.Walk]) -> tuple[Path, Path]:
    """Write a camera's video and its MOTChallenge boxes, in which a track's number is its person's."""
    from resight.video.clips import encode_video

    video, boxes, lines = folder / f"{camera}.mp4", folder / f"{camera}.txt", []

    def frames() -> Iterator[tuple[float, Pixels]]:
        for index, frame in enumerate(site.film(camera, walks)):
            for person, (x, y, width, height) in frame.boxes.items():
                lines.append(f"{index + 1},{person},{x},{y},{width},{height},1\n")
            yield index / site.FRAMES_PER_SECOND, np.asarray(frame.image)

    with atomic_path(video) as scratch:
        scratch.write_bytes(encode_video(frames()))
    write_text(boxes, "".join(lines))
    return video, boxes
