"""What Ray costs against one process, and how fast the one writer is."""

import shutil
import time
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import resight
from benchmarks.inputs import Inputs
from benchmarks.measuring import RESIGHT, run
from resight.ingest.commit import Outcome, commit
from resight.ingest.extract import extract_video
from resight.ingest.labels import Labels
from resight.ingest.plan import Job, Work
from resight.ingest.recognition.files import fingerprint_video
from resight.ingest.sources import Source
from resight.store.recordings import Recording
from resight.store.writer import open_or_create, writing

VIDEOS = 6
CAMERAS, FILES_PER_CAMERA = 20, 10


def timed_add(store: Path, source: Path, *options: str) -> tuple[float, list[Any]]:
    """The seconds that a whole command takes to fill a new store, and what it stores."""
    shutil.rmtree(store, ignore_errors=True)
    seconds = run(*RESIGHT, "gallery", "add", store, source, "--json", *options).seconds
    items = resight.Gallery(store).items()
    return seconds, [(item.file, item.track, item.first, item.last, item.box) for item in items]


def copies(inputs: Inputs) -> Path:
    folder = inputs.work / "copies"
    folder.mkdir(exist_ok=True)
    for number in range(VIDEOS):
        shutil.copyfile(inputs.video, folder / f"{number}.avi")
    return folder


def ray_overhead(inputs: Inputs) -> dict[str, Any]:
    """One crop shows the cost of starting, and copies of PETS that of a long job."""
    results, store = {}, inputs.work / "ray-store"
    for name, source in {"crop": inputs.crops(1)[0], "video": inputs.video, "videos": copies(inputs)}.items():
        alone, items = timed_add(store, source)
        on_ray, items_on_ray = timed_add(store, source, "--ray", "local")
        if items_on_ray != items:
            raise SystemExit(f"Ray and one process store different items for {source}.")
        results[name] = {"items": len(items), "one process": alone, "ray": on_ray}
    return results


def commit_rate(inputs: Inputs) -> dict[str, Any]:
    """The batches that a one-core worker makes of PETS, committed as consecutive files of many cameras."""
    folder, file = inputs.work / "writer-store", str(inputs.video.resolve())
    shutil.rmtree(folder, ignore_errors=True)
    store = open_or_create(folder)
    model, detector = resight.load(device="cpu", threads=1), resight.load_detector(device="cpu", threads=1)
    shutil.copyfile(file, inputs.work / "warm-up.avi")
    fingerprint_video(str(inputs.work / "warm-up.avi"), for_version1=False)
    began = time.perf_counter()
    found = fingerprint_video(file, for_version1=False)
    planning = time.perf_counter() - began

    def job_for(file: str, camera: str, number: int) -> Job:
        start = datetime(2026, 5, 4, tzinfo=UTC) + timedelta(seconds=number * found.duration)
        recording = Recording("video", file, camera=camera, start=start)
        own = replace(found, content_hash=hash(file) % 2**62)
        return Job(Source("video", Path(file), file), recording, own, Labels(), work=Work.EXTEND)

    began = time.perf_counter()
    batches = list(extract_video(job_for(file, "", 0), model, detector))
    extraction, began = time.perf_counter() - began, time.perf_counter()
    for number in range(FILES_PER_CAMERA):
        for camera in map(str, range(CAMERAS)):
            job, outcome = job_for(f"/{camera}/{number}.avi", camera, number), Outcome()
            for batch in batches:
                own = [each._replace(item=replace(each.item, file=job.source.file)) for each in batch.entries]
                with writing(store) as writer:
                    commit(writer, [(job, replace(batch, entries=own), outcome)])
    seconds, files = time.perf_counter() - began, CAMERAS * FILES_PER_CAMERA
    sent = sum(len(crop) for batch in batches for entry in batch.entries for crop in entry.crops)
    return {
        "items": store.count(),
        "items a second": store.count() / seconds,
        "commits a second": files * len(batches) / seconds,
        "video seconds": found.duration,
        "seconds for each file": {"plan": planning, "extract": extraction, "commit": seconds / files},
        "megabytes of crops sent for each file": sent / 1e6,
        "kilobytes an item": sum(path.stat().st_size for path in folder.rglob("*")) / store.count() / 1e3,
    }
