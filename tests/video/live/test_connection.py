from resight.video.live import connection
from resight.video.live.connection import Backlog, Packet, WallClock


def waiting(backlog):
    return list(iter(lambda: backlog.take(0), None))


def test_packets_that_nobody_takes_give_way_to_a_later_keyframe():
    backlog = Backlog()
    for number in range(5, 1000):
        backlog.put(Packet(number / 10, number % 10 == 0, b"x"))
    left = waiting(backlog)
    assert left[0].is_key and left[-1].time == 99.9 and len(left) <= 30 and backlog.drops


def test_a_stream_without_keyframes_is_bounded_too(monkeypatch):
    monkeypatch.setattr(connection, "MOST_BYTES", 100)
    backlog = Backlog()
    for number in range(1000):
        backlog.put(Packet(number / 10, number == 0, b"x"))
    assert waiting(backlog) == []


def test_times_follow_our_clock_when_the_cameras_drifts_either_way():
    for pace in (0.999, 1.001):
        clock = WallClock()
        errors = [clock.time_of(pace * now, now + 0.3 * (now % 2)) - now for now in range(10_000)]
        assert max(map(abs, errors)) < 0.05
