"""When each stream was watched, and when it was not. A gap is the time between two of its recordings."""

import os
from itertools import groupby
from typing import Any

from resight.store.items import from_microseconds, storable
from resight.store.store import Store

# In microseconds. A recording's length is rounded to a millisecond.
SHORTEST_GAP = 10_000


def describe_streams(store: Store) -> list[dict[str, Any]]:
    """For each camera's stream: its `source`, the `first` and `last` moment watched, and the `gaps`."""
    rows = store.query(
        "SELECT camera, path, start, CAST(start + duration * 1e6 AS INTEGER) FROM recordings "
        "JOIN paths ON paths.id = path_id WHERE kind = 'stream' ORDER BY camera, start"
    )
    streams = []
    for camera, own in groupby(rows, key=lambda row: row[0]):
        recordings = list(own)
        first, gaps = recordings[0][2], []
        reached = first
        for _, _, start, end in recordings:
            if start - reached > SHORTEST_GAP:
                gaps.append({"start": _text(reached), "end": _text(start)})
            reached = max(reached, end)
        source = storable(os.fsdecode(recordings[-1][1]))
        streams.append(
            {"camera": camera, "source": source, "first": _text(first), "last": _text(reached), "gaps": gaps}
        )
    return streams


def _text(microseconds: int) -> str:
    return from_microseconds(microseconds).isoformat()
