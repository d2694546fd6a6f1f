import json
import shutil

import numpy as np
import pytest
from PIL import Image
from scipy.spatial.distance import cdist

import resight
from resight import Embeddings, Model, ResightError
from resight.ranking.distances import METRICS, fit_whitening


def test_scores_match_other_peoples_evaluators(reference):
    scores = resight.evaluate(reference / "embeddings.npz", metric="all", rerank="k-reciprocal", roc=True)
    found = {(result["metric"], result["rerank"] or "plain"): result for result in scores["results"]}
    for metric, rankings in json.loads((reference / "expected.json").read_text()).items():
        for ranking, wanted in rankings.items():
            assert {key: found[metric, ranking][key] for key in wanted} == pytest.approx(wanted, abs=1e-4)


def test_all_metrics_come_from_one_pass_and_equal_the_files(figures, mgac_run, tmp_path, monkeypatch):
    embedded, outputs = [], Model.outputs
    monkeypatch.setattr(
        Model, "outputs", lambda self, paths, **o: embedded.extend(paths) or outputs(self, paths, **o)
    )
    direct = resight.evaluate(figures, model=mgac_run, metric="all", rerank="k-reciprocal")
    assert len(embedded) == len(set(embedded)) == 96
    assert [(r.metric, r.rerank) for r in direct.results] == [
        (m, r) for m in METRICS for r in (None, "k-reciprocal")
    ]
    assert direct.mAP == direct["results"][1]["mAP"]
    resight.embed(figures, tmp_path / "all.npz", model=mgac_run)
    stored = resight.evaluate(tmp_path / "all.npz", metric="all")
    assert [r["mAP"] for r in stored["results"]] == pytest.approx([r["mAP"] for r in direct["results"][::2]])


@pytest.mark.parametrize("fitted_on", ["train", "gallery"])
def test_mahalanobis_is_fitted_on_training_vectors_or_else_the_gallery(fitted_on):
    random = np.random.default_rng(0)
    splits = np.repeat(["query", "gallery", "train" if fitted_on == "train" else "val"], 30)
    vectors = (random.normal(size=(90, 4)) * np.repeat(random.uniform(0.1, 9, (3, 4)), 30, axis=0)).astype(
        np.float32
    )
    whitened = vectors @ fit_whitening(vectors[splits == fitted_on])
    distances = cdist(whitened[:30], whitened[30:60])
    scores = resight.evaluate(
        Embeddings(vectors, identities=(np.arange(90) % 30).astype(str), splits=splits), metric="mahalanobis"
    )
    assert scores.mAP == pytest.approx(np.mean(1 / (distances <= distances.diagonal()[:, None]).sum(axis=1)))


def test_junk_is_ignored_distractors_are_wrong_and_unmatched_queries_are_counted():
    embeddings = Embeddings(
        np.arange(6, dtype=np.float32)[:, None],
        identities=np.array(["a", "-1", "0000", "a", "b", "z"]),
        splits=np.array(["query", *["gallery"] * 4, "query"]),
    )
    scores = resight.evaluate(embeddings, metric="euclidean")
    assert (scores.mAP, scores.queries, scores.unmatched_queries, scores.gallery) == (0.5, 1, 1, 3)
    assert resight.evaluate(embeddings, metric="euclidean", ap="trapezoid").mAP == 0.25


def test_a_query_copied_from_the_gallery_does_not_match_itself(query, tmp_path):
    for split in ("query", "gallery"):
        (tmp_path / split / "alice").mkdir(parents=True)
        shutil.copy(query, tmp_path / split / "alice" / f"{split}.jpg")
    Image.new("RGB", (8, 16)).save(tmp_path / "gallery" / "bo_c1.png")
    with pytest.raises(ResightError, match="no query has a match"):
        resight.evaluate(tmp_path)


def test_a_truncated_picture_stops_evaluation_before_any_is_embedded(own_figures, monkeypatch):
    picture = max((own_figures / "bounding_box_test").iterdir())
    picture.write_bytes(picture.read_bytes()[:900])
    monkeypatch.delattr(Model, "outputs")
    with pytest.raises(ResightError, match=picture.name):
        resight.evaluate(own_figures)


def test_the_bundled_model_tells_the_figures_apart(figures):
    scores = resight.evaluate(figures)
    assert scores.protocol == "cross-camera"
    assert scores.mAP > 0.8


def test_camera_aware_reranking_is_refused_without_cameras():
    with pytest.raises(ResightError, match="needs every picture's camera"):
        resight.evaluate(Embeddings(np.eye(2), identities=np.array(["a", "a"])), rerank="camera-aware")
