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
