import shutil

import resight


def test_a_sound_dataset_has_counts_and_no_problems(figures):
    found = resight.inspect(figures).to_json()
    assert found["splits"]["train"] == {"images": 48, "identities": 8, "cameras": 3}
    assert (found["protocol"], found["errors"], found["warnings"]) == ("cross-camera", [], [])


def test_each_fault_is_named(own_figures, query):
    training = own_figures / "bounding_box_train"
    (training / "0001_c1s1_999999_00.jpg").write_bytes(b"")
    shutil.copy(query, training / "0016_c1s1_000009_00.jpg")
    shutil.copy(query, own_figures / "query" / "0777_c1s1_000009_00.jpg")
    found = resight.inspect(own_figures)
    assert ["999999" in error for error in found.errors] == [True]
    for warning, words in zip(
        found.warnings, ["one picture", "in both", "The same picture", "no match"], strict=True
    ):
        assert words in warning


def test_a_split_made_by_resight_is_shown(gallery):
    found = resight.inspect(gallery)
    assert len(found.test_identities) == found.splits["test"].identities >= 2
