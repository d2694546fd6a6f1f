"""Repeatable choices of identities and pictures."""

import hashlib
import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from resight.data.samples import DISTRACTOR, JUNK, Sample

TEST_SHARE = 0.25


def hash_split(identities: Iterable[str], purpose: str) -> dict[str, float]:
    """A hash in 0–1 for each identity, in ascending order. It depends only on the name and on `purpose`."""

    def position(identity: str) -> float:
        digest = hashlib.sha256(f"{purpose}:{identity}".encode(errors="surrogateescape")).digest()
        return int.from_bytes(digest[:6]) / 2**48

    return {identity: position(identity) for identity in sorted(set(identities), key=position)}


def split_by_identity(samples: Sequence[Sample]) -> list[Sample]:
    """Put about a quarter of the identities in `test`, the others in `train`, and distractors in `gallery`.

    Each identity's own hash decides, so adding people later moves nobody across. Only where the hashes of a
    small dataset fall unevenly is the count corrected, to lie between an eighth and a half.
    """
    strangers = {DISTRACTOR: "gallery", JUNK: "gallery"}
    hashes = hash_split({sample.identity for sample in samples} - strangers.keys(), "test")
    count = sum(value < TEST_SHARE for value in hashes.values())
    fewest = max(2, math.ceil(len(hashes) / 8))
    most = len(hashes) // 2 if len(hashes) > 3 else len(hashes)
    tested = list(hashes)[: min(max(count, fewest), most)]
    splits = dict.fromkeys(tested, "test") | strangers
    return [replace(sample, split=splits.get(sample.identity, "train")) for sample in samples]


def spread_sample[T](items: Sequence[T], limit: int) -> list[T]:
    """At most `limit` items, evenly spaced.

    >>> spread_sample("abcde", 3)
    ['a', 'c', 'e']
    """
    return [items[index] for index in np.linspace(0, len(items) - 1, min(limit, len(items)), dtype=int)]
