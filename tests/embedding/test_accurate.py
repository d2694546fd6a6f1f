import numpy as np
import pytest

import resight
from resight.embedding.files import weights_file
from resight.ranking.distances import unit


@pytest.fixture(scope="module")
def accurate():
    return resight.load("accurate", device="cpu")


def test_it_finds_the_drawn_figure(accurate, query, gallery):
    same = sorted(gallery.glob(f"{query.name[:4]}_*"))
    strangers = [path for path in sorted(gallery.iterdir())[::7] if path not in same][:8]
    found, *others = unit(accurate.embed([query, *same, *strangers]))
    assert np.argmax(others @ found) < len(same)


def test_it_states_the_terms_of_its_training_data(accurate, bundled):
    assert accurate.info.training["terms"] == bundled.info.training["terms"] != ""


def test_its_vectors_are_not_searched_with_another_model(query, tmp_path):
    resight.embed([query], tmp_path / "one.npz", model="accurate")
    assert resight.search(query, tmp_path / "one.npz", model="accurate")[0].distance == pytest.approx(
        0, abs=1e-4
    )
    with pytest.raises(resight.ResightError, match="model"):
        resight.search(query, tmp_path / "one.npz")


def test_it_cannot_be_fine_tuned():
    with pytest.raises(resight.ResightError, match="accurate comes without trainable weights"):
        weights_file("accurate")


def test_a_run_of_the_same_name_is_not_passed_over(toy, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "accurate").mkdir()
    (tmp_path / "accurate" / "model.onnx").write_bytes(toy.read_bytes())
    with pytest.raises(resight.ResightError, match=r"Give \./accurate for the folder"):
        resight.load("accurate")
    assert resight.load("./accurate").info == resight.load(toy).info
