"""A recording is its content: what a store does when files are overwritten, grow, move or were removed."""

import shutil
from dataclasses import astuple
from datetime import UTC, datetime
from itertools import product

import pytest
from PIL import Image
from recorder import SIZE, both, boxes, left_edge, record
from scenes import outline_detector, scene
from scenes import record as record_scenes

from resight import Gallery, ResightError
from resight.ingest import adding, extract
from resight.ingest.recognition import recording_path
from resight.ingest.scenes import PeopleFinder
from resight.store.store import Store
from resight.store.writer import open_or_create
from resight.video import identity, tracking
from resight.video.mot import BoxFile

NINE = datetime(2026, 5, 4, 9, tzinfo=UTC)


@pytest.fixture
def store(toy, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    open_or_create(tmp_path / "store", toy)
    return Gallery(tmp_path / "store")


@pytest.fixture
def starts(monkeypatch):
    """The second from which each analysis reads its video."""
    asked, read = [], tracking.read_frames
    monkeypatch.setattr(tracking, "read_frames", lambda *a, **k: asked.append(k["start"]) or read(*a, **k))
    return asked


def detect(monkeypatch, file, video):
    """Let the default detector find the boxes of this file. Its track numbers are then not to be trusted."""
    monkeypatch.setattr(PeopleFinder, "detector", property(lambda _: BoxFile(file, video)))


def counts(result):
    return astuple(result)[:5]


def test_an_overwritten_video_is_a_new_recording_and_the_old_one_stays(store, tmp_path):
    door, tracks = tmp_path / "door.mp4", both(tmp_path / "boxes.txt")
    store.add(record(door), boxes=tracks, camera="door", start=NINE)
    monday = store.items()
    assert counts(store.add(record(door, cast=(3, 4)), boxes=tracks)) == (2, 0, 0, 0, 0)
    items = store.items()
    assert [item.id for item in items[:2]] == [item.id for item in monday]
    assert [(item.camera, item.time, item.gone) for item in items] == [
        *[("door", NINE, True)] * 2,
        *[("door", None, False)] * 2,
    ]
    assert [recording_path(Store(store.path), item) for item in items[1:3]] == [None, door]


def test_a_grown_video_keeps_its_labels_and_removals(store, tmp_path):
    video = record(tmp_path / "rec.ts")
    video.write_bytes(video.read_bytes()[:-100])
    store.add(video, boxes=both(tmp_path / "short.txt", 20), start=NINE)
    kept, removed = store.items()
    store.remove(removed.id)
    assert store.add(record(video, frames=80), boxes=both(tmp_path / "long.txt", 80)).kept_out == 1
    assert [(item.id, item.time, item.last) for item in store.items()] == [(kept.id, NINE, 7.9)]


def test_a_video_that_lost_its_only_track_still_has_its_labels_when_it_grows(store, tmp_path):
    video = record(tmp_path / "rec.ts")
    store.add(video, boxes=boxes(tmp_path / "a.txt", (1, 1, 1, 20)), camera="door", start=NINE)
    store.remove(store.items()[0].id)
    store.add(record(video, frames=80), boxes=boxes(tmp_path / "a.txt", (1, 1, 1, 20), (2, 2, 50, 80)))
    assert [(item.track, item.camera, item.start) for item in store.items()] == [(2, "door", NINE)]


@pytest.mark.parametrize("detected", [False, True])
def test_only_the_new_part_of_a_grown_video_is_analysed(store, tmp_path, starts, monkeypatch, detected):
    video, tracks = tmp_path / "rec.ts", tmp_path / "boxes.txt"
    detect(monkeypatch, tracks, video)
    options = {} if detected else {"boxes": tracks}
    boxes(tracks, (1, 1, 1, 10), (2, 2, 1, 60))
    store.add(record(video, frames=60), **options)
    ended, going_on = store.items()
    # A detector that resumes counts from 1 again.
    boxes(
        tracks,
        *([(1, 2, 1, 80), (2, 1, 65, 80)] if detected else [(1, 1, 1, 10), (2, 2, 1, 80), (3, 1, 65, 80)]),
    )
    assert counts(store.add(record(video, frames=80), **options)) == (1, 1, 1, 0, 0)
    assert starts == [0, pytest.approx(3, abs=0.11)]
    first, second, third = store.items()
    assert (first, second.id, second.first, second.last, third.track) == (ended, going_on.id, 0, 7.9, 3)
    entry = Store(store.path).entry(second.id)
    assert (len(entry.crops), len(entry.vectors), entry.boxes[[0, -1], 0].tolist()) == (6, 6, [0, 7.9])


def test_a_removed_person_who_walks_on_into_the_new_part_stays_out(store, tmp_path, monkeypatch):
    video, tracks = tmp_path / "rec.ts", both(tmp_path / "boxes.txt", 50)
    detect(monkeypatch, tracks, video)
    store.add(record(video, frames=50))
    kept, removed = store.items()
    store.remove(removed.id)
    boxes(tracks, (1, 2, 1, 80), (2, 1, 1, 80))
    assert counts(store.add(record(video, frames=80))) == (0, 1, 0, 1, 0)
    assert [(item.id, item.last) for item in store.items()] == [(kept.id, 7.9)]


def test_a_removed_person_stays_out_however_often_the_file_grows(store, tmp_path, monkeypatch):
    video, tracks = tmp_path / "rec.ts", tmp_path / "boxes.txt"
    detect(monkeypatch, tracks, video)
    for length in (10, 50, 80):
        both(tracks, length)
        store.add(record(video, frames=length))
        if length == 10:
            store.remove(store.items()[0].id)
    assert [(item.first, item.last) for item in store.items()] == [(0, 7.9)]


def test_a_removed_person_does_not_return_through_swapped_track_numbers(store, tmp_path):
    video = record(tmp_path / "door.mp4")
    store.add(video, boxes=both(tmp_path / "boxes.txt"))
    removed, kept = store.items()
    store.remove(removed.id)
    store.add(
        video, boxes=boxes(tmp_path / "b.txt", (1, 1, 1, 12), (1, 2, 13, 30), (2, 2, 1, 12), (2, 1, 13, 30))
    )
    assert store.items() == [kept]


def test_someone_who_was_once_mixed_up_with_a_removed_person_can_be_added(store, tmp_path):
    video = record(tmp_path / "door.mp4")
    store.add(video, boxes=boxes(tmp_path / "a.txt", (1, 1, 1, 12)))
    store.remove(store.items()[0].id)
    assert store.add(video, boxes=boxes(tmp_path / "b.txt", (1, 1, 1, 12), (1, 2, 13, 30))).kept_out == 1
    assert counts(store.add(video, boxes=both(tmp_path / "c.txt"))) == (1, 0, 0, 1, 0)


def test_boxes_for_only_the_new_part_leave_the_earlier_tracks(store, tmp_path):
    store.add(record(tmp_path / "rec.ts"), boxes=both(tmp_path / "boxes.txt"))
    before = store.items()
    later = boxes(tmp_path / "later.txt", (1, 2, 41, 80))
    assert counts(store.add(record(tmp_path / "rec.ts", frames=80), boxes=later)) == (1, 0, 2, 0, 0)
    assert (store.items()[:2], store.add("rec.ts", boxes=later).unchanged) == (before, 3)


@pytest.mark.parametrize("degrees", [90, 180, 270])
def test_a_removed_track_stays_out_under_another_rotation_tag(store, tmp_path, degrees):
    video = record(tmp_path / "door.mp4")
    store.add(video, boxes=both(tmp_path / "boxes.txt"))
    removed, other = store.items()
    store.remove(removed.id)
    lines = []
    for frame, lane in product(range(30), (1, 2)):
        mask = Image.new("1", SIZE)
        mask.paste(1, (left_edge(lane, frame), 16, left_edge(lane, frame) + 64, 144))
        left, top, right, bottom = mask.rotate(degrees, expand=True).getbbox()
        lines.append(f"{frame + 1},{lane},{left},{top},{right - left},{bottom - top},1\n")
    record(video, rotation=degrees)
    for kept in (lines, lines[:-2]):
        (tmp_path / "turned.txt").write_text("".join(kept))
        assert store.add(video, boxes="turned.txt").kept_out == 1
        assert [(item.id, item.track) for item in store.items()] == [(other.id, 2)]


def test_a_video_can_be_removed_whole_after_its_last_track_went(store, tmp_path):
    video = record(tmp_path / "rec.ts", frames=80)
    store.add(video, boxes=boxes(tmp_path / "early.txt", (1, 1, 1, 20)))
    assert [store.remove(store.items()[0].id), store.remove(source=video)] == [1, 0]
    assert store.add(video, boxes=boxes(tmp_path / "late.txt", (2, 2, 41, 80))).added == 0


@pytest.mark.parametrize("how", [{"source": "rec.ts"}, {"older_than": "0h"}])
def test_a_video_removed_whole_stays_out_whatever_its_boxes(store, tmp_path, how):
    video = record(tmp_path / "rec.ts", frames=80)
    store.add(video, boxes=boxes(tmp_path / "early.txt", (1, 1, 1, 20)))
    assert store.remove(**how) == 1
    assert store.add(video, boxes=boxes(tmp_path / "late.txt", (2, 2, 41, 80))).kept_out == 1
    assert store.items() == []
    assert store.add(video, boxes=tmp_path / "late.txt", restore=True).added == 1


def test_what_a_recorder_appends_after_a_removal_by_age_is_new(store, tmp_path):
    video = record(tmp_path / "rec.ts")
    store.add(video, boxes=both(tmp_path / "boxes.txt"), camera="door")
    store.remove(older_than="0h")
    store.add(record(video, frames=80), boxes=boxes(tmp_path / "boxes.txt", (1, 1, 1, 30), (3, 2, 50, 80)))
    assert [(item.track, item.camera) for item in store.items()] == [(3, "door")]


@pytest.mark.parametrize("codec", ["libx264", "mpeg4"])
@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("tagged.mp4", {"title": "Monday"}),
        ("longer.mp4", {"frames": 80}),
        ("shorter.mp4", {"frames": 15}),
        ("other.mkv", {}),
    ],
)
def test_a_removed_video_stays_out_in_any_form(store, tmp_path, codec, name, changes):
    tracks = both(tmp_path / "boxes.txt", 12)
    store.add(record(tmp_path / "door.mp4", codec=codec), boxes=tracks)
    store.remove(source="door.mp4")
    assert counts(store.add(record(tmp_path / name, codec=codec, **changes), boxes=tracks)) == (0, 0, 0, 2, 0)


@pytest.mark.parametrize("how", [{"source": "door.mp4"}, {"older_than": "0h"}])
def test_a_clip_cut_from_a_removed_video_stays_out(store, tmp_path, how):
    store.add(record(tmp_path / "door.mp4", frames=60), boxes=both(tmp_path / "boxes.txt", 20))
    store.remove(**how)
    assert store.add(record(tmp_path / "clip.mkv", frames=50, skip=30), boxes="boxes.txt").kept_out == 2
    assert store.add("clip.mkv", boxes="boxes.txt", restore=True).added == 2
    assert store.add("door.mp4", boxes="boxes.txt").added == 0


def test_a_removed_clip_stays_out_of_the_video_that_it_was_cut_from(store, tmp_path):
    store.add(record(tmp_path / "clip.mkv", frames=50, skip=30), boxes=both(tmp_path / "boxes.txt", 20))
    store.remove(source="clip.mkv")
    tracks = boxes(tmp_path / "boxes.txt", (1, 1, 1, 30), (2, 1, 35, 45), (3, 1, 52, 60))
    assert store.add(record(tmp_path / "door.mp4", frames=60), boxes=tracks).kept_out == 1
    assert [item.track for item in store.items()] == [1, 3]


def test_a_removed_track_stays_out_of_a_clip(store, tmp_path):
    store.add(record(tmp_path / "door.mp4", frames=60), boxes=boxes(tmp_path / "a.txt", (1, 1, 31, 50)))
    store.remove(store.items()[0].id)
    clip = record(tmp_path / "clip.mkv", frames=50, skip=30)
    assert counts(store.add(clip, boxes=both(tmp_path / "b.txt", 20, shift=15))) == (1, 0, 0, 1, 0)


def test_a_removed_video_is_known_without_hashing_its_pixels(store, tmp_path, monkeypatch):
    """So it is known under a decoder that gives other pixels."""
    tracks = both(tmp_path / "boxes.txt")
    store.add(record(tmp_path / "door.mp4"), boxes=tracks)
    store.remove(source="door.mp4")
    for module in (identity, tracking):
        monkeypatch.setattr(module, "read_frames", lambda *_, **__: pytest.fail("a frame was decoded"))
    assert store.add(record(tmp_path / "copy.ts"), boxes=tracks).kept_out == 2


def test_a_removal_does_not_reach_a_video_with_the_same_long_black_opening(store, tmp_path):
    tracks = both(tmp_path / "boxes.txt", 10, black=310)
    first, second = (record(tmp_path / f"{n}.mp4", (n, n + 1), 10, of=10, black=310) for n in (1, 3))
    store.add(first, boxes=tracks)
    store.remove(source=first)
    # Not even through a file that so far holds only the opening, and so is kept out.
    assert store.add(record(tmp_path / "3.ts", (3, 4), 0, of=10, black=310)).added == 0
    assert store.add(second, boxes=tracks).added == 2


@pytest.mark.parametrize("boxes_of", [{"shift": -2000}, {"frames": 31}])
def test_boxes_that_fit_nobody_are_refused_and_change_nothing(store, tmp_path, boxes_of):
    video = record(tmp_path / "door.mp4")
    store.add(video, boxes=both(tmp_path / "boxes.txt"))
    before = store.items()
    with pytest.raises(ResightError):
        store.add(video, boxes=both(tmp_path / "wrong.txt", **boxes_of), camera="other")
    assert store.items() == before


def test_tracks_are_never_replaced_by_nothing(store, tmp_path, monkeypatch):
    video = record(tmp_path / "door.mp4")
    store.add(video, boxes=both(tmp_path / "boxes.txt"))
    before = store.items()
    monkeypatch.setattr(PeopleFinder, "detector", None)
    monkeypatch.setattr(tracking, "read_tracks", lambda *_, **__: iter(()))
    with pytest.raises(ResightError, match="nobody was found this time"):
        store.add(video, detector="another", camera="other")
    assert store.items() == before


def test_other_boxes_replace_the_tracks_and_a_person_found_again_keeps_their_id(store, tmp_path):
    video = record(tmp_path / "door.mp4")
    store.add(video, boxes=both(tmp_path / "boxes.txt"))
    _, second = store.items()
    store.relabel(second.id, camera="yard")
    assert counts(store.add(video, boxes=boxes(tmp_path / "b.txt", (7, 2, 3, 25), shift=2))) == (
        0,
        1,
        0,
        0,
        1,
    )
    assert [(item.id, item.track, item.camera, item.first) for item in store.items()] == [
        (second.id, 7, "yard", 0.2)
    ]


def test_a_removed_track_does_not_take_its_close_companion_with_it(store, tmp_path):
    video, tracks = record(tmp_path / "door.mp4"), tmp_path / "boxes.txt"
    beside = boxes(tracks, (2, 1, 1, 30), shift=12).read_text()
    tracks.write_text(boxes(tracks, (1, 1, 1, 30)).read_text() + beside)
    store.add(video, boxes=tracks)
    removed, companion = store.items()
    store.remove(removed.id)
    tracks.write_text(tracks.read_text().replace(",1,", ",8,").replace(",2,", ",9,"))
    assert store.add(video, boxes=tracks).kept_out == 1
    assert [item.id for item in store.items()] == [companion.id]


@pytest.mark.parametrize("new_name_first", [False, True])
def test_rotated_and_retagged_videos_keep_their_items(store, tmp_path, starts, new_name_first):
    door, tracks = record(tmp_path / "door.mp4"), both(tmp_path / "boxes.txt")
    store.add(door, boxes=tracks, camera="door", start=NINE)
    before = [(item.id, item.camera, item.time, False) for item in store.items()]
    older = record(tmp_path / "door.1.mkv", title="Monday")
    record(door, cast=(3, 4))
    for video in (door, older) if new_name_first else (older, door):
        store.add(video, boxes=tracks)
    assert [(item.id, item.camera, item.time, item.gone) for item in store.items(source=older)] == before
    assert (store.info()["items"], len(starts)) == (4, 2)


def test_a_copy_is_another_source_and_the_same_file_gets_the_same_ids_anywhere(store, toy, tmp_path):
    video, tracks, other = (
        record(tmp_path / "a.mp4"),
        both(tmp_path / "boxes.txt"),
        Gallery(tmp_path / "other"),
    )
    store.add(video, boxes=tracks)
    other.add(video, boxes=tracks, model=toy)
    assert [item.id for item in store.items()] == [item.id for item in other.items()]
    assert store.add(shutil.copy(video, tmp_path / "b.mp4"), boxes=tracks).added == 2


def stop_at_commit(monkeypatch, number, action):
    """Hand over a batch after every frame, and call `action` before that many have been committed."""
    calls, writing = iter(range(1, 10**6)), adding.writing
    monkeypatch.setattr(extract, "SECONDS_PER_BATCH", 0)
    monkeypatch.setattr(
        adding, "writing", lambda store: (next(calls) == number and action(), writing(store))[1]
    )


def interrupt():
    raise KeyboardInterrupt


@pytest.mark.parametrize("detected", [False, True])
def test_an_interrupted_video_resumes_near_where_it_stopped(store, tmp_path, starts, monkeypatch, detected):
    video = record(tmp_path / "door.mp4", frames=80)
    tracks = boxes(tmp_path / "boxes.txt", (1, 1, 1, 10), (2, 2, 1, 80), (3, 1, 45, 50), (4, 1, 70, 80))
    detect(monkeypatch, tracks, video)
    options = {} if detected else {"boxes": tracks}
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        stop_at_commit(patch, 61, interrupt)
        store.add(video, **options)
    ids = [item.id for item in store.items()]
    store.add(video, **options)
    assert starts == [0, 0 if detected else pytest.approx(2.9)]
    assert [item.id for item in store.items()][:3] == ids
    assert [(item.first, item.last) for item in store.items()] == [(0, 0.9), (0, 7.9), (4.4, 4.9), (6.9, 7.9)]


def test_someone_who_is_hidden_at_an_interruption_stays_one_track(store, toy, tmp_path, starts, monkeypatch):
    """Figure 1 cannot be seen from 17 to 20.5 s, and the last commit is at 20 s."""
    places = [{} if 34 <= n <= 40 else {1: (20 + 2 * n, 50)} for n in range(46)]
    places[8:16] = [each | {2: (220, 10 * n)} for n, each in enumerate(places[8:16])]
    video, unbroken = record_scenes(tmp_path / "door.mp4", map(scene, places)), Gallery(tmp_path / "unbroken")
    detector = outline_detector(tmp_path / "outlines.onnx")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        stop_at_commit(patch, 42, interrupt)
        store.add(video, detector=detector)
    store.add(video, detector=detector)
    unbroken.add(video, detector=detector, model=toy)
    assert starts == [0, 5, 0]
    for each in (store, unbroken):
        assert sorted((item.first, item.last) for item in each.items()) == [(0, 22.5), (4, 7.5)]


@pytest.mark.parametrize(("whole", "left"), [(False, [2]), (True, [])])
def test_a_removal_during_an_add_works_and_is_obeyed(store, tmp_path, monkeypatch, whole, left):
    video = record(tmp_path / "door.mp4")
    stop_at_commit(
        monkeypatch, 10, lambda: store.remove(source=video) if whole else store.remove(store.items()[0].id)
    )
    store.add(video, boxes=both(tmp_path / "boxes.txt", 15))
    assert [item.track for item in store.items()] == left


def test_a_video_that_is_overwritten_during_its_analysis_is_not_misfiled(store, tmp_path, monkeypatch):
    video = record(tmp_path / "door.mp4")
    stop_at_commit(monkeypatch, 5, lambda: record(tmp_path / "new.mp4", cast=(3, 4)).replace(video))
    (message,) = store.add(video, boxes=both(tmp_path / "boxes.txt")).skipped
    assert "overwritten while it was being read" in message
    assert [item.last for item in store.items()] == [0.4, 0.4]


def test_committing_a_batch_twice_changes_nothing(store, tmp_path, monkeypatch):
    commit = adding.commit

    def twice(writer, work):
        commit(writer, [(job, batch, adding.Outcome()) for job, batch, _ in work])
        commit(writer, work)

    monkeypatch.setattr(adding, "commit", twice)
    store.add(record(tmp_path / "door.mp4"), boxes=both(tmp_path / "boxes.txt"))
    assert (store.info()["items"], store.info()["sources"]) == (2, 1)


@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_a_track_is_linked_with_its_continuation_in_the_next_file(store, tmp_path, order):
    first = record(tmp_path / "0.mp4"), both(tmp_path / "0.txt")
    (tmp_path / "1.txt").write_text(
        "".join(f"{n},1,{173 - n // 2},16,64,128,1\n{n},2,{19 + n // 2},16,64,128,1\n" for n in range(1, 31))
    )
    second = record(tmp_path / "1.mp4", frames=60, skip=30), tmp_path / "1.txt"
    for number in order:
        video, tracks = (first, second)[number]
        store.add(video, boxes=tracks, camera="door", start=NINE.replace(second=3 * number))
    left, right, right_later, left_later = (item.id for item in store.items())
    assert set(Store(store.path).links()) == {(left, left_later), (right, right_later)}
    store.remove(left)
    assert Store(store.path).links() == [(right, right_later)]
    store.relabel(source="1.mp4", camera="yard")
    assert Store(store.path).links() == []


def test_one_start_for_several_videos_leaves_them_their_own_times(store, tmp_path, monkeypatch):
    folder, tracks = tmp_path / "clips", both(tmp_path / "boxes.txt")
    tagged = record(folder / "a.mp4", creation_time="2026-05-04T07:30:00Z")
    detect(monkeypatch, tracks, tagged)
    store.add(record(folder / "b.mp4", cast=(3, 4)), start=NINE)
    record(folder / "c.mp4", cast=(5, 6))
    store.add(folder, start="2027-01-01T00:00Z", camera="door")
    assert [f"{item.time:%Y %H:%M}" for item in store.items()[::2]] == [
        "2026 07:30",
        "2026 09:00",
        "2027 00:00",
    ]
    record(folder / "d.mp4", cast=(7, 8))
    record(folder / "e.mp4", cast=(8, 9))
    with pytest.raises(ResightError, match="2 videos of the camera 'door' cannot all begin at one --start"):
        store.add(folder, start="2027-01-02T00:00Z", camera="door")
    with pytest.raises(ResightError, match="3 videos of the camera 'door'"):
        store.relabel(source=folder, start="2027-01-02T00:00Z")
    assert store.info()["items"] == 6


def test_a_recorders_export_folder_needs_no_options(store, tmp_path, monkeypatch, cli):
    door = record(tmp_path / "export/door/ch1_20260504093000.mp4", creation_time="2026-05-04T07:30:00Z")
    record(tmp_path / "export/yard/ch2_20260504093100.mp4", cast=(3, 4))
    detect(monkeypatch, both(tmp_path / "boxes.txt"), door)
    outcome = cli("gallery", "add", store.path, "export", "--json")
    assert [(each["camera"], each["start"]) for each in outcome.json["videos"]] == [
        ("door", "2026-05-04T07:30:00+00:00"),
        ("yard", None),
    ]
    assert "creation_time" in outcome.err
    assert cli("gallery", "add", store.path, "export", "--timezone", "+02:00", "--json").json["updated"] == 2
    assert [f"{item.time:%H:%M}" for item in store.items()] == ["07:30", "07:30", "07:31", "07:31"]
