import json
import shutil

import numpy as np
import pytest
from PIL import Image
from scipy.spatial.distance import cdist
from tiny import toy_model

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


def on_a_line(positions, **labels):
    """Embeddings of one value each, whose Euclidean ranking can be read off."""
    return Embeddings(np.array(positions)[:, None], **labels)


@pytest.mark.parametrize(
    "identities", [np.array([7, -1, -1, 7]), [7.0, -1.0, -1.0, 7.0], np.array([7, "-1", -1.0, "7"], object)]
)
def test_numbers_as_labels_score_as_text_does(identities):
    embeddings = on_a_line([0, 1, 2, 3], identities=identities, cameras=[1, 2, 2, 2])
    scores = resight.evaluate(embeddings, metric="euclidean")
    assert (scores.mAP, scores.gallery, scores.protocol) == (1, 2, "cross-camera")


def test_a_camera_in_two_spellings_gives_no_easy_match():
    embeddings = on_a_line([0, 1, 2, 3], identities=list("aaba"), cameras=["door", "DOOR", "yard", "yard"])
    assert resight.evaluate(embeddings, metric="euclidean").rank1 == 0


def test_distractors_are_not_queries_where_there_is_no_split():
    scores = resight.evaluate(
        on_a_line([0, 1, 5, -9], identities=["a", "a", "0000", "0000"]), metric="euclidean"
    )
    assert (scores.mAP, scores.queries, scores.gallery) == (1, 2, 4)


def test_a_track_is_scored_as_the_mean_of_its_frames(tmp_path):
    """Frame by frame, a's nearest are wrong. By their means, at 0 and 1, its two tracks are nearest."""
    labels = {"identities": list("aaaabb"), "tracks": [1, 1, 2, 2, 1, 1]}
    on_a_line([-6, 6, -9, 11, 5, 7], **labels).save(tmp_path / "e.npz")
    scores = resight.evaluate(tmp_path / "e.npz", metric="euclidean")
    assert (scores.mAP, scores.queries, scores.gallery, scores.by_track) == (1, 2, 3, True)


def test_a_track_that_is_cut_into_query_and_gallery_does_not_match_itself():
    splits = ["query", "gallery", "gallery", "gallery"]
    embeddings = on_a_line([0, 1, 2, 3], identities=list("aaba"), tracks=[1, 1, 1, 2], splits=splits)
    assert resight.evaluate(embeddings, metric="euclidean").mAP == 0.5


def test_crops_of_one_exported_track_do_not_match_each_other():
    paths = [f"ann/door_1/t{track:016x}_c1_{crop}.png" for track in (1, 2) for crop in (0, 1)] + ["bo/1.png"]
    embeddings = on_a_line([0, 1, 9, 10, 5], identities=list("aaaab"), cameras=["1"] * 5, paths=paths)
    assert resight.evaluate(embeddings, metric="euclidean").rank1 == 0


def test_mars_is_scored_by_tracklet(figures, toy, tmp_path):
    for picture in figures.glob("*/*.jpg"):
        person, camera, frame = picture.name[:4], picture.name[6], picture.name[15]
        folder = tmp_path / ("bbox_train" if "train" in picture.parent.name else "bbox_test") / person
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copy(picture, folder / f"{person}C{camera}T0001F00{frame}.jpg")
    scores = resight.evaluate(tmp_path, model=toy)
    assert (scores.identities, scores.queries, scores.gallery, scores.protocol) == (8, 24, 24, "cross-camera")
    assert resight.evaluate(resight.embed(tmp_path, model=toy)).mAP == scores.mAP
    assert resight.inspect(tmp_path).tracks == {"train": 24, "test": 24}


def test_all_identities_scores_everyone_whatever_the_split(cli, figures, toy):
    scores = cli("evaluate", figures, "--model", toy, "--all-identities", "--json").json
    assert (scores["identities"], scores["queries"], scores["gallery"]) == (16, 96, 96)
    assert resight.evaluate(resight.embed(figures, model=toy), all_identities=True).mAP == scores["mAP"]


def test_each_model_gets_a_named_row(cli, figures, toy, tmp_path):
    other = toy_model(tmp_path, bands=1).rename(tmp_path / "$_$.onnx")
    models = ["--model", toy, "--model", other]
    scores = cli("evaluate", figures, *models, "--json", "--report", tmp_path / "r.html").json
    for row, model in zip(scores["results"], (toy, other), strict=True):
        assert (row["model"], row["fingerprint"]) == (str(model), resight.load(model).info.fingerprint)
        assert row["mAP"] == resight.evaluate(figures, model=model).mAP
        assert str(model) in (tmp_path / "r.html").read_text(encoding="utf-8")
    assert scores["mAP"] == scores["results"][0]["mAP"] != scores["results"][1]["mAP"]
    table = cli("evaluate", figures, *models).out.splitlines()
    assert [line.split()[0] for line in table[-2:]] == [str(toy), str(other)]


def test_camera_norm_removes_a_shift_between_cameras(cli, tmp_path):
    random = np.random.default_rng(0)
    identities, cameras = np.indices((100, 2)).reshape(2, -1)
    vectors = random.normal(size=(100, 64))[identities] + 2 * random.normal(size=(2, 64))[cameras]
    Embeddings(vectors, identities=identities, cameras=cameras).save(tmp_path / "e.npz")
    assert cli("evaluate", tmp_path / "e.npz", "--json").json["mAP"] < 0.1
    assert cli("evaluate", tmp_path / "e.npz", "--json", "--camera-norm").json["mAP"] > 0.9


def test_camera_norm_says_when_it_has_nothing_to_go_on(cli, figures, toy):
    outcome = cli("evaluate", figures, "--model", toy, "--camera-norm", "--json")
    assert outcome.json["mAP"] == resight.evaluate(figures, model=toy).mAP
    assert "changed nothing" in outcome.err


def test_a_tables_tracks_are_scored_as_one_item_each(gallery, toy, tmp_path):
    """The figures' cameras stand in for the tracks of a single camera."""
    rows = [f"{picture},{picture.name[:4]},{picture.name[6]}" for picture in sorted(gallery.iterdir())]
    (tmp_path / "list.csv").write_text("\n".join(["path,identity,track", *rows]))
    scores = resight.evaluate(tmp_path / "list.csv", model=toy, all_identities=True)
    assert (scores.queries, scores.gallery, scores.protocol) == (24, 24, "any-camera")
