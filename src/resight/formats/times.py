"""Moments and ages as users write them. A moment always has a time zone."""

import re
from datetime import UTC, datetime, timedelta

from resight.errors import ResightError

UNITS = {"h": "hours", "d": "days", "w": "weeks"}


def parse_time(value: str | datetime, option: str) -> datetime:
    """
    >>> parse_time("2026-05-04 09:30+02:00", "--start").isoformat()
    '2026-05-04T07:30:00+00:00'
    """
    example = "Write it like 2026-05-04T09:30:00+02:00, or end it with Z for UTC."
    try:
        moment = value if isinstance(value, datetime) else datetime.fromisoformat(value.strip())
        if moment.utcoffset() is None:
            raise ResightError(f"{option} is '{value}', which has no time zone. {example}")
        return moment.astimezone(UTC)
    except (ValueError, OverflowError):
        raise ResightError(f"{option} is '{value}', which is not a time. {example}") from None


def parse_age(value: str | timedelta, option: str) -> timedelta:
    """
    >>> parse_age("36h", "--older-than")
    datetime.timedelta(days=1, seconds=43200)
    """
    if isinstance(value, timedelta) and value >= timedelta(0):
        return value
    if not (match := re.fullmatch(r"(\d{1,4}(?:\.\d+)?) ?([hdw])", str(value).strip())):
        raise ResightError(f"{option} is '{value}'. Give hours, days or weeks, as in 12h, 30d or 2w.")
    return timedelta(**{UNITS[match[2]]: float(match[1])})
