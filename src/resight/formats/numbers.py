"""Short lists of numbers as users type them."""

import re
from contextlib import suppress

from resight.errors import ResightError


def parse_numbers[Number: (int, float)](
    option: str, text: str, example: str, kind: type[Number]
) -> list[Number]:
    """As many numbers as `example` has, separated by commas or by x.

    >>> parse_numbers("--size", "384x128", "256x128", int)
    [384, 128]
    """
    pieces, wanted = (re.split("[,xX×]", each) for each in (text, example))
    with suppress(ValueError):
        if len(pieces) == len(wanted):
            return [kind(piece) for piece in pieces]
    raise ResightError(f"{option} is '{text}'. Give {len(wanted)} numbers, as in {example}.")


def parse_box(text: str) -> tuple[float, float, float, float]:
    """A box's left, top, width and height."""
    x, y, width, height = parse_numbers("The box X,Y,W,H", text, "40,10,64,128", float)
    return x, y, width, height
