"""One spelling for a label that typists, file systems and spreadsheets write in several ways."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable

from resight.data.samples import JUNK

# As text, as a spreadsheet's float, and as MARS pads it.
JUNK_SPELLING = re.compile(r"0*-0*1(\.0+)?")
WHOLE_NUMBER = re.compile(r"0*(\d+)(\.0+)?")


def camera_key(camera: str) -> str:
    """A form of a camera's name that ignores case, spacing, accents' encoding and a number's padding.

    >>> camera_key("Front  DOOR"), camera_key("03"), camera_key("3.0")
    ('front door', '3', '3')
    """
    text = " ".join(_composed(camera).casefold().split())
    number = WHOLE_NUMBER.fullmatch(text)
    return number[1] if number else text


def camera_spellings(cameras: Iterable[str]) -> dict[str, str]:
    """For each camera name, the first spelling of that camera.

    >>> camera_spellings(["door", "yard", "DOOR"])["DOOR"]
    'door'
    """
    return _first_spellings(cameras, camera_key)


def identity_spellings(identities: Iterable[str]) -> dict[str, str]:
    """For each identity, the first spelling that looks the same in print, or `JUNK` for any form of -1."""
    spellings = _first_spellings(identities, _composed)
    return {name: JUNK if JUNK_SPELLING.fullmatch(name) else first for name, first in spellings.items()}


def differing_by_case(identities: Iterable[str]) -> list[str]:
    """A line for each group of identities that differ only in case, and so may be one person.

    >>> differing_by_case(["Ann", "bo", "ann"])
    ["'Ann' and 'ann'"]
    """
    groups = defaultdict(list)
    for identity in sorted(set(identities)):
        groups[identity.casefold()].append(f"'{identity}'")
    return [" and ".join(group) for group in groups.values() if len(group) > 1]


def _composed(label: str) -> str:
    """macOS writes an accented letter in a file's name as two characters, and most keyboards as one."""
    return unicodedata.normalize("NFC", label.strip())


def _first_spellings(labels: Iterable[str], key: Callable[[str], str]) -> dict[str, str]:
    first: dict[str, str] = {}
    return {label: first.setdefault(key(label), label.strip()) for label in dict.fromkeys(labels)}
