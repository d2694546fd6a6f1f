"""What the names of a recorder's files and folders say about the camera and the time."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime

from resight.formats.times import parse_zone

# Year first only, since 04-05-2026 is April in some countries and May in others.
TIME_IN_NAME = re.compile(
    r"""(?<!\d)((?:19|20)\d\d) [-_./]? (\d\d) [-_./]? (\d\d)
        (?:(?P<iso>T)|[-_./ ]{0,3}|\ at\ ) (\d\d) [-_.:h/]? (\d\d) [-_.:m]? (\d\d)
        (?:\.?(\d{3}))? (?!\d)
        (?:[-_ ]?(?P<half>[AP]M)(?![a-z]))?
        (?:[-_ ]?? (?P<zone>
            (?<=\d)Z(?![a-z]) | (?:UTC|GMT) (?:[-+][01]?\d(?::?[0-5]\d)?(?!\d))?
            # Outside ISO 8601, a minus sign is more often a separator.
            | (?(iso)[-+]|\+) (?:0\d|1[0-4]) :? (?:00|30|45) (?!\d)
        ))?""",
    re.VERBOSE | re.IGNORECASE,
)
MONTHS = (
    "jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|"
    "sep(t|tember)?|oct(ober)?|nov(ember)?|dec(ember)?"
)
DAYS = "(mon|tues|wednes|thurs|fri|satur|sun|to|yester)day|mon|tue|wed|thu|fri|sat|sun"
NUMBERS = r"([\d\W_]|(?<=\d)(st|nd|rd|th))*"
# A date anywhere in a folder's name, with any time of day after it.
DATE = re.compile(
    r"""(?<!\d)(?<!\d\.)(?:
        (?:19|20)\d\d [-_.]? [01]\d [-_.]? [0-3]\d (?:[-_.T ]? \d\d (?:[-_.:]?\d\d){0,2} Z?)?
        | \d{4} [Y年년] \ ? \d\d? [M月월] (?:\ ? \d\d? [D日일] (?:\d\d? [H時时])?)?
        | \d\d?\.? \  [^\W\d_]{3,10}\.? \  (?:19|20)\d\d
        | (?:\d\d?|\d{4}) (?P<mark>[-_.]) \d\d? (?P=mark) (?:\d{4}|\d\d?)
    )(?!\.?\d)""",
    re.VERBOSE,
)
# A folder whose whole name is a year, a month, a week or a day: 2026, 2026-W19, 0504, 260504, "4th May".
PERIOD = re.compile(
    rf"""(19|20)\d\d ([-_.]? W? \d\d)? | \d\d [-_.] \d\d | (\d\d)? (0[1-9]|1[0-2]) [0-3]\d | \d{{8,}}
        | {NUMBERS} (({MONTHS}|{DAYS}|day|week) {NUMBERS})+""",
    re.VERBOSE | re.IGNORECASE,
)
# What is left of a range of dates, and the names of days and hours below a date's folder.
TIME_WORDS = re.compile(
    r"([\d\W_h]|from|to|until|[ap]m|date|time|hour|morning|afternoon|evening|night|[日時时])*", re.IGNORECASE
)
# A date in a path, and a file's name that is a time of day or, in a folder for each hour, the rest of one.
DAY_FOLDER = re.compile(r"(?<!\d)((?:19|20)\d\d)[-_./]?(\d\d)[-_./]?(\d\d)(?=/)(?:/(\d\d)(?=/))?")
CLOCK_NAME = re.compile(r"\d\d[-_.:h]?\d\d[-_.:m]?\d\d(?!\d)")
MINUTES_NAME = re.compile(r"\d\d[-_.m]\d\d(?!\d)")
# Folders that recorders, memory cards and people make whatever the camera.
GENERAL_FOLDER = re.compile(
    r"(video|record|recording|clip|download|segment|event|file|stream|cam|camera)s?|footage|media|data"
    r"|(export|backup|archive|disk|part)s?[\d\W_]*|mp4|dav"
    r"|dcim|\d{3}(media|gopro|apple|canon)|private|avchd|bdmv",
    re.IGNORECASE,
)
# Below a camera's folder, these are its streams of high and low resolution.
STREAM_FOLDER = re.compile(r"(main|sub)([-_ ]?stream)?", re.IGNORECASE)
CHANNEL = re.compile(r"(?<![a-z])(ch|channel|cam|camera)[-_ ]?(\d{1,3})(?!\d)", re.IGNORECASE)


def time_in_name(name: str) -> datetime | None:
    """The first date and time in a name. It has a zone only if the name states one.

    >>> str(time_in_name("ch1_20260504093000_20260504094000.mp4"))
    '2026-05-04 09:30:00'
    """
    for match in TIME_IN_NAME.finditer(name):
        digits = [*match.group(1, 2, 3, 5, 6, 7), match[8] or "0"]
        year, month, day, hour, minute, second, milliseconds = map(int, digits)
        if match["half"]:
            hour = hour % 12 + (12 if match["half"].upper() == "PM" else 0)
        with suppress(ValueError):
            zone = parse_zone(match["zone"])
            return datetime(year, month, day, hour, minute, second, 1000 * milliseconds, zone)
    return None


def time_in_path(folders: Sequence[str], name: str) -> datetime | None:
    """The time from a file whose name gives the time of day, and a folder above it the date.

    >>> str(time_in_path(["2026-05-04", "09", "door"], "30.10.mp4"))
    '2026-05-04 09:30:10'
    """
    if not (days := DAY_FOLDER.findall("/".join(folders) + "/")):
        return None
    year, month, day, hour = days[-1]
    if CLOCK_NAME.match(name):
        return time_in_name(f"{year}{month}{day} {name}")
    return time_in_name(f"{year}{month}{day} {hour}{name}") if hour and MINUTES_NAME.match(name) else None


def channel_in_name(name: str) -> str:
    """A recorder's channel, or empty text.

    >>> channel_in_name("NVR_CH01_main_20260504.dav"), channel_in_name("march1.mp4")
    ('ch1', '')
    """
    match = CHANNEL.search(name)
    return f"{match[1].lower()}{int(match[2])}" if match else ""


def camera_folders(folders: Sequence[str]) -> tuple[str, ...]:
    """Those of a path's folders that may name a camera, with any date taken out of their names.

    >>> camera_folders(["recordings", "2026", "05", "04", "door", "09"])
    ('door',)
    >>> camera_folders(["3", "yard_20260504"])
    ('3', 'yard')
    """
    names: list[str] = []
    below_date = False
    for folder in folders:
        name = "" if PERIOD.fullmatch(folder) else DATE.sub("", folder)
        if name != folder:
            name, below_date = name.strip("-_.() "), True
        # Below a date, a bare number is a month, a day or an hour.
        is_time = below_date and TIME_WORDS.fullmatch(name)
        if name and not (
            is_time or GENERAL_FOLDER.fullmatch(name) or (names and STREAM_FOLDER.fullmatch(name))
        ):
            names.append(name)
    return tuple(names)
