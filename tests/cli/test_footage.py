"""Recorders' exports and other trackers' files, added as a user adds them."""

import errno
import os

import av
import numpy as np
import pytest
from footage import (
    HEIGHT,
    WIDTH,
    counter,
    film,
    person,
    sequence,
    shift_timestamps,
    shown_number,
    spoil,
    two_streams,
)
from PIL import Image
from scenes import outline_detector, record, scene

from resight import Gallery

WALKS = {1: (1, 12), 2: (5, 20)}


@pytest.fixture(scope="module")
def detector(tmp_path_factory):
    return outline_detector(tmp_path_factory.mktemp("detector") / "outlines.onnx")


@pytest.fixture
def add(cli, toy, tmp_path):
    return lambda *arguments: cli("gallery", "add", tmp_path / "store", *arguments, "--model", toy, "--json")


@pytest.fixture
def items(cli, tmp_path):
    return lambda: cli("gallery", "list", tmp_path / "store", "--json").json["items"]


def walk(path, who=0, *, codec="libx264", format=None, tags=None, frames=10, rate=10):
    """A video in which the outline detector finds one figure."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(path, "w", format=format) as container:
        container.metadata.update(tags or {})
        stream = container.add_stream(codec, rate=rate, width=320, height=240, bit_rate=2_000_000)
        stream.codec_context.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        for step in range(frames):
            container.mux(stream.encode(av.VideoFrame.from_image(scene({who: (20 + 4 * step, 40)}))))
        container.mux(stream.encode())
    return path


def names(messages):
    return sorted(message.split()[0].rsplit("/")[-1] for message in messages)


def test_ffmpeg_and_pillow_decide_what_is_read_and_the_rest_is_listed(add, items, detector, tmp_path):
    folder = tmp_path / "containers"
    videos = {
        "a.264": {"format": "h264"},
        "b.m2ts": {},
        "c.mp4": {"format": "vob"},
        "d.asf": {},
        "e.dav": {"format": "mpegts"},
        "f.mjpeg": {"codec": "mjpeg", "frames": 20},
        "g.flv": {},
        "h.mpg": {"codec": "mpeg2video", "rate": 25, "frames": 20},
        "i.jpg": {"format": "matroska"},
    }
    for who, (name, how) in enumerate(videos.items()):
        walk(folder / name, who, **how)
    person(1).save(folder / "crop.avif")
    person(2).save(folder / "crop.mp4", "JPEG")
    (folder / "photo.heif").write_bytes(b"\0\0\0\x18ftypheic\0\0\0\0mif1heic")
    (folder / "locked.g64").write_bytes(bytes(range(256)) * 9)
    (folder / "notes.txt").write_text("Exported on Monday.")
    (folder / "Thumbs.db").write_bytes(bytes(99))
    assert names(add(folder, "--detector", detector).json["skipped"]) == ["locked.g64", "photo.heif"]
    is_track = {os.path.basename(item["path"]): item["track"] is not None for item in items()}  # noqa: PTH119
    assert is_track == dict.fromkeys(videos, True) | {"crop.avif": False, "crop.mp4": False}


def test_an_export_folder_needs_no_options(add, items, detector, tmp_path):
    for who, (camera, minute) in enumerate({"door": 30, "yard": 31}.items()):
        tags = {"creation_time": f"2026-05-04T07:{minute}:00Z"}
        walk(tmp_path / "export" / camera / f"ch{who + 1}_2026050409{minute}00.mp4", who, tags=tags)
    (tmp_path / "export" / "ann").mkdir()
    person(5).save(tmp_path / "export" / "ann" / "crop.jpg")
    outcome = add(tmp_path / "export", "--detector", detector)
    assert {item["camera"]: item["time"] for item in items()} == {
        "door": "2026-05-04T07:30:00+00:00",
        "yard": "2026-05-04T07:31:00+00:00",
        None: None,
    }
    assert {(video["camera_from"], video["start_from"]) for video in outcome.json["videos"]} == {
        ("folder", "creation_time")
    }
    assert "camera door (from folder)" in outcome.err


def test_ten_second_segments_of_one_camera_are_added_in_one_command(add, items, detector, tmp_path):
    (folder := tmp_path / "2026-05-04").mkdir()
    for who in range(3):
        record(folder / f"20260504_0930{who}0.mp4", [scene({who: (20 + 5 * step, 40)}) for step in range(20)])
    assert "give --timezone" in add(folder, "--camera", "door", "--detector", detector).err
    assert [item["time"] for item in items()] == [None] * 3
    assert add(folder, "--timezone", "Europe/Berlin", "--detector", detector).json["updated"] == 3
    assert sorted((item["camera"], item["time"]) for item in items()) == [
        ("door", f"2026-05-04T07:30:{who}0+00:00") for who in range(3)
    ]


def test_one_late_timestamp_moves_no_sighting(add, items, tmp_path):
    video = shift_timestamps(counter(tmp_path / "v.ts", 40), [15], 60)
    (tmp_path / "b.txt").write_text("".join(f"{frame},1,0,0,64,48\n" for frame in range(31, 41)))
    add(video, "--boxes", tmp_path / "b.txt", "--start", "2026-05-04T07:30Z")
    assert [(item["time"][11:19], item["end"][11:21]) for item in items()] == [("07:30:03", "07:30:03.9")]


@pytest.mark.parametrize("ending", ["mp4", "ts", "avi", "mkv"])
def test_boxes_stay_on_their_frames_after_damage(add, tmp_path, ending):
    video = spoil(counter(tmp_path / f"v.{ending}"))
    (tmp_path / "b.txt").write_text("".join(f"{frame},{frame},0,0,64,48\n" for frame in (5, 45, 60)))
    assert add(video, "--boxes", tmp_path / "b.txt").json["added"] == 3
    Gallery(tmp_path / "store").export(tmp_path / "crops")
    assert sorted(shown_number(Image.open(crop)) for crop in tmp_path.glob("crops/*/*")) == [5, 45, 60]


def test_boxes_follow_a_change_of_resolution(add, items, tmp_path):
    parts = [counter(tmp_path / f"{scale}.ts", 10, scale=scale).read_bytes() for scale in (2, 1)]
    for order, frames in [(parts, range(1, 11)), (parts[::-1], range(11, 21))]:
        (tmp_path / "joined.ts").write_bytes(b"".join(order))
        (tmp_path / "b.txt").write_text("".join(f"{frame},1,70,50,20,40\n" for frame in frames))
        assert add(tmp_path / "joined.ts", "--boxes", tmp_path / "b.txt").json["added"] == 1
    assert [item["box"] for item in items()] == [[70, 50, 20, 40]] * 2


def test_a_second_stream_is_listed(add, tmp_path):
    (tmp_path / "b.txt").write_text("1,1,0,0,64,128\n")
    result = add(two_streams(tmp_path / "two.mkv"), "--boxes", tmp_path / "b.txt").json
    assert result["added"] == 1
    assert "two.mkv has 2 video streams" in result["skipped"][0]


def test_a_playlist_is_refused(add, detector, tmp_path):
    walk(tmp_path / "other.mp4")
    (tmp_path / "x.mp4").write_text("ffconcat version 1.0\nfile other.mp4\n")
    outcome = add(tmp_path / "x.mp4", "--detector", detector)
    assert outcome.status == 2
    assert "x.mp4 is a playlist" in outcome.err


def table(header, line):
    """A writer of a table, with a line for each frame, track, left, top, width and height."""
    return lambda path, rows: path.write_text(header + "".join(line(*row) + "\n" for row in rows))


def label_folder(path, rows):
    path.mkdir()
    for frame, track, x, y, w, h in rows:
        with (path / f"door_{frame}.txt").open("a") as file:
            print(0, (x + w / 2) / WIDTH, (y + h / 2) / HEIGHT, w / WIDTH, h / HEIGHT, track, file=file)


BOX_WRITERS = {
    "centres": table(
        "frame,id,xc,yc,w,h\n", lambda f, t, x, y, w, h: f"{f},{t},{x + w / 2},{y + h / 2},{w},{h}"
    ),
    "corners": table("id,x1,x2,y1,y2,frame\n", lambda f, t, x, y, w, h: f"{t},{x},{x + w},{y},{y + h},{f}"),
    "a car": table("1,9,200,20,90,60,1,3,1.0\n", lambda *row: ",".join(map(str, row)) + ",1,1,1.0"),
    "unconfirmed": table("1,-1,120,10,40,90,0.4\n2,1,250,0,9,9,0.4\n", lambda *row: ",".join(map(str, row))),
    "spreadsheet": table("sep=;\nMonday\n", lambda f, t, x, y, w, h: f"{f};{t};{x},0;{y},0;{w},0;{h},0"),
    "CSVSink": table(
        "x_min,y_min,x_max,y_max,class_id,confidence,tracker_id,frame_index\n",
        lambda f, t, x, y, w, h: f"{x},{y},{x + w},{y + h},0,0.9,{t},{f - 1}",
    ),
    "Ultralytics": label_folder,
}


@pytest.mark.parametrize("kind", BOX_WRITERS)
def test_other_trackers_files_give_the_same_tracks(add, items, toy, tmp_path, kind):
    video = tmp_path / "door.mp4"
    plain = film(video, WALKS)
    BOX_WRITERS[kind](tmp_path / "boxes", np.loadtxt(plain, int, delimiter=",")[:, :6].tolist())
    assert add(video, "--boxes", tmp_path / "boxes").json["added"] == 2
    (wanted := Gallery(tmp_path / "plain")).add(video, boxes=plain, model=toy)
    for item, right in zip(items(), wanted.items(), strict=True):
        assert [item[key] for key in ("track", "box", "seconds")] == [
            right.track,
            right.box,
            right.to_json()["seconds"],
        ]


def test_a_hidden_box_is_not_the_best_crop(add, items, tmp_path):
    film(tmp_path / "v.mp4", WALKS)
    (tmp_path / "b.txt").write_text("1,1,100,10,70,140,1,1,0.4\n2,1,10,30,40,80,1,1,1\n")
    add(tmp_path / "v.mp4", "--boxes", tmp_path / "b.txt")
    assert [item["box"] for item in items()] == [[10, 30, 40, 80]]


def test_a_mot_sequence_is_one_video(add, items, tmp_path):
    folder = sequence(tmp_path / "campus", WALKS)
    assert add(folder, "--boxes", folder / "gt" / "gt.txt", "--start", "2026-05-04T07:30Z").json["added"] == 2
    assert add(folder / "img1", "--boxes", folder).json["unchanged"] == 2
    assert [item["end"][17:21] for item in items()] == ["01.1", "01.9"]


@pytest.fixture
def cluttered(tmp_path, monkeypatch):
    folder, scandir = tmp_path / "disk", os.scandir
    (folder / "lost+found").mkdir(parents=True)
    person(1).save(folder / "a.jpg")
    os.mkfifo(folder / "b.jpg")
    (folder / "empty.jpg").touch()
    (folder / "itself").symlink_to("itself")
    (folder / "loop").symlink_to(folder)

    def guarded_scandir(path):  # Permissions do not stop root, as whom tests may run.
        if str(path).endswith("lost+found"):
            raise PermissionError(errno.EACCES, "Permission denied")
        return scandir(path)

    monkeypatch.setattr(os, "scandir", guarded_scandir)
    return folder


CLUTTER = ["b.jpg", "empty.jpg", "itself", "loop", "lost+found"]


def test_add_lists_what_it_cannot_read(add, cluttered):
    result = add(cluttered).json
    assert (result["added"], names(result["skipped"])) == (1, CLUTTER)


def test_search_lists_what_it_cannot_read(cli, cluttered, toy):
    queries = [cluttered / name for name in ("a.jpg", "empty.jpg", "b.jpg")]
    outcome = cli("search", *queries, cluttered, "--model", toy)
    assert outcome.status == 0
    assert "a.jpg" in outcome.out
    assert set(names(line.removeprefix("Skipped: ") for line in outcome.err.splitlines())) >= set(CLUTTER)


def test_twelve_bit_grey_is_stored_with_full_contrast(add, tmp_path):
    grey = np.asarray(person(1).convert("L"))
    Image.fromarray(grey.astype(np.uint16) << 4).save(tmp_path / "deep.png")
    add(tmp_path / "deep.png")
    Gallery(tmp_path / "store").export(tmp_path / "crops")
    (crop,) = tmp_path.glob("crops/*/*")
    assert (np.asarray(Image.open(crop).convert("L")) == grey).all()
