"""Repeatable choices of identities and pictures."""

import hashlib
import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from resight.data.samples import Sample

TEST_SHARE = 0.25

T = TypeVar("T")


def hash_split(identities: Iterable[str], purpose: str) -> dict[str, float]:
    """A number in 0–1 for each identity, ascending, that depends on nothing but its name and `purpose`."""

    def lot(identity: str) -> float:
        digest = hashlib.sha256(f"{purpose}:{identity}".encode(errors="surrogateescape")).digest()
        return int.from_bytes(digest[:6]) / 2**48

    return {identity: lot(identity) for identity in sorted(set(identities), key=lot)}


def split_by_identity(samples: Sequence[Sample]) -> list[Sample]:
    """Put about a quarter of the identities in `test` and the others in `train`.

    Each identity's own lot decides, so adding people later moves nobody across. Only where the lots of a
    small dataset fall badly is the count corrected, to lie between an eighth and a half.
    """
    lots = hash_split((sample.identity for sample in samples), "test")
    drawn = sum(lot < TEST_SHARE for lot in lots.values())
    count = min(max(drawn, 2, math.ceil(len(lots) / 8)), len(lots) // 2 if len(lots) > 3 else len(lots))
    tested = set(list(lots)[:count])
    return [replace(sample, split="test" if sample.identity in tested else "train") for sample in samples]


def spread_sample(items: Sequence[T], limit: int) -> list[T]:
    """At most `limit` items, evenly spaced.

    >>> spread_sample("abcde", 3)
    ['a', 'c', 'e']
    """
    return [items[index] for index in np.linspace(0, len(items) - 1, min(limit, len(items)), dtype=int)]
