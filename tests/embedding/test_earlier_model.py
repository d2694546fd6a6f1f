import pytest

import resight
from resight.embedding import files


def test_each_earlier_fingerprint_is_that_of_a_packaged_file():
    found = {
        files.read_info(path).fingerprint: name
        for name in set(files.EARLIER.values())
        for path in files.PACKAGED[name].iterdir()
    }
    assert found == files.EARLIER


def test_vectors_of_an_earlier_bundled_model_are_searched_with_it(gallery, query, tmp_path):
    few = sorted(gallery.iterdir())[:4]
    resight.embed(few, tmp_path / "old.npz", model="bundled-0.3")
    wanted = resight.search(query, tmp_path / "old.npz", model="bundled-0.3")
    assert resight.search(query, tmp_path / "old.npz") == wanted
    assert resight.search(query, tmp_path / "old.npz", model="bundled") == wanted


def test_vectors_of_an_earlier_bundled_model_are_scored_under_its_name(figures, tmp_path):
    resight.embed(figures, tmp_path / "old.npz", model="bundled-0.3")
    assert resight.evaluate(tmp_path / "old.npz", model="bundled").model == "bundled-0.3"


def test_a_store_of_an_earlier_bundled_model_keeps_it(gallery, query, tmp_path):
    store = resight.Gallery(tmp_path / "store")
    store.add(query, model="bundled-0.3")
    assert store.add(min(gallery.iterdir()), model="bundled").added


def test_a_run_that_began_under_an_earlier_bundled_model_goes_on(figures, tmp_path):
    pytest.importorskip("torch")
    options = {"out": tmp_path, "stop_after": 0, "overrides": {"batch.identities": 2, "batch.images": 2}}
    resight.train(figures, from_model="bundled-0.3", teacher="bundled-0.3", **options)
    assert resight.train(figures, from_model="bundled", teacher="bundled", **options).steps == 2


def test_a_run_whose_backbone_began_as_an_earlier_bundled_model_goes_on(figures, tmp_path):
    pytest.importorskip("torch")

    def train(run, weights):
        overrides = {"batch.identities": 2, "network.conv5_blocks": 1, "network.weights": weights}
        return resight.train(figures, out=tmp_path / run, overrides=overrides, stop_after=0)

    train("earlier", "bundled-0.3")
    assert train("earlier", "bundled").steps == 2
    train("present", "bundled")
    with pytest.raises(resight.ResightError, match="starting model"):
        train("present", "bundled-0.3")
