"""A store of a million generated vectors, beside an exact NumPy scan and FAISS."""

import shutil
import time
from collections.abc import Callable
from datetime import UTC, datetime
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
from resight.store import maintenance, nearest
from resight.store.items import Entry, Item
from resight.store.writer import writing

ITEMS, QUERIES, TOP = 1_000_000, 100, 10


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


def _fill(folder: Path, real: resight.Embeddings) -> tuple[FloatArray, FloatArray]:
    """Returns the stored vectors at unit length, and further pictures of the same people to ask with."""
    shutil.rmtree(folder, ignore_errors=True)
    stored, now = np.empty((ITEMS, real.vectors.shape[1]), np.float32), datetime.now(UTC)
    batches = people(real, ITEMS + QUERIES, 40_000)
    with writing(folder, create=True) as writer:
        for start, (vectors, _) in zip(range(0, ITEMS, 40_000), batches, strict=False):
            stored[start : start + len(vectors)] = unit(vectors)
            items = (
                Item(str(start + n), f"{start + n}.jpg", "", None, now, [], "", "")
                for n in range(len(vectors))
            )
            writer.put([Entry(item, vector[None], []) for item, vector in zip(items, vectors, strict=True)])
    return stored, unit(next(batches)[0])


def _faiss(stored: FloatArray, queries: FloatArray) -> dict[str, Any]:
    """The store's kind of index, with the same settings, but with all vectors held in memory."""
    import faiss

    lists = ITEMS // maintenance.ROWS_PER_PARTITION
    index = faiss.index_factory(stored.shape[1], f"IVF{lists},RaBitQfs,RFlat", faiss.METRIC_INNER_PRODUCT)
    index.train(stored[: 64 * lists])
    index.add(stored)
    faiss.extract_index_ivf(index).nprobe = nearest.probed_partitions(ITEMS)
    index.k_factor = nearest.REFINED / TOP
    return _timed(lambda query: index.search(query[None], TOP)[1][0].tolist(), queries)


def million(inputs: Inputs) -> dict[str, Any]:
    folder, asked = inputs.work / "million", inputs.work / "queries.npy"
    stored, queries = _fill(folder, resight.Embeddings.load(inputs.embedded(None)))
    np.save(asked, queries)
    ours = job("store", "search_store", folder, asked)
    exact = _timed(lambda query: np.argpartition(stored @ -query, TOP)[:TOP].tolist(), queries)
    results = {}
    for name, side in {"resight": ours.answer, "faiss": _faiss(stored, queries), "numpy": exact}.items():
        shared = [len(set(a) & set(b)) for a, b in zip(side["found"], exact["found"], strict=True)]
        results[name] = {"milliseconds": side["milliseconds"], "recall": float(np.mean(shared)) / TOP}
    ratio = exact["milliseconds"] / ours.answer["milliseconds"]
    return results | {"ratio": ratio, "gigabytes": ours.gigabytes}
