"""Whole frames and videos, as queries and as galleries."""

import pickle
import re
import subprocess
import sys
import weakref
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scenes import figure, outline_detector, record, scene

import resight
from resight.search import queries

PLACES = {1: (200, 90), 0: (20, 30)}


@pytest.fixture(scope="module")
def detector(tmp_path_factory):
    return outline_detector(tmp_path_factory.mktemp("detector") / "outlines.onnx")


@pytest.fixture
def search(cli, toy, detector):
    return lambda *arguments: cli("search", *arguments, "--model", toy, "--detector", detector)


@pytest.fixture
def crops(tmp_path):
    (tmp_path / "crops").mkdir()
    for number in range(3):
        figure(number).save(tmp_path / "crops" / f"{number}.png")
    return tmp_path / "crops"


@pytest.fixture
def no_detector(tmp_path, monkeypatch):
    """As in the base install: nothing is cached, and PyTorch cannot be imported."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setitem(sys.modules, "torch", None)
    monkeypatch.delitem(sys.modules, "resight.video.detectors.conversion", raising=False)


def saved(image, path):
    image.save(path)
    return path


def first_result(outcome):
    return outcome.json["searches"][0]["results"][0]


def test_a_scene_with_one_person_searches_for_that_person(search, crops, tmp_path):
    best = first_result(search(saved(scene({2: (150, 40)}), tmp_path / "q.png"), crops, "--json"))
    assert (Path(best["path"]).name, best["distance"]) == ("2.png", pytest.approx(0, abs=1e-5))


def test_a_scene_with_several_lists_them_and_asks_which(search, crops, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    query = saved(scene(PLACES), tmp_path / "q.png")
    asked = search(query, crops)
    assert asked.status == 2
    boxes = re.findall(r"--person (\d) +or +--box (\S+)", asked.err)
    assert boxes == [("1", "20,30,64,128"), ("2", "200,90,64,128")]
    with Image.open(asked.err.split()[-1]) as numbered:
        changed = abs(np.asarray(numbered, int) - np.asarray(scene(PLACES))).max(axis=2) > 100
    assert changed[70:88, 198:215].any()
    for choice in (["--person", 2], ["--box", boxes[1][1]]):
        assert first_result(search(query, crops, *choice, "--json"))["path"].endswith("1.png")
    assert "Choose from 1 to 2" in search(query, crops, "--person", 3).err


def test_the_choice_between_crop_and_scene_can_be_overridden(search, crops, tmp_path):
    empty = saved(scene({}), tmp_path / "wide.png")
    assert "--box 0,0,320,240" in search(empty, crops).err
    assert search(empty, crops, "--pictures", "crops").status == 0
    upright = saved(scene({0: (80, 170)}, (160, 320)), tmp_path / "upright.png")
    assert first_result(search(upright, upright, "--pictures", "scenes", "--json"))["box"] == [
        80,
        170,
        64,
        128,
    ]


@pytest.mark.parametrize("size", [(400, 720), (512, 512), (800, 1400)])
def test_a_large_crop_is_searched_whole(search, crops, tmp_path, size):
    query = saved(figure(1).resize(size), tmp_path / "large.png")
    as_crop = search(query, crops, "--pictures", "crops", "--json").json
    assert search(query, crops, "--json").json == as_crop


@pytest.mark.parametrize("size", [(591, 1280), (1080, 2160), (320, 320)])
def test_an_upright_or_square_scene_is_known_by_its_people(toy, detector, crops, size):
    with pytest.raises(queries.SeveralPeople) as raised:
        resight.search(scene(PLACES, size), crops, model=toy, detector=detector)
    assert len(pickle.loads(pickle.dumps(raised.value)).boxes) == 2


def test_without_a_detector_a_large_crop_works(cli, toy, crops, tmp_path, no_detector):
    query = saved(figure(1).resize((400, 720)), tmp_path / "large.png")
    answer = cli("search", query, crops, "--model", toy, "--json")
    assert first_result(answer)["path"].endswith("1.png")
    assert answer.err.count("taken for a crop") == 1


def test_without_a_detector_a_scene_is_refused_and_crops_work(cli, toy, crops, tmp_path, no_detector):
    query = saved(scene(PLACES), crops / "scene.png")
    refused = cli("search", query, crops, "--model", toy)
    assert refused.status == 2
    assert all(part in refused.err for part in (str(query), "--box", 'pip install ".[video]"'))
    answer = cli("search", query, crops, "--box", "20,30,64,128", "--model", toy, "--json")
    assert first_result(answer)["path"].endswith("0.png")
    assert [message.partition(":")[0] for message in answer.json["skipped"]] == [str(query)]


def test_a_folder_of_stills_and_clips_is_searched_with_no_store(search, crops, tmp_path):
    folder = tmp_path / "export"
    folder.mkdir()
    saved(scene(PLACES), folder / "still.png")
    clip = record(folder / "clip.mp4", [scene({2: (30 * n, 50)} if n >= 2 else {}) for n in range(6)])
    (folder / "broken.mp4").write_bytes(b"no video")
    answer = search(crops / "1.png", crops / "2.png", folder, "--json", "--report", tmp_path / "r.html").json
    in_still, in_clip = (each["results"][0] for each in answer["searches"])
    assert (in_still["box"], in_still["track"]) == ([200, 90, 64, 128], None)
    assert (in_clip["path"], in_clip["seconds"]["first"], in_clip["seconds"]["last"]) == (str(clip), 1, 2.5)
    assert answer["searches"][0]["searched"] == 3
    assert ["broken.mp4" in message for message in answer["skipped"]] == [True]
    assert (tmp_path / "r.html").read_text().count("<img") == 8
    assert re.search(r"0:01.0–0:02.5 +\S+clip.mp4", search(crops / "2.png", clip).out)


def test_one_unreadable_query_among_several_is_skipped_and_listed(search, crops, tmp_path):
    (empty := tmp_path / "empty.jpg").touch()
    answer = search(crops / "0.png", empty, crops / "1.png", crops, "--json").json
    assert [Path(each["results"][0]["path"]).name for each in answer["searches"]] == ["0.png", "1.png"]
    assert [message.split()[0] for message in answer["skipped"]] == [str(empty)]
    assert search(empty, crops).status == 2


def test_decoded_queries_are_not_held(toy, crops, monkeypatch):
    decoded, held, decode = [], [], queries.decode

    def watched(picture):
        held.append(sum(each() is not None for each in decoded))
        decoded.append(weakref.ref(image := decode(picture)))
        return image

    monkeypatch.setattr(queries, "decode", watched)
    assert len(resight.search_each([crops / "0.png"] * 50, crops, model=toy)) == 50
    assert max(held) <= 2


SERVER = """
import socket, sys
sys.modules.update(dict.fromkeys(["torch", "transformers", "huggingface_hub", "cv2"]))
socket.socket.connect = socket.getaddrinfo = None
from resight.cli import main
main()
"""


def test_the_cached_default_needs_no_pytorch_opencv_or_connection(toy, crops, tmp_path, monkeypatch):
    from resight.video.detectors.default import cached_file

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    cached_file().parent.mkdir()
    outline_detector(cached_file())
    clip = record(tmp_path / "clip.mp4", [scene(PLACES)] * 2)
    command = [sys.executable, "-c", SERVER, "search", crops / "0.png", clip, "--model", toy]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout.count("clip.mp4") == 2


def test_time_lapse_is_added_with_both_its_people(cli, toy, detector, tmp_path):
    frames = [scene({0: (20 + 20 * n, 20), 1: (220, 100 - 20 * n)}) for n in range(4)]
    video = record(tmp_path / "timelapse.mp4", frames, rate=0.5)
    cli("gallery", "add", tmp_path / "store", video, "--model", toy, "--detector", detector)
    assert [(item.first, item.last) for item in resight.Gallery(tmp_path / "store").items()] == [(0, 6)] * 2
