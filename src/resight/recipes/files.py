"""Recipes from names, TOML files and overrides."""

import difflib
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from resight.errors import ResightError, first_few
from resight.recipes.schema import LENGTHS, Recipe

RECIPES = Path(__file__).parent
LENGTH_KEYS = frozenset(f"schedule.{length}" for length in LENGTHS)


def recipe_names() -> list[str]:
    return sorted(path.stem for path in RECIPES.glob("*.toml"))


def flatten(tables: Mapping[str, Any]) -> dict[str, Any]:
    """Nested tables as one, under dotted keys.

    >>> flatten({"seed": 1, "batch": {"images": 4}})
    {'seed': 1, 'batch.images': 4}
    """
    flat: dict[str, Any] = {}
    for name, value in tables.items():
        if isinstance(value, Mapping):
            flat |= {f"{name}.{key}": inner for key, inner in flatten(value).items()}
        else:
            flat[name] = value
    return flat


def as_tables(recipe: Recipe) -> dict[str, Any]:
    """A recipe as nested plain values, ready for TOML or JSON. Unset values are left out."""
    return recipe.model_dump(mode="json", exclude_none=True)


def recipe_keys() -> set[str]:
    """Every dotted key that a recipe may have."""
    return set(flatten(Recipe().model_dump()))


def read_recipe(source: str | Path) -> dict[str, Any]:
    """The values of a built-in recipe or a file, under dotted keys."""
    path = RECIPES / f"{source}.toml" if source in recipe_names() else Path(source)
    if not path.is_file():
        raise ResightError(
            f"There is no recipe '{source}'. Give a TOML file, or one of: {', '.join(recipe_names())}."
        )
    try:
        return flatten(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except ValueError as error:
        raise ResightError(f"{path} is not valid UTF-8 TOML: {error}. Correct it and try again.") from error


def layered(*layers: Mapping[str, Any]) -> dict[str, Any]:
    """Later values win, and a length in any unit replaces the one before."""
    values: dict[str, Any] = {}
    for layer in map(flatten, layers):
        if LENGTH_KEYS & layer.keys():
            values = {key: value for key, value in values.items() if key not in LENGTH_KEYS}
        values |= layer
    return values


def resolve_recipe(source: str | Path, *overrides: Mapping[str, Any]) -> Recipe:
    """A built-in recipe or a file, with the overrides laid over it in order, and checked."""
    values = layered(read_recipe(source), *overrides)
    known = recipe_keys()
    tables: dict[str, Any] = {}
    for key, value in values.items():
        if key not in known:
            close = difflib.get_close_matches(key, known, n=1, cutoff=0.5)
            remedy = f"Did you mean '{close[0]}'?" if close else "docs/recipes.md lists the keys."
            raise ResightError(f"Recipe {source}: the key '{key}' is unknown. {remedy}")
        table, _, name = key.rpartition(".")
        (tables.setdefault(table, {}) if table else tables)[name] = value
    try:
        return Recipe(**tables)
    except ValidationError as error:
        faults = [f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors()]
        raise ResightError(f"Recipe {source} has values to correct:{first_few(faults)}") from None
