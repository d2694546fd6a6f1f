"""Sizes and timings for the studies."""

import math
import time
from collections.abc import Callable, Mapping
from pathlib import Path

from resight.embedding.files import weights_file
from resight.networks.weights import read_network

ROUNDS = 30


def parameters(run: Path) -> float:
    return sum(parameter.numel() for parameter in read_network(weights_file(run))[0].parameters())


def fastest_milliseconds(work: Mapping[str, Callable[[], object]]) -> dict[str, float]:
    """The best time of each job. They take turns, so that a busy machine slows them alike."""
    best = dict.fromkeys(work, math.inf)
    for _ in range(ROUNDS):
        for name, job in work.items():
            began = time.perf_counter()
            job()
            best[name] = min(best[name], 1000 * (time.perf_counter() - began))
    return best
