"""Find a query's nearest items in a store, exactly or through its index."""

from typing import Any

import numpy as np
import pyarrow as pa
from lancedb.expr import Expr

from resight.arrays import FloatArray, IntArray
from resight.ranking.distances import Space
from resight.ranking.neighbours import smallest
from resight.store import maintenance
from resight.store.items import ITEM_COLUMNS, VECTOR_COLUMNS, vectors_in
from resight.store.selection import with_ids
from resight.store.store import Store

# One person's pictures scatter: among a million, probing a tenth finds only 89% of the ten nearest.
PROBED_SHARE, FEWEST_PROBED = 0.25, 128
# The index ranks by one bit a value. At least this many of its best are measured in full.
REFINED = 40


def probed_partitions(items: int) -> int:
    return max(FEWEST_PROBED, int(PROBED_SHARE * items / maintenance.ROWS_PER_PARTITION))


def vectors_at(store: Store, offsets: IntArray) -> FloatArray:
    """The mean vectors of the items at these positions in the table."""
    return vectors_in(store.table.take_offsets(offsets.tolist()).select(["vector"]).to_arrow())


def nearest_by_cosine(
    store: Store, query: FloatArray, count: int, where: Expr | None, among: int
) -> pa.Table:
    """Items with their vectors. `among` is how many pass `where`; few enough are searched exactly."""
    search: Any = store.table.search(query).distance_type("cosine").limit(count)
    search = search.select([*ITEM_COLUMNS, *VECTOR_COLUMNS, "_distance"])
    if where is not None:
        search = search.where(where, prefilter=True)
    if among <= maintenance.EXACT_UP_TO:
        return search.bypass_vector_index().to_arrow()
    # A filter leaves fewer items in each partition, so more partitions must be looked into.
    items = among if where is None else store.count()
    probes = probed_partitions(items) * items // among
    return search.nprobes(probes).refine_factor(max(REFINED // count, 2)).to_arrow()


def nearest_by_scan(
    store: Store, query: FloatArray, count: int, where: Expr | None, metric: str, whitening: FloatArray | None
) -> pa.Table:
    """As `nearest_by_cosine`, for any metric: always exact, a batch at a time."""
    ids, best = np.empty(0, dtype=str), np.empty(0)
    for batch in filter(len, store.scan(["id", "vector"], where)):
        space = Space(np.vstack([query, vectors_in(batch)]), metric, whitening)
        _, (distances,) = next(space.blocks(np.array([0]), np.arange(1, len(space))))
        ids, best = np.append(ids, batch["id"].to_pylist()), np.append(best, distances)
        (kept,) = smallest(best[None], count)
        ids, best = ids[kept], best[kept]
    return store.columns([*ITEM_COLUMNS, *VECTOR_COLUMNS], with_ids(ids.tolist()))
