"""Items whose vectors a test chooses."""

from datetime import UTC, datetime

from resight.store.items import Entry, Item
from resight.store.recordings import Recording
from resight.store.writer import writing


def put(folder, vectors, first=0, cameras="ab"):
    """Store an item for each vector, with ids counted from `first` and the cameras in turn."""
    with writing(folder) as writer:
        entries = []
        for number, vector in enumerate(vectors, first):
            file, camera, now = f"/{number}.jpg", cameras[number % len(cameras)], datetime.now(UTC)
            recording = writer.recordings.save(Recording("picture", file))
            item = Item(str(number), file, camera, None, now, [0, 0, 1, 1], recording=recording)
            crops = 1 + number % 3
            entries.append(Entry(item, vector[None].repeat(crops, axis=0), [b""] * crops))
        writer.put(entries)
