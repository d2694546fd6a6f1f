import os
import shutil
import time
from datetime import UTC, datetime, timedelta

import av
import pytest
from cameras import adding, until
from scenes import figure, record, scene

from resight import Gallery
from resight.ingest.live import folders, retention
from resight.store.store import Store

DAY = 86_400


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.setattr(folders, "SCAN_SECONDS", 0.1)
    return Gallery(tmp_path / "store")


@pytest.fixture
def recorder(tmp_path):
    (tmp_path / "recorder" / "door").mkdir(parents=True)
    return tmp_path / "recorder"


def walk(path, who, seconds=2):
    """The bytes of a video in which one figure walks."""
    return record(path, [scene({who: (20 + 2 * n, 50)}) for n in range(5 * seconds)], rate=5).read_bytes()


def age(path, seconds):
    os.utime(path, (time.time() - seconds,) * 2)


def test_files_are_added_as_they_appear_and_grow(store, recorder, models, tmp_path):
    walk(old := recorder / "door" / "20260504080000.mkv", 1)
    age(old, DAY)
    whole, growing = walk(tmp_path / "whole.ts", 2, seconds=6), recorder / "door" / "20260504090000.ts"
    with adding(store, recorder, follow=True, timezone="UTC", **models) as run:
        until(store.items)
        growing.write_bytes(whole[: len(whole) // 2])
        (early,) = until(lambda: store.items(after="2026-05-04T09:00Z"))
        with growing.open("ab") as file:
            file.write(whole[len(whole) // 2 :])
        until(lambda: store.items(after="2026-05-04T09:00:05Z"))
        growing.rename(recorder / "door" / "done.ts")
        until(lambda: store.items(source=recorder / "door" / "done.ts"))
    assert [(item.camera, item.time.hour) for item in store.items()] == [("door", 8), ("door", 9)]
    assert store.items()[1].id == early.id and (run.result().added, run.result().skipped) == (2, [])


def test_an_unfinished_file_waits_and_one_that_stays_broken_is_listed(store, recorder, models, tmp_path):
    whole = walk(tmp_path / "whole.mp4", 1)
    for name in ("closed.mp4", "crashed.mp4"):
        (recorder / name).write_bytes(whole[: whole.index(b"moov") - 4])
    figure(2).save(recorder / "snap.png")
    with adding(store, recorder, follow=True, **models) as run:
        until(store.items)
        (recorder / "closed.mp4").write_bytes(whole)
        until(lambda: len(store.items()) == 2)
    (message,) = run.result().skipped
    assert "crashed.mp4" in message
    assert [item.time for item in store.items()] == [None, None]


def test_a_video_with_no_time_that_is_being_recorded_gets_the_clock(store, recorder, models):
    with adding(store, recorder, follow=True, **models), av.open(recorder / "0001.ts", "w") as container:
        container.flags |= av.container.Flags.flush_packets.value
        stream = container.add_stream("mpeg4", rate=5, width=320, height=240, options={"qmax": "2"})
        until(store.info)
        began, lag = datetime.now(UTC), 0.0
        for number in range(600):
            time.sleep(max(number / 5 - (datetime.now(UTC) - began).total_seconds(), 0))
            container.mux(stream.encode(av.VideoFrame.from_image(scene({1: (20 + number % 200, 50)}))))
            # On a busy computer this recorder falls behind the clock, and its video seems to start later.
            lag = max(lag, (datetime.now(UTC) - began).total_seconds() - number / 5)
            if any(item.time for item in store.items()):
                break
    assert -2 < (store.items()[0].start - began).total_seconds() < 2 + lag


def test_files_that_keep_erased_do_not_come_back_and_are_forgotten_in_time(
    store, recorder, models, monkeypatch
):
    monkeypatch.setattr(retention, "EXPIRED_FILES_KNOWN", 1)
    for number in range(1, 5):
        figure(number).save(recorder / f"{number}.png")
    store.add(recorder, **models)
    store.remove(source=recorder / "1.png")
    time.sleep(1)
    assert store.add(recorder, keep=timedelta(seconds=1)).erased == 3
    assert Store(store.path).query("SELECT count(*) FROM recordings") == [(2,)]
    walk(recorder / "old.mkv", 1)
    for path in recorder.glob("*.*"):
        age(path, 2 * DAY)
    with adding(store, recorder, follow=True, keep="1d", **models):
        shutil.copyfile(recorder / "1.png", recorder / "removed.png")
        figure(5).save(recorder / "5.png")
        until(store.items)
    assert [item.source[-5:] for item in store.items()] == ["5.png"]
    assert len(list(recorder.glob("*.*"))) == 7
