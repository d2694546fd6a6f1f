import time

import pytest

from resight import ResightError
from resight.formats.times import parse_time, parse_zone, show_time


@pytest.mark.parametrize("zone", ["Europe/Berlin", "+02:00", "+0200", "UTC+2"])
def test_a_time_with_no_offset_is_read_in_the_given_zone(zone):
    assert (
        parse_time("2026-05-04 09:30", "--start", parse_zone(zone)).isoformat() == "2026-05-04T09:30:00+02:00"
    )


@pytest.mark.parametrize("clock", ["2026-10-25 02:30", "2026-03-29 02:30"])
def test_a_time_that_the_clocks_show_twice_or_never_is_refused(clock):
    with pytest.raises(ResightError, match="clocks change"):
        parse_time(clock, "--start", parse_zone("Europe/Berlin"))


@pytest.mark.parametrize("zone", ["Berlin", "Europe", "", "../../etc/passwd", "+25:00"])
def test_an_unknown_zone_is_refused(zone):
    with pytest.raises(ResightError, match="not a time zone"):
        parse_zone(zone)


@pytest.mark.parametrize(
    ("zone", "shown"),
    [("America/New_York", "2026-05-04 03:30:00-04:00"), ("UTC", "2026-05-04 09:30:00+02:00")],
)
def test_times_are_shown_in_the_computers_zone_or_on_a_server_as_entered(monkeypatch, zone, shown):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", zone)
        time.tzset()
        found = show_time(parse_time("2026-05-04T09:30+02:00", "--start"))
    time.tzset()
    assert found == shown
