"""A hash of a user's own loss or network, by which a run notices that it has been edited."""

import functools
import hashlib
import sys
from collections.abc import Iterator
from types import CodeType, FunctionType, MethodType

import numpy as np
from torch import Tensor, nn

PLAIN_VALUES = (bool, int, float, str, bytes, type(None))


def code_hash(custom: object) -> str:
    """Of the code of a function or module, the settings that it holds, and the user's code that it names.

    A module's weights are left out, since they are drawn anew each time that the script builds it. So are
    lists, in which a loss often keeps a log.
    """
    return hashlib.sha256(ascii(list(_contents(custom, set()))).encode()).hexdigest()[:16]


def _contents(value: object, seen: set[int]) -> Iterator[object]:
    if isinstance(value, PLAIN_VALUES):
        yield value
    elif isinstance(value, Tensor | np.ndarray | np.generic):
        yield value.tolist()
    elif isinstance(value, tuple):
        for each in value:
            yield from _contents(each, seen)
    elif id(value) not in seen:
        seen.add(id(value))
        yield from _contents(_parts(value), seen)


def _parts(value: object) -> tuple[object, ...]:
    """The values that decide what `value` computes."""
    if isinstance(value, dict):
        return tuple(value.items())
    if isinstance(value, CodeType):
        return value.co_code, value.co_names, value.co_consts
    if isinstance(value, functools.partial):
        return value.func, value.args, value.keywords
    if isinstance(value, MethodType):
        return value.__func__, value.__self__
    if isinstance(value, FunctionType | type) and _is_library(value):
        return (value.__qualname__,)
    if isinstance(value, FunctionType):
        closure = [cell.cell_contents for cell in value.__closure__ or ()]
        named = [value.__globals__.get(name) for name in _names(value.__code__)]
        return value.__code__, value.__defaults__, value.__kwdefaults__, *closure, *named
    if isinstance(value, type):
        return *value.__bases__, *(each for each in vars(value).values() if isinstance(each, FunctionType))
    if isinstance(value, nn.Module):
        own = {name: each for name, each in vars(value).items() if name not in vars(nn.Module())}
        settings = [(name, each) for name, each in own.items() if not isinstance(each, Tensor)]
        return type(value), *settings, *value.children()
    if not _is_library(type(value)):
        return type(value), getattr(value, "__dict__", None)
    return ()


def _names(code: CodeType) -> list[str]:
    """The global names that a function uses, with those of the functions defined inside it."""
    inner = [name for each in code.co_consts if isinstance(each, CodeType) for name in _names(each)]
    return [*code.co_names, *inner]


def _is_library(definition: FunctionType | type) -> bool:
    """Installed code is known by its name alone, so that upgrading it does not end a paused run."""
    package = (definition.__module__ or "").partition(".")[0]
    file = getattr(sys.modules.get(package), "__file__", None) or ""
    return package in sys.stdlib_module_names or "site-packages" in file or "dist-packages" in file
