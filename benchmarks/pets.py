"""Video, on PETS 2009 S2L1: finding each person again, and the detector's tracks."""

import shutil
import time
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

import resight
from benchmarks.inputs import Inputs
from resight.data.images import crop
from resight.video.detections import overlaps
from resight.video.frames import read_frames

Tracks = dict[int, dict[int, tuple[float, float, float, float]]]


def true_tracks(inputs: Inputs) -> Tracks:
    """Each person's corners by frame number."""
    if not (inputs.video and inputs.boxes):
        raise SystemExit("The PETS benchmarks need --video vtest.avi and --boxes PETS2009-S2L1.xml.")
    tracks: Tracks = defaultdict(dict)
    for frame in ElementTree.parse(inputs.boxes).iter("frame"):
        for person in frame.iter("object"):
            x, y, w, h = (float(person.find("box").get(key)) for key in ("xc", "yc", "w", "h"))
            tracks[int(person.get("id"))][int(frame.get("number")) + 1] = (
                x - w / 2,
                y - h / 2,
                x + w / 2,
                y + h / 2,
            )
    return tracks


def _new_store(folder: Path) -> resight.Gallery:
    shutil.rmtree(folder, ignore_errors=True)
    return resight.Gallery(folder)


def pets_search(inputs: Inputs) -> dict[str, Any]:
    """Each track's first half is stored. Its second half asks, in the middle and at every tenth frame."""
    lines, asked, middles = [], defaultdict(list), set()
    for person, boxes in true_tracks(inputs).items():
        frames = sorted(boxes)
        first, second = frames[: len(frames) // 2], frames[len(frames) // 2 :]
        for number in first:
            left, top, right, bottom = boxes[number]
            lines.append(f"{number},{person},{left},{top},{right - left},{bottom - top}\n")
        middles.add((person, second[len(second) // 2]))
        for number in second[len(second) // 2 % 10 :: 10]:
            asked[number].append((person, boxes[number]))
    (inputs.work / "pets.txt").write_text("".join(lines))
    queries = {
        (person, frame.number): crop(frame.image(), box)
        for frame in read_frames(inputs.video)
        for person, box in asked[frame.number]
    }
    results: dict[str, Any] = {"tracks": len(middles), "queries": len(queries)}
    for name, model in (("bundled", None), ("osnet", inputs.imported_osnet())):
        store = _new_store(inputs.work / "pets")
        store.add(inputs.video, boxes=inputs.work / "pets.txt", model=model)
        searches = resight.search_each(list(queries.values()), store.path, top=1)
        right = {key: hits[0].item.track == key[0] for key, hits in zip(queries, searches, strict=True)}
        results[name] = {
            "middles right": sum(right[key] for key in middles),
            "rank1": np.mean([*right.values()]),
        }
    return results


def pets_detector(inputs: Inputs) -> dict[str, Any]:
    """A true track is found if a stored track's best box overlaps its own in that frame by half or more."""
    tracks, store = true_tracks(inputs), _new_store(inputs.work / "pets-detected")
    numbers = {frame.seconds: frame.number for frame in read_frames(inputs.video)}
    began = time.perf_counter()
    store.add(inputs.video)
    seconds, found = time.perf_counter() - began, Counter()
    for item in store.items():
        x, y, width, height = item.box
        present = {
            person: boxes[numbers[item.best]]
            for person, boxes in tracks.items()
            if numbers[item.best] in boxes
        }
        (shared,) = overlaps(np.array([[x, y, x + width, y + height]]), np.array([*present.values()]))
        found[[*present][shared.argmax()] if shared.max() >= 0.5 else None] += 1
    strays = found.pop(None, 0)
    return {
        "true tracks": len(tracks),
        "found": len(found),
        "stored tracks": found.total() + strays,
        "matching no true track": strays,
        "frames per second": len(numbers) / seconds,
    }
