import errno
import os
import shutil
import time
from datetime import UTC, datetime, timedelta

import av
import pytest
from cameras import adding, until
from scenes import figure, record, scene

from resight import Gallery
from resight.ingest.live import faults, folders, retention
from resight.store.store import Store
from resight.video import container, growing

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
    whole, file = walk(tmp_path / "whole.ts", 2, seconds=6), recorder / "door" / "20260504090000.ts"
    with adding(store, recorder, follow=True, timezone="UTC", **models) as run:
        until(store.items)
        file.write_bytes(whole[: len(whole) // 2])
        (early,) = until(lambda: store.items(after="2026-05-04T09:00Z"))
        with file.open("ab") as opened:
            opened.write(whole[len(whole) // 2 :])
        until(lambda: store.items(after="2026-05-04T09:00:05Z"))
        file.rename(recorder / "door" / "done.ts")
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


@pytest.mark.parametrize("is_altered", [False, True])
def test_a_growing_video_is_read_whole_only_at_first_and_at_last(
    store, recorder, models, tmp_path, monkeypatch, is_altered
):
    """An alteration that no sample meets is found in the end, and makes the file a new recording."""

    def stored(column):
        return [row[0] for row in Store(store.path).query(f"SELECT {column} FROM recordings ORDER BY id")]

    whole, file = walk(tmp_path / "whole.ts", 1, seconds=14), recorder / "door" / "0001.ts"
    scans, scan = [], growing.scan_whole
    monkeypatch.setattr(growing, "scan_whole", lambda *a, **k: scans.append(a) or scan(*a, **k))
    monkeypatch.setattr(growing, "SAMPLES", 1)
    file.write_bytes(whole[: len(whole) * 3 // 4])
    with adding(store, recorder, follow=True, **models):
        until(lambda: stored("finished") == [True])
        with file.open("r+b", buffering=0) as opened:
            # The follower looks away while a byte of picture data changes and the rest is appended.
            at = opened.seek(len(whole) // 4 // 188 * 188 + 187)
            with monkeypatch.context() as patch:
                before = folders._file_at(file)
                patch.setattr(folders, "_file_at", lambda _: before)
                opened.write(bytes([whole[at] ^ is_altered]) + whole[at + 1 :])
        until(lambda: store.items()[0].last > 13)
        assert (len(scans), stored("stat_hash")) == (1, [None])
        monkeypatch.setattr(folders, "SETTLED_SECONDS", 0)
        until(lambda: stored("stat_hash AND finished")[-1])
    assert [item.gone for item in store.items()] == ([True, False] if is_altered else [False])
    assert not growing.is_followed(file)


@pytest.mark.parametrize("seconds_old", [0, DAY])
@pytest.mark.parametrize("good_openings", [0, 1])
def test_a_file_is_tried_again_after_a_passing_fault(
    store, recorder, models, monkeypatch, caplog, seconds_old, good_openings
):
    def open_badly(path, open_well=container._open):
        openings.append(path)
        if good_openings < len(openings) <= good_openings + 2:
            raise av.error.OSError(errno.EIO, "Input/output error")
        return open_well(path)

    walk(video := recorder / "door" / "0001.mkv", 1)
    scene({}).save(recorder / "empty.png")
    age(video, seconds_old)
    openings = []
    caplog.set_level("INFO", "resight")
    monkeypatch.setattr(container, "_open", open_badly)
    monkeypatch.setattr(faults, "FIRST_RETRY", 0.1)
    with adding(store, recorder, follow=True, pictures="scenes", **models) as run:
        until(store.items)
        until(lambda: not seconds_old or "could be read this time" in caplog.text)
    (message,) = run.result().skipped
    assert "finds nobody" in message
    assert caplog.text.count("Input/output error") == bool(seconds_old)


def test_sequence_folders_are_added_once_they_are_complete(store, recorder, models, tmp_path, monkeypatch):
    monkeypatch.setattr(folders, "SEQUENCE_SECONDS", 0.3)
    for who, name in enumerate(("old", "new"), start=1):
        (tmp_path / name / "img1").mkdir(parents=True)
        for number in range(1, 16):
            scene({who: (20 + 2 * number, 50)}).save(tmp_path / name / "img1" / f"{number:06}.png")
    for path in [(old := (tmp_path / "old").rename(recorder / "old")), *old.rglob("*")]:
        age(path, DAY)
    with adding(store, recorder, follow=True, **models) as run:
        until(store.items)
        (tmp_path / "new").rename(recorder / "new")
        until(lambda: len(store.items()) == 2)
    assert ({item.source[-3:] for item in store.items()}, run.result().skipped) == ({"old", "new"}, [])


def test_footage_that_arrives_too_old_to_keep_is_reported_once(store, recorder, models, tmp_path, caplog):
    def arrive(name, who, seconds_old=0):
        walk(tmp_path / name, who)
        age(tmp_path / name, seconds_old)
        (tmp_path / name).rename(recorder / "door" / name)

    def erased():
        return Store(store.path).query("SELECT sum(removed_items) FROM recordings")[0][0]

    with adding(store, recorder, follow=True, keep=timedelta(seconds=20), timezone="UTC", **models):
        for who in (1, 2):
            arrive(f"2009050408000{who}.mkv", who)
            until(lambda who=who: erased() == who)
            arrive(f"{who}.mkv", 3, DAY)
            until(lambda: "is dated" in caplog.text)
    assert caplog.text.count("check the recorder's clock") == caplog.text.count("is dated") == 1
    assert "20090504080001.mkv starts at 2009-05-0" in caplog.text


def test_footage_that_ages_in_the_store_is_erased_with_no_warning(store, recorder, models, caplog):
    walk(recorder / "a.mkv", 1)
    store.add(recorder, start=datetime.now(UTC) - timedelta(seconds=2), **models)
    late = (store.items()[0].added - store.items()[0].start).total_seconds()
    until(lambda: store.add(recorder, keep=timedelta(seconds=late)).erased)
    assert "clock" not in caplog.text
