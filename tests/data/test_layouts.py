import numpy as np
import pytest
from scipy.io import savemat

from resight.data.layouts import read_dataset
from resight.errors import ResightError


def lay_out(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    return root


def rows(path):
    return sorted((s.split, s.identity, s.camera) for s in read_dataset(path).samples)


def test_market_is_found_inside_its_download_folder(tmp_path):
    lay_out(
        tmp_path / "Market-1501-v15.09.15",
        "bounding_box_train/0002_c12s1_000451_03.jpg",
        "bounding_box_train/Thumbs.db",
        "query/1488_c1s6_023021_00.jpg.jpg",
        "bounding_box_test/0000_c2s1_000151_01.JPG",
        "bounding_box_test/-1_c1s1_000401_03.jpg",
        "gt_bbox/0001_c1s1_001051_00.jpg",
    )
    assert rows(tmp_path) == [("gallery", "0000", "2"), ("query", "1488", "1"), ("train", "0002", "12")]
    assert read_dataset(tmp_path).junk == 1


@pytest.mark.parametrize("variant", ["detected", "labeled"])
def test_cuhk03_np_folders(tmp_path, variant):
    for each in ("detected", "labeled"):
        lay_out(tmp_path / each, "bounding_box_train/0001_c1_1.png", "query/0003_c2_26.png")
    assert rows(tmp_path / variant) == [("query", "0003", "2"), ("train", "0001", "1")]
    assert read_dataset(tmp_path / variant).layout == "CUHK03-NP"
    with pytest.raises(ResightError, match=r"several datasets.*detected.*labeled"):
        read_dataset(tmp_path)


def test_cuhk03_export_with_its_split_file(tmp_path):
    names = [
        "1_001_1_01.png",
        "2_001_1_01.png",
        "2_001_2_06.png",
        "2_001_2_07.png",
        "1_001_2_06.png",
        "2_001_1_02.png",
    ]
    lay_out(tmp_path / "images_detected", *names)
    indices = {"train_idx": [1, 5], "query_idx": [2, 3], "gallery_idx": [4, 6]}
    savemat(
        tmp_path / "cuhk03_new_protocol_config_detected.mat", {"filelist": np.array(names, object), **indices}
    )
    splits = (("gallery", "2_001"), ("query", "2_001"), ("train", "1_001"))
    assert rows(tmp_path) == [(split, identity, camera) for split, identity in splits for camera in "12"]


@pytest.mark.parametrize(("train", "test"), [("train", "test"), ("mask_train_v2", "mask_test_v2")])
def test_msmt17_keeps_its_two_identity_zeros_apart(tmp_path, train, test):
    for name, folder, camera in (
        ("train", train, 1),
        ("val", train, 2),
        ("query", test, 14),
        ("gallery", test, 15),
    ):
        picture = f"0000/0000_000_{camera:02}_0303morning_0015_0.jpg"
        lay_out(tmp_path / folder, picture)
        (tmp_path / f"list_{name}.txt").write_bytes(f"{picture} 0\r\n\r\n".encode())
    assert rows(tmp_path) == [
        ("gallery", "test-0", "15"),
        ("query", "test-0", "14"),
        ("train", "train-0", "1"),
        ("train", "train-0", "2"),
    ]
    assert all(sample.path.exists() for sample in read_dataset(tmp_path).samples)


def test_a_folder_per_identity_splits_by_identity(tmp_path):
    people = ["1", "7", "007", "769", "alice", "Zoë"]
    lay_out(tmp_path, *(f"{person}/{name}" for person in people for name in ("c2_a.jpg", "b.jpg")))
    dataset = read_dataset(tmp_path)
    trained, tested = ({sample.identity for sample in dataset.split(split)} for split in ("train", "test"))
    assert sorted([*trained, *tested]) == sorted(people)
    assert len(trained) >= len(tested) >= 2
    assert {sample.camera for sample in dataset.samples} == {"2", ""}


def test_adding_people_moves_nobody_across_the_split(tmp_path):
    before = rows(lay_out(tmp_path, *(f"p{number}/a.jpg" for number in range(60))))
    after = rows(lay_out(tmp_path, *(f"new{number}/a.jpg" for number in range(40))))
    assert set(before) < set(after)


def test_split_folders_may_hold_a_folder_per_identity(tmp_path):
    lay_out(tmp_path, "Train/alice/1.jpg", "test/bob/1.jpg")
    assert rows(tmp_path) == [("test", "bob", ""), ("train", "alice", "")]


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (["alice/1.jpg", "stray.jpg"], r"stray\.jpg has no identity"),
        (["alice/1.jpg", "test/1.jpg"], "both 'test'.*and 'alice'"),
        (["notes.txt"], "no labelled pictures"),
    ],
)
def test_an_unclear_folder_is_refused_with_the_cause(tmp_path, names, cause):
    with pytest.raises(ResightError, match=cause):
        read_dataset(lay_out(tmp_path, *names))


def mars(root):
    """Two people to train on; two to score, and junk and a distractor; two tracklets of two frames each."""
    sides = {"train": ["0001", "0003"], "test": ["00-1", "0000", "0002", "0004"]}
    names = [
        f"bbox_{side}/{person}/{person}C{camera}T0001F00{frame}.jpg"
        for side, people in sides.items()
        for person in people
        for camera in (1, 2)
        for frame in (1, 2)
    ]
    return lay_out(root, *names)


def test_mars_is_read_by_person_camera_and_tracklet(tmp_path):
    dataset = read_dataset(mars(tmp_path))
    assert (dataset.layout, dataset.junk) == ("MARS", 4)
    assert "Zheng" in dataset.terms
    assert {(s.identity, s.camera, s.track) for s in dataset.split("train")} == {
        (person, camera, "0001") for person in ("0001", "0003") for camera in "12"
    }
    assert {sample.identity for sample in dataset.split("test")} == {"0000", "0002", "0004"}


def test_mars_takes_its_queries_from_its_info_folder(tmp_path):
    frames = sorted(path.name for path in mars(tmp_path).glob("bbox_test/*/*"))
    (info := tmp_path / "info").mkdir()
    (info / "test_name.txt").write_text("\n".join(frames))
    savemat(info / "tracks_test_info.mat", {"track_test_info": [[n, n + 1, 0, 0] for n in range(1, 16, 2)]})
    with pytest.raises(ResightError, match=r"lacks query_IDX\.mat"):
        read_dataset(tmp_path)
    savemat(info / "query_IDX.mat", {"query_IDX": np.uint16([5, 8])})
    found = rows(tmp_path)
    assert [row[1:] for row in found if row[0] == "query"] == [("0002", "1")] * 2 + [("0004", "2")] * 2
    assert sum(row[0] == "gallery" for row in found) == 12


def test_veri_is_read_by_its_split_folders(tmp_path):
    names = ["train/0001_c001_00016450_0", "query/0002_c002_00030600_0", "test/0002_c013_00030605_1"]
    lay_out(tmp_path, "camera_map.jpg", *(f"image_{name}.jpg" for name in names))
    assert rows(tmp_path) == [("gallery", "0002", "13"), ("query", "0002", "2"), ("train", "0001", "1")]


def pictures(pattern, first, second):
    return [pattern.format(a, b) for a in first.split() for b in second.split()]


@pytest.mark.parametrize(
    ("names", "evidence"),
    [
        (pictures("{}/{}/1.jpg", "door yard", "ann bo cy"), "share 3 folder names"),
        (pictures("train/{}/{}/1.jpg", "monday friday", "ann bo cy"), "share 3 folder names"),
        (pictures("{}/cam1/{}/1.jpg", "monday friday", "ann bo cy"), "share 3 folder names"),
        (pictures("{}/{}_45.bmp", "cam_a cam_b", "000 001"), "named like cameras"),
        (["training/ann/1.jpg", "test_set/bo/1.jpg"], "named like splits"),
        (pictures("part{0}/000{1}_c{0}s1_000151_01.jpg", "1 2", "1 2 3"), "names give 3 people"),
    ],
)
def test_folders_that_are_not_people_are_refused(tmp_path, names, evidence):
    with pytest.raises(ResightError, match=evidence):
        read_dataset(lay_out(tmp_path, *names))


@pytest.mark.parametrize(
    "names",
    [
        pictures("{}/{}/1.jpg", "ann bo cy", "door yard"),
        pictures("{}/{}/1.jpg", "ann bo cy", "cam1 cam2 cam3 cam4 visit1 visit2 visit3 visit4"),
        pictures("{}/2026-05-0{}/1.jpg", "ann bo cy", "1 2 3 4"),
        pictures("{}/{}_c1_001.jpg", "ann bo cy", "11 12 13 14"),
        pictures("{}/{}.jpg", "test_1 test_2 test_3", "a b"),
    ],
)
def test_a_persons_folder_may_hold_cameras_visits_and_tracks(tmp_path, names):
    assert len({sample.identity for sample in read_dataset(lay_out(tmp_path, *names)).samples}) == 3


def test_distractors_are_neither_trained_on_nor_asked_for(tmp_path):
    lay_out(tmp_path, *pictures("000{}_c{}_01.jpg", "0 1 2 3 4", "1 2"))
    assert {split for split, identity, _ in rows(tmp_path) if identity == "0000"} == {"gallery"}


def test_one_name_in_several_spellings_is_one_camera_or_person(tmp_path):
    labels = ["Zoë,door", "Zoe\u0308,DOOR", "bo,café", "bo,Cafe\u0301", "7,03", "007,3", "-1.0,3"]
    lay_out(tmp_path, *(f"{number}.jpg" for number in range(len(labels))))
    lines = ["path,identity,camera", *(f"{number}.jpg,{label}" for number, label in enumerate(labels))]
    (tmp_path / "list.csv").write_text("\n".join(lines), encoding="utf-8")
    found = {row[1:] for row in rows(tmp_path / "list.csv")}
    assert found == {("Zoë", "door"), ("bo", "café"), ("7", "03"), ("007", "03")}


@pytest.mark.parametrize(("folder", "authors"), [("cuhk03-np", "Li"), ("3DPeS", "Baltieri"), ("mine", None)])
def test_a_published_dataset_listed_in_a_table_has_its_terms(tmp_path, folder, authors):
    lay_out(tmp_path / folder, "a.jpg")
    (tmp_path / folder / "list.csv").write_text("path,identity\na.jpg,1")
    terms = read_dataset(tmp_path / folder / "list.csv").terms
    assert authors in terms if authors else not terms
