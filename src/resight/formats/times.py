"""Moments and ages as users write and read them. A moment always has a time zone."""

import re
import time
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from resight.errors import ResightError

UNITS = {"h": "hours", "d": "days", "w": "weeks"}


def parse_zone(value: str | tzinfo | None, option: str = "--timezone") -> tzinfo | None:
    """A time zone from its IANA name or its offset from UTC.

    >>> str(parse_zone("Europe/Berlin")), str(parse_zone("-05:00"))
    ('Europe/Berlin', 'UTC-05:00')
    """
    if not isinstance(value, str):
        return value
    name = value.strip()
    if name.upper() in ("UTC", "GMT", "Z"):
        return UTC
    if match := re.fullmatch(r"(?:UTC|GMT)?([+-])([01]?\d)(?::?([0-5]\d))?", name, re.IGNORECASE):
        offset = timedelta(hours=int(match[2]), minutes=int(match[3] or 0))
        return timezone(offset if match[1] == "+" else -offset)
    try:
        return ZoneInfo(name)
    except ZoneInfoNotFoundError, ValueError, OSError:
        raise ResightError(
            f"{option} is '{value}', which is not a time zone. "
            "Give a name such as Europe/Berlin, an offset such as +02:00, or UTC."
        ) from None


def in_zone(clock: datetime, zone: tzinfo) -> datetime | None:
    """The moment at which clocks in `zone` show `clock`, with a fixed offset from UTC.

    The result is None if they show it twice or never, as when summer time ends or begins.

    >>> in_zone(datetime(2026, 10, 25, 2, 30), ZoneInfo("Europe/Berlin")) is None
    True
    """
    before, after = (clock.replace(tzinfo=zone, fold=fold).utcoffset() for fold in (0, 1))
    return clock.replace(tzinfo=timezone(before)) if before is not None and before == after else None


def parse_time(value: str | datetime, option: str, zone: tzinfo | None = None) -> datetime:
    """An ISO 8601 time, which keeps its offset from UTC. One that has none is read in `zone`, if given.

    >>> parse_time("2026-05-04 09:30+02:00", "--start").isoformat()
    '2026-05-04T09:30:00+02:00'
    """
    example = "Write it like 2026-05-04T09:30:00+02:00, or end it with Z for UTC."
    try:
        moment = value if isinstance(value, datetime) else datetime.fromisoformat(value.strip())
        if (offset := moment.utcoffset()) is not None:
            # By way of UTC, which refuses a moment beyond the calendar's ends.
            return moment.astimezone(UTC).astimezone(timezone(offset))
        if zone is None:
            raise ResightError(f"{option} is '{value}', which has no time zone. {example}")
        if (placed := in_zone(moment, zone)) is None:
            raise ResightError(f"{option} is '{value}', in the hour in which the clocks change. {example}")
        return placed
    except ValueError, OverflowError:
        raise ResightError(f"{option} is '{value}', which is not a time. {example}") from None


def local_time(moment: datetime, zone: tzinfo | None = None) -> datetime:
    """`moment` in `zone`, or else in this computer's zone.

    Servers are set to UTC wherever their users live, so there a moment keeps the offset that it came with.
    """
    if zone is None and time.timezone == 0 and not time.daylight:
        return moment
    return moment.astimezone(zone)


def show_time(moment: datetime, zone: tzinfo | None = None) -> str:
    """A moment to the second, in the user's zone.

    >>> show_time(datetime(2026, 5, 4, 7, 30, tzinfo=UTC), ZoneInfo("Europe/Berlin"))
    '2026-05-04 09:30:00+02:00'
    """
    return local_time(moment, zone).isoformat(sep=" ", timespec="seconds")


def show_offset(seconds: float) -> str:
    """A position in a video, as players show it.

    >>> show_offset(3.42), show_offset(59.97), show_offset(3723.4)
    ('0:03.4', '1:00.0', '1:02:03.4')
    """
    minutes, tenths = divmod(round(seconds * 10), 600)
    hours, minutes = divmod(minutes, 60)
    start = f"{hours}:{minutes:02}" if hours else str(minutes)
    return f"{start}:{tenths / 10:04.1f}"


def parse_age(value: str | timedelta, option: str) -> timedelta:
    """A length of time in hours, days or weeks.

    >>> parse_age("36h", "--older-than")
    datetime.timedelta(days=1, seconds=43200)
    """
    if isinstance(value, timedelta) and value >= timedelta(0):
        return value
    if not (match := re.fullmatch(r"(\d{1,4}(?:\.\d+)?) ?([hdw])", str(value).strip())):
        raise ResightError(f"{option} is '{value}'. Give hours, days or weeks, as in 12h, 30d or 2w.")
    return timedelta(**{UNITS[match[2]]: float(match[1])})
