"""What a store's commands cost at two sizes, and its search of a million vectors beside NumPy and FAISS."""

import shutil
import time
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

import resight
from benchmarks.generated import people
from benchmarks.inputs import Inputs
from benchmarks.measuring import job
from resight.arrays import FloatArray
from resight.ranking.distances import unit
from resight.search.store import StoreSearch
from resight.store.items import Entry, Item
from resight.store.recordings import Recording
from resight.store.writer import open_or_create, writing

ITEMS, QUERIES, TOP = 1_000_000, 100, 10
GENERATED_AT_ONCE = 40_000


def fill(folder: Path, batches: Iterable[FloatArray]) -> None:
    """Make a store for the bundled model whose items have these vectors, ids counted from 0, and no crop."""
    shutil.rmtree(folder, ignore_errors=True)
    store, now = open_or_create(folder), datetime.now(UTC)
    with writing(store) as writer:
        for vectors in batches:
            entries = []
            for number, vector in enumerate(vectors, writer.state.slots):
                recording = writer.recordings.save(Recording("picture", f"/{number}.jpg", number, number))
                item = Item(
                    str(number), f"/{number}.jpg", "", None, now, [0, 0, 64, 128], recording=recording
                )
                entries.append(Entry(item, vector[None], [b""]))
            writer.put(entries)


def _timed(search: Callable[[FloatArray], list[int]], queries: FloatArray) -> dict[str, Any]:
    """One query at a time, none asked twice, after a first one that opens the files."""
    found, seconds = [], []
    for query in queries:
        began = time.perf_counter()
        found.append(search(query))
        seconds.append(time.perf_counter() - began)
    return {"milliseconds": 1000 * float(np.median(seconds[1:])), "found": found}


def search_store(folder: str, queries: str) -> dict[str, Any]:
    store = StoreSearch(Path(folder))
    return _timed(
        lambda query: [int(hit.item.id) for hit in store.search("", query[None], TOP)], np.load(queries)
    )


def _faiss(stored: FloatArray, queries: FloatArray) -> dict[str, Any]:
    """IVF with one bit a value (RaBitQ), probing a quarter of the lists, with all vectors in memory."""
    import faiss

    lists = ITEMS // 2048
    index = faiss.index_factory(stored.shape[1], f"IVF{lists},RaBitQfs,RFlat", faiss.METRIC_INNER_PRODUCT)
    index.train(stored[: 64 * lists])
    index.add(stored)
    faiss.extract_index_ivf(index).nprobe = lists // 4
    index.k_factor = 4
    return _timed(lambda query: index.search(query[None], TOP)[1][0].tolist(), queries)


def million(inputs: Inputs) -> dict[str, Any]:
    folder, asked = inputs.work / "million", inputs.work / "queries.npy"
    real = resight.Embeddings.load(inputs.embedded(None))
    stored = np.empty((ITEMS + QUERIES, real.vectors.shape[1]), np.float32)
    starts = range(0, len(stored), GENERATED_AT_ONCE)
    for start, (vectors, _) in zip(starts, people(real, len(stored), GENERATED_AT_ONCE), strict=True):
        stored[start : start + len(vectors)] = unit(vectors)
    stored, queries = stored[:ITEMS], stored[ITEMS:]
    fill(folder, np.array_split(stored, ITEMS // GENERATED_AT_ONCE))
    np.save(asked, queries)
    ours = job("store", "search_store", folder, asked)
    exact = _timed(lambda query: np.argpartition(stored @ -query, TOP)[:TOP].tolist(), queries)
    sides = {"resight": ours.answer, "numpy": exact}
    if find_spec("faiss"):
        sides["faiss"] = _faiss(stored, queries)
    results = {}
    for name, side in sides.items():
        shared = [len(set(a) & set(b)) for a, b in zip(side["found"], exact["found"], strict=True)]
        results[name] = {"milliseconds": side["milliseconds"], "recall": float(np.mean(shared)) / TOP}
    ratio = exact["milliseconds"] / ours.answer["milliseconds"]
    return results | {"ratio": ratio, "gigabytes": ours.gigabytes}
