"""Searches as the strips of a report."""

from collections.abc import Mapping, Sequence

from resight.data.images import Picture
from resight.formats.model_info import Part
from resight.formats.times import show_offset
from resight.report.strips import Strip, Tile, gate_weights
from resight.search.hits import Hit, Hits
from resight.search.queries import Query


def to_strip(
    query: Query, hits: Hits, crops: Sequence[Picture], parts: Sequence[Part], identities: Mapping[str, str]
) -> Strip:
    """One search's strip. `crops` has a picture for each hit, and `identities` names people by path."""
    tiles = [_tile(hit, crop, query.name, identities) for hit, crop in zip(hits, crops, strict=True)]
    means = {name: rows.mean(axis=0, keepdims=True) for name, rows in query.outputs.items()}
    return Strip(query.name, query.thumbnails, tiles, gate_weights(means, parts, 0), hits.verdict)


def describe_place(hit: Hit) -> str:
    """Where a hit from outside a store lies in its file: its period in a video, or its box in a scene."""
    if hit.place is None:
        return ""
    if hit.place.track is None:
        return "box " + ",".join(map(str, hit.place.box))
    return f"{show_offset(hit.place.first)}–{show_offset(hit.place.last)}"


def _tile(hit: Hit, picture: Picture, query: str, identities: Mapping[str, str]) -> Tile:
    known = query in identities and hit.path in identities
    right = identities[hit.path] == identities[query] if known else None
    notes = (
        ["match" if hit.match else "", hit.item.camera, hit.item.when] if hit.item else [describe_place(hit)]
    )
    return Tile(hit.path, hit.distance, right, picture, [note for note in notes if note])
