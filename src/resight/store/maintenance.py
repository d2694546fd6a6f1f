"""Keep a table quick to search, and free of what was deleted."""

import warnings
from datetime import timedelta
from typing import Any

from lancedb.index import IvfRq

from resight.progress import log

EXACT_UP_TO = 50_000
ROWS_PER_FILE = 32_768
ROWS_PER_PARTITION = 2048
SPARE_FILES = 32
RETRAIN_AT_GROWTH = 4


def compact(table: Any) -> None:
    """Rewrite every file that holds a deleted row, and delete all older versions.

    Only the lock makes this safe: it also deletes files that a writer has not committed yet.
    """
    options = {
        "target_rows_per_fragment": ROWS_PER_FILE,
        "materialize_deletions_threshold": 0.0,
        "batch_size": 1024,
    }
    with warnings.catch_warnings():
        # LanceDB warns that readers of old versions will fail. Ours then read again.
        warnings.filterwarnings("ignore", "optimize.cleanup_older_than")
        table.optimize(cleanup_older_than=timedelta(0), delete_unverified=True, compaction_options=options)


def drop_index(table: Any) -> None:
    for index in table.list_indices():
        table.drop_index(index.name)


def maintain(table: Any, indexed: int) -> int:
    """Merge small files and bring the index up to date, where that is due.

    Args:
        indexed: How many rows the index was trained on. The new count is returned.
    """
    rows, indices = table.count_rows(), table.list_indices()
    retrain = rows > EXACT_UP_TO and (not indices or rows > RETRAIN_AT_GROWTH * indexed)
    if retrain:
        drop_index(table)
    behind = not retrain and indices and table.index_stats(indices[0].name).num_unindexed_rows > 4096
    if behind or table.stats()["fragment_stats"]["num_fragments"] > rows // ROWS_PER_FILE + SPARE_FILES:
        compact(table)
    if not retrain:
        return indexed
    log.info("Building an index of %s items.", f"{rows:,}")
    partitions = max(rows // ROWS_PER_PARTITION, 1)
    config = IvfRq("cosine", partitions, num_bits=1, max_iterations=15, sample_rate=64)
    table.create_index("vector", config=config)
    return int(rows)
