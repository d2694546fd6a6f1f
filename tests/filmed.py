"""A small store of filmed figures, and ways to look into clips and tables."""

import csv
import io

import av
import numpy as np
from footage import film, person
from PIL import Image

from resight import Gallery
from resight.data.marking import BOX_COLOUR
from resight.video.detections import Boxes
from resight.video.detector import Detector

ODD_NAME = "=<img src=x onerror=alert(1)>"
CAMERAS = ("door", ODD_NAME, "yard")
WALKS = {1: (1, 9), 2: (4, 13), 3: (6, 15)}


def filmed_store(folder, model, cameras=CAMERAS, walks=WALKS):
    """Everyone passes every camera. A track's number is its person's, and the videos start a minute apart."""
    store = Gallery(folder / "store")
    for minute, camera in enumerate(cameras):
        video = folder / f"{minute}.mp4"
        boxes = film(video, walks, camera=1 + 2 * minute)
        store.add(video, boxes=boxes, camera=camera, start=f"2026-05-04T09:3{minute}+02:00", model=model)
    return store


def ids_of(store, person):
    """In order of time."""
    return [item.id for item in sorted(store.items(), key=lambda item: item.time) if item.track == person]


def table_rows(content):
    return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"))))


def clip_frames(content):
    """Each frame's time and RGB pixels."""
    with av.open(io.BytesIO(content)) as container:
        return [(frame.time, frame.to_ndarray(format="rgb24")) for frame in container.decode(video=0)]


def drawn_box(pixels):
    """The corners of the box that is drawn in a frame, or None."""
    marked = np.abs(np.asarray(pixels, int) - BOX_COLOUR).max(axis=2) < 90
    rows, columns = np.flatnonzero(marked.sum(axis=1) > 50), np.flatnonzero(marked.sum(axis=0) > 100)
    return [columns[0], rows[0], columns[-1] + 1, rows[-1] + 1] if len(rows) and len(columns) else None


def scene():
    """A whole frame with people 1 and 2, at the boxes that `FixedDetector` gives."""
    frame = Image.new("RGB", (400, 200), (140, 140, 130))
    frame.paste(person(1), (20, 30))
    frame.paste(person(2), (200, 30))
    return frame


class FixedDetector(Detector):
    """Finds the two people of `scene`, who look just as they do in the videos."""

    def __init__(self):
        pass

    def detect(self, frame):
        return Boxes(np.array([[20.0, 30, 84, 158], [200, 30, 264, 158]]), np.ones(2))
