"""Divide a cluster's cores and GPUs among workers."""

from collections.abc import Sequence
from itertools import chain, zip_longest
from math import ceil
from typing import NamedTuple

# One video makes little use of more cores.
MOST_CORES = 4
# Each worker keeps its own copy of the models in the GPU's memory.
WORKERS_PER_GPU = 4


class Share(NamedTuple):
    """All or some of one Ray node's resources."""

    node: str
    host: str
    cores: int
    gpus: float = 0.0


def divide(nodes: Sequence[Share], tasks: int) -> list[Share]:
    """A share for each worker, from each node in turn. A worker gets one core, unless tasks are fewer.

    >>> [share.cores for share in divide([Share("a", "", 4)], tasks=100)]
    [1, 1, 1, 1]
    >>> [share.cores for share in divide([Share("a", "", 4)], tasks=2)]
    [2, 2]
    """
    cores_each = min(max(sum(node.cores for node in nodes) // max(tasks, 1), 1), MOST_CORES)
    by_node = [_divide_node(node, cores_each) for node in sorted(nodes, key=lambda node: -node.gpus)]
    return [share for share in chain(*zip_longest(*by_node)) if share]


def _divide_node(node: Share, cores_each: int) -> list[Share]:
    workers, gpus = max(node.cores // cores_each, 1), 0.0
    if node.gpus >= 1:
        workers = min(workers, WORKERS_PER_GPU * int(node.gpus))
        gpus = 1 / ceil(workers / int(node.gpus))
    return [node._replace(cores=node.cores // workers, gpus=gpus)] * workers
