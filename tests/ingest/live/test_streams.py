import errno
import json
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import pytest
from cameras import Camera, adding, free_port, until
from scenes import figure
from tiny import toy_model

import resight
from resight import Gallery, ResightError
from resight.cases.moments import NoRecording, track_clip
from resight.formats.addresses import parse_address
from resight.ingest.commit import Outcome, commit
from resight.ingest.extract import Batch
from resight.ingest.live import streams
from resight.ingest.live.cameras import Stream
from resight.store.items import Entry, Item, embed_entries, encode_crop
from resight.store.packs import Packs
from resight.store.store import Store
from resight.store.writer import open_or_create, writing
from resight.video.detector import Detector

LEFT, RIGHT = (20, 50), (220, 50)
SLACK = timedelta(seconds=1)


@pytest.fixture
def store(tmp_path):
    return Gallery(tmp_path / "store")


@pytest.fixture
def camera():
    with Camera() as made:
        yield made


def now():
    return datetime.now(UTC)


def watched(store):
    return store.info()["streams"]


def test_a_person_is_found_while_they_stay_and_keeps_one_item_on_the_clock(store, camera, models):
    with adding(store, camera.url, camera="door", **models) as run:
        until(lambda: watched(store))
        came, camera.places = now(), {1: LEFT, 2: RIGHT}
        early = until(lambda: len(items := store.items()) == 2 and items)
        assert resight.search(figure(2), store)[0].item.box[0] == pytest.approx(RIGHT[0], abs=4)
        until(lambda: min(item.end for item in store.items()) > max(item.end for item in early))
        left, camera.places = now(), {}
    assert {item.id for item in store.items()} == {item.id for item in early}
    for item in store.items():
        assert came - SLACK < item.time < item.end < left + SLACK
        assert (item.camera, item.source, item.live, item.gone) == ("door", camera.url, True, False)
    assert run.result().added == 2 and run.result().streams[0].gaps == 0
    with pytest.raises(NoRecording, match="live stream"):
        track_clip(opened := Store(store.path), opened.entry(early[0].id), (0, 1))


def test_someone_removed_while_in_view_stays_out_and_others_still_come(store, camera, models):
    camera.places = {1: LEFT}
    with adding(store, camera.url, **models):
        until(store.items)
        assert store.remove(source=camera.url.replace("//", "//anyone:anything@")) == 1
        camera.places = {1: LEFT, 2: RIGHT}
        until(store.items)
    assert [round(item.box[0], -1) for item in store.items()] == [RIGHT[0]]
    assert store.remove(source=camera.url) == 1
    assert not watched(store) and str(camera.port).encode() + b"/live" not in contents(store.path)


def contents(folder):
    return b"".join(file.read_bytes() for file in folder.rglob("*") if file.is_file())


def test_a_camera_that_is_down_at_first_or_stalls_leaves_gaps(store, models, monkeypatch):
    monkeypatch.setattr("resight.video.live.connection.STALL_SECONDS", 2.5)
    port = free_port()
    with adding(store, f"rtsp://127.0.0.1:{port}/live", **models) as run:
        until(lambda: watched(store))
        with Camera(port=port) as camera:
            camera.places = {1: LEFT}
            until(store.items)
            stalled, camera.is_stalled = now(), True
            until(lambda: sum(request.startswith("PLAY") for request in camera.requests) > 1)
            camera.is_stalled = False
            until(lambda: len(store.items()) == 2)
    gaps = watched(store)[0]["gaps"]
    assert len(gaps) == 2 and run.result().streams[0].gaps >= 1
    start, end = map(datetime.fromisoformat, gaps[-1].values())
    assert stalled - 4 * SLACK < start < stalled + SLACK < end


def test_a_long_stay_goes_on_through_a_new_recording_resolution_and_model(
    store, camera, models, monkeypatch, tmp_path
):
    monkeypatch.setattr(streams, "LONGEST_STRETCH", 2.0)
    camera.places = {1: LEFT}
    with adding(store, camera.url, **models):
        until(lambda: Store(store.path).links())
        store.reindex(toy_model(tmp_path, bands=4))
        camera.size, camera.places = (480, 272), {2: (380, 100)}
        until(lambda: any(item.box[0] > 350 for item in store.items()))
    assert watched(store)[0]["gaps"] == []
    assert resight.search(figure(2), store)[0].item.box[0] > 350


def test_slow_analysis_looks_less_often_and_says_so(store, camera, models, monkeypatch, caplog):
    looks = streams.live_tracks

    def slowly(frames, *rest):
        return looks((time.sleep(1.5) or frame for frame in frames), *rest)

    monkeypatch.setattr(streams, "live_tracks", slowly)
    monkeypatch.setattr(streams.log, "propagate", True)
    with adding(store, camera.url, **models) as run:
        until(lambda: "falling behind" in caplog.text)
        came, camera.places = now(), {1: LEFT}
        (item,) = until(store.items)
    assert item.time >= came - SLACK
    assert run.result().streams[0].looks_skipped > 0


def test_keep_erases_meanwhile_and_leaves_nothing_behind(store, camera, models, query, monkeypatch):
    monkeypatch.setattr(streams, "LONGEST_STRETCH", 2.0)
    store.add(query, start="2020-01-01T00:00Z", model=models["model"])
    camera.places = {1: LEFT}
    with adding(store, camera.url, keep=timedelta(seconds=2), **models) as run:
        first = until(lambda: [item for item in store.items() if item.live])[0]
        camera.places = {}
        until(lambda: not store.items() and datetime.fromisoformat(watched(store)[0]["first"]) > first.time)
    assert run.result().erased == run.result().added + 1
    assert sum(pack.stat().st_size for pack in store.path.rglob("*.pack")) == 0


def test_tracks_wait_while_the_disk_is_full(store, camera, models, monkeypatch):
    append, refusals = Packs.append, []

    def append_later(*arguments):
        if len(refusals) < 2:
            camera.places = {}
            refusals.append(arguments)
            raise OSError(errno.ENOSPC, "No space left on device")
        return append(*arguments)

    monkeypatch.setattr(Packs, "append", append_later)
    monkeypatch.setattr("resight.ingest.live.session.RETRY_SECONDS", 0.5)
    camera.places = {1: LEFT}
    with adding(store, camera.url, **models) as run:
        until(store.items)
    assert len(store.items()) == run.result().added == 1 and len(refusals) == 2


def test_equal_tracks_from_one_address_are_items_of_their_own_and_commit_once(store, models):
    opened = open_or_create(store.path, models["model"])
    item = Item("", "rtsp://door/live", "", None, now(), [0, 0, 64, 128], track=1)
    batch = Batch(embed_entries(opened.model, [Entry(item, None, [encode_crop(figure(1))])]), "")
    jobs = [streams.plan_stretch(Stream(name, parse_address(item.file)), 1e9) for name in ("a", "b")]
    for _ in range(2):
        with writing(opened) as writer:
            commit(writer, [(job, batch, Outcome()) for job in jobs])
    assert store.info()["cameras"] == {"a": 1, "b": 1}


def test_a_failing_detector_ends_the_run(store, camera, models, monkeypatch):
    def fail(*_, **__):
        raise ResightError("It broke.")

    monkeypatch.setattr(Detector, "detect", fail)
    with pytest.raises(ResightError, match="It broke"):
        store.add(camera.url, **models)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stores_the_open_tracks_and_no_password_shows(store, models, tmp_path, number):
    with Camera(("admin", "s3cret/@#é%41")) as door, Camera(("admin", "right")) as yard:
        door.places = {1: LEFT}
        (tmp_path / "site.toml").write_text(
            f'[cameras.door]\nurl = "{door.url}?token=s3cret"\nuser = "admin"\npassword = "s3cret/@#é%41"\n'
            f'[cameras.yard]\nurl = "{yard.url.replace("//", "//admin:s3cret@")}"\n',
            encoding="utf-8-sig",
        )
        options = [f"--{name}={value}" for name, value in models.items()]
        command = [sys.executable, "-m", "resight", "gallery", "add", store.path, tmp_path / "site.toml"]
        with subprocess.Popen([*command, *options, "--json"], stdout=-1, stderr=-1) as process:
            try:
                (early,) = until(store.items)
                time.sleep(1.2)
            finally:
                process.send_signal(number)
                out, err = process.communicate(timeout=60)
                print(err.decode())
    assert process.returncode == 0
    (item,) = store.items()
    assert item.end > early.end and item.source == f"{door.url}#door"
    assert json.loads(out)["added"] == 1 and "user and password" in json.loads(out)["skipped"][0]
    assert b"s3cret" not in out + err + contents(store.path)
    assert sum("Authorization" in request for request in yard.requests) <= 2


@contextmanager
def mediamtx(folder, port, source):
    """A real RTSP server that passes `source` on, behind a password. It is killed at the end."""
    settings = {
        **dict.fromkeys(("rtmp", "hls", "webrtc", "srt"), False),
        "rtspAddress": f"127.0.0.1:{port}",
        "rtspTransports": ["tcp"],
        "rtspAuthMethods": ["digest"],
        "authInternalUsers": [{"user": "admin", "pass": "p@ss#1", "permissions": [{"action": "read"}]}],
        "paths": {"door": {"source": source, "rtspTransport": "tcp"}},
    }
    (folder / "mediamtx.yml").write_text(json.dumps(settings))
    with subprocess.Popen(["mediamtx", folder / "mediamtx.yml"], cwd=folder) as server:
        try:
            yield
        finally:
            server.kill()


@pytest.mark.skipif(not shutil.which("mediamtx"), reason="MediaMTX is not installed")
def test_a_real_server_is_killed_and_restarted(store, camera, models, tmp_path):
    port, camera.places = free_port(), {1: LEFT}
    with adding(store, f"rtsp://admin:p@ss#1@127.0.0.1:{port}/door", camera="door", **models):
        with mediamtx(tmp_path, port, camera.url):
            until(store.items)
            with pytest.raises(ResightError, match="user and password"):
                store.add(f"rtsp://admin:wrong@127.0.0.1:{port}/door", **models)
        killed, camera.places = now(), {2: RIGHT}
        time.sleep(1)
        with mediamtx(tmp_path, port, camera.url):
            until(lambda: len(store.items()) == 2)
    before, after = store.items()
    start, end = map(datetime.fromisoformat, watched(store)[0]["gaps"][-1].values())
    assert before.end <= start + timedelta(seconds=0.01) and start < killed < end <= after.time
