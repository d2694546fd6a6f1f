"""Finding each person again in one video, PETS 2009 S2L1."""

import shutil
from collections import defaultdict
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

import resight
from benchmarks.inputs import Inputs
from resight.data.images import crop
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
