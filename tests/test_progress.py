from itertools import pairwise
from types import SimpleNamespace

from resight import progress


def lines_of_work(seconds, monkeypatch, capsys):
    """What a log gets from work that reports once a second."""
    clock = SimpleNamespace(now=0)
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: clock.now))
    with progress.progress_bar("door.mp4", seconds) as show:
        for second in range(seconds):
            clock.now = second
            show(second, f"frame {second}")
    return capsys.readouterr().err.splitlines()


def test_short_work_writes_nothing_to_a_log(monkeypatch, capsys):
    assert lines_of_work(9, monkeypatch, capsys) == []


def test_long_work_writes_a_line_now_and_then(monkeypatch, capsys):
    assert lines_of_work(25, monkeypatch, capsys) == [
        "door.mp4: 40%, 0:00:15 left, frame 10",
        "door.mp4: 80%, 0:00:05 left, frame 20",
    ]
    seconds = [int(line.split()[-1]) for line in lines_of_work(8 * 3600, monkeypatch, capsys)]
    assert len(seconds) < 150
    assert max(later - earlier for earlier, later in pairwise(seconds)) <= 300
