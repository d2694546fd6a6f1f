"""The one exception that stands for a user's mistake."""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager

# A camera's address that may hold a secret. It gets into a message when it is given where a file belongs.
SECRET_ADDRESS = re.compile(
    r"\b(rtsps?):/+(?=\S)(?:.*@\S*|\S*(?:[?=]|%3D|/(?:pass(?:word|wd)?|pwd|token)[/_-])\S*)", re.IGNORECASE
)


class ResightError(Exception):
    """Input that cannot be used. The message names the file, the cause and the remedy."""

    def __init__(self, message: str):
        super().__init__(SECRET_ADDRESS.sub(r"\1://…", message))


@contextmanager
def needs_extra(extra: str, purpose: str) -> Iterator[None]:
    """Turn a failed import of an optional dependency into its install line."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ResightError(
            f"{purpose} needs the package '{error.name}'. "
            f'In your clone of Resight, run: pip install ".[{extra}]"'
        ) from error


@contextmanager
def blamed_on(source: object) -> Iterator[None]:
    """Put a file's name before the message of an error raised by code that only saw its contents."""
    try:
        yield
    except ResightError as error:
        raise ResightError(f"{source}: {error}") from None


def check_choice(kind: str, value: str, choices: Collection[str]) -> None:
    """Refuse a `value` that is not among `choices`. `kind` says in the message what was being chosen."""
    if value not in choices:
        raise ResightError(f"'{value}' is not a known {kind}. Choose from: {', '.join(choices)}.")


def refuse_near_misses(given: Collection[str], *optional: str) -> None:
    """Refuse a name such as `camera_id` where the optional `camera` is absent.

    A misnamed optional column would otherwise be ignored, which would change the result without a word.
    """
    for name in optional:
        stem = next((stem for stem in ("cam", "split", "track") if name.startswith(stem)), name)
        near = [other for other in given if other.lower().startswith(stem) and other not in optional]
        if near and name not in given:
            raise ResightError(f"it has '{near[0]}' but no '{name}'. Rename it to that, or else take it out.")


def first_few(lines: Sequence[str], limit: int = 10) -> str:
    """An indented list for a message, cut short where it would fill the screen."""
    rest = [f"and {len(lines) - limit:,} more"] if len(lines) > limit else []
    return "".join(f"\n  {line}" for line in [*lines[:limit], *rest])
