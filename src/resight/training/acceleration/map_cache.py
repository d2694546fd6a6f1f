"""Compute the feature maps of frozen stages once, for all the networks that share those stages.

The arms of a study see the same augmented batches and the same test pictures. Where they also have the same
frozen stages, only the first arm needs to run them. The cache changes no result.
"""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn

from resight.networks.backbone import STAGES, Stages, staged

CACHE_BYTES = 4 << 30


class MapCache:
    """A store of frozen stages' outputs, by their weights and input. When it is full, it keeps no more."""

    def __init__(self) -> None:
        self._maps: dict[tuple[bytes, bytes], Tensor] = {}
        self._weight_hashes: WeakKeyDictionary[Stages, bytes] = WeakKeyDictionary()
        self._room = CACHE_BYTES

    def before_conv5(self, stages: Stages, frozen_count: int, inputs: Tensor) -> Tensor:
        """`stages.before_conv5(inputs)`, where the first `frozen_count` of the stages never change."""
        named = list(stages.named_children())
        frozen, trained = staged(**dict(named[:frozen_count])), staged(**dict(named[frozen_count:]))
        if stages not in self._weight_hashes:
            self._weight_hashes[stages] = _hash(repr(frozen), *frozen.state_dict().values())
        key = self._weight_hashes[stages], _hash(repr(inputs.shape), inputs.permute(0, 2, 3, 1))
        maps = self._maps.get(key)
        if maps is None:
            maps = frozen(inputs)
            if maps.nbytes <= self._room:
                self._maps[key] = maps
                self._room -= maps.nbytes
        return trained.before_conv5(maps)


_current: ContextVar[MapCache | None] = ContextVar("map_cache", default=None)


@contextmanager
def shared_map_cache() -> Iterator[None]:
    """A context in which every use of `cached_maps` shares one cache."""
    token = _current.set(_current.get() or MapCache())
    try:
        yield
    finally:
        _current.reset(token)


@contextmanager
def cached_maps(network: nn.Module, frozen_stages: int) -> Iterator[None]:
    """A context in which a network on the CPU takes its frozen stages' maps from the shared cache, if any."""
    cache, cached, frozen_names = _current.get(), [], STAGES[:-1][:frozen_stages]
    if cache and next(network.parameters()).is_cpu:
        for stages in (module for module in network.modules() if isinstance(module, Stages)):
            if count := sum(name in frozen_names for name, _ in stages.named_children()):
                vars(stages)["before_conv5"] = partial(cache.before_conv5, stages, count)
                cached.append(stages)
    try:
        yield
    finally:
        for stages in cached:
            del vars(stages)["before_conv5"]


def _hash(description: str, *tensors: Tensor) -> bytes:
    digest = hashlib.sha256(description.encode())
    for tensor in tensors:
        digest.update(tensor.detach().flatten().view(torch.uint8).numpy().data)
    return digest.digest()
