import pytest
from footage import film, person

import resight
from resight import Gallery, ResightError
from resight.ingest import runner

WALKS = {1: (1, 12), 2: (5, 20), 3: (9, 14)}


@pytest.fixture
def video(tmp_path):
    film(tmp_path / "door.mp4", WALKS)
    return tmp_path / "door.mp4"


@pytest.fixture
def filmed(video, toy, tmp_path):
    store = Gallery(tmp_path / "store")
    store.add(
        video, boxes=video.with_suffix(".txt"), camera="door", start="2026-05-04T09:00+02:00", model=toy
    )
    return store


def test_a_track_is_one_result_and_cameras_share_a_clock(filmed, tmp_path):
    boxes = film(tmp_path / "yard.mp4", {2: (11, 15)}, camera=3)
    filmed.add(tmp_path / "yard.mp4", boxes=boxes, camera="yard", start="2026-05-04T03:01-04:00")
    hits = resight.search(person(2), filmed)
    assert len(hits) == 4
    assert [
        (hit.item.track, f"{hit.item.time:%T.%f}"[:10], f"{hit.item.end:%T.%f}"[:10]) for hit in hits[:2]
    ] == [
        (2, "07:00:00.4", "07:00:01.9"),
        (2, "07:01:01.0", "07:01:01.4"),
    ]
    assert [item.track for item in filmed.items(after="2026-05-04T07:00:01.5Z", camera="door")] == [2]


def test_adding_again_reads_no_tracks_even_when_moved_or_relabelled(filmed, video, tmp_path, monkeypatch):
    monkeypatch.setattr(runner, "extract_video", lambda *_: pytest.fail("the video was read again"))
    assert filmed.add(video, boxes=video.with_suffix(".txt")).unchanged == 3
    assert filmed.add(video.rename(tmp_path / "moved.mp4"), start="2027-01-01T00:00Z").updated == 3
    assert filmed.add(tmp_path).unchanged == 3
    assert [(item.camera, item.time.year) for item in filmed.items()] == [("door", 2027)] * 3


def test_a_removed_track_stays_out_under_another_number(filmed, video, tmp_path):
    filmed.remove([item.id for item in filmed.items() if item.track == 2])
    renumbered = tmp_path / "renumbered.txt"
    renumbered.write_text(video.with_suffix(".txt").read_text().replace(",2,1", ",9,1"))
    assert filmed.add(video, boxes=renumbered).kept_out == 1
    assert [(item.track, item.camera) for item in filmed.items()] == [(1, "door"), (3, "door")]
    filmed.add(video, boxes=renumbered, restore=True)
    assert [item.track for item in filmed.items()] == [1, 9, 3]


def test_odd_videos_are_read_or_skipped(filmed, tmp_path):
    boxes = film(tmp_path / "a.avi", {4: (1, 3)})
    clean = (tmp_path / "a.avi").read_bytes()
    (tmp_path / "a.avi").write_bytes(clean.replace(b"Lavf", b"Cam\xe9"))
    assert filmed.add(tmp_path / "a.avi", boxes=boxes).added == 1
    (tmp_path / "b.avi").write_bytes(clean.replace(b"FMP4", b"ZZQ9"))
    (tmp_path / "c.mp4").symlink_to("nowhere")
    assert [message.split()[0][-5:] for message in filmed.add(tmp_path).skipped] == ["b.avi", "c.mp4"]


def test_exported_tracks_merged_by_person_are_a_dataset(filmed, tmp_path):
    filmed.add(tmp_path / "yard.mp4", boxes=film(tmp_path / "yard.mp4", WALKS, camera=3), camera="../yard")
    assert filmed.export(tmp_path / "tracks") == 6
    for item in filmed.items():
        (folder,) = (tmp_path / "tracks").glob(f"*_{item.id}")
        (tmp_path / "people" / str(item.track)).mkdir(parents=True, exist_ok=True)
        folder.rename(tmp_path / "people" / str(item.track) / folder.name)
    found = resight.inspect(tmp_path / "people")
    assert sum(split.identities for split in found.splits.values()) == 3
    assert found.protocol == "cross-camera"
    with pytest.raises(ResightError, match="holds other files"):
        filmed.export(tmp_path / "people")
