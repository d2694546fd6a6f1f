import json

import numpy as np
import pytest
from scipy.special import softmax
from tiny import TINY

import resight
from resight import ResightError
from resight.ranking.walk import WalkRanking
from resight.recipes.files import resolve_recipe
from resight.studies import bilinear, costs, mgac
from resight.studies.plan import SIZES

BOTTLENECKS = TINY | {"network.backbone": "resnet14t", "network.size": [32, 32]}


@pytest.fixture(scope="module")
def p2g_run(figures, tmp_path_factory):
    return resight.train(
        figures, "bilinear-p2g", out=tmp_path_factory.mktemp("p2g"), overrides=BOTTLENECKS, steps=5
    )


def test_one_command_trains_both_stages(p2g_run):
    assert [(line["step"], line["stage"], "fusion" in line) for line in p2g_run.history] == [
        (4, 1, False),
        (5, 2, True),
    ]
    assert len(resight.load(p2g_run.run).info.scorer.fusion) == 4


def test_the_second_stage_alone_leaves_a_frozen_trunk_as_it_was(p2g_run, figures, tmp_path):
    overrides = {"p2g.share": 1, "p2g.freeze_trunk": True, "p2g.groups": False, "batch.identities": 4}
    with pytest.raises(ResightError, match="--from"):
        resight.train(figures, "bilinear-p2g", out=tmp_path, overrides=overrides)
    resight.train(figures, "bilinear-p2g", out=tmp_path, overrides=overrides, steps=2, from_model=p2g_run.run)
    before, after = resight.load(p2g_run.run).info, resight.load(tmp_path).info
    assert (after.fingerprint, len(after.scorer.fusion)) == (before.fingerprint, 1)


def test_no_label_reaches_the_walk(p2g_run, figures, monkeypatch):
    model, rankings, blocks = resight.load(p2g_run.run), [], WalkRanking.blocks

    def recorded(*arguments):
        rankings.append(np.concatenate([block for _, block in blocks(*arguments)]))
        return blocks(*arguments)

    monkeypatch.setattr(WalkRanking, "blocks", recorded)
    embeddings = resight.embed(figures, model=model)
    true = resight.evaluate(embeddings, model=model, rerank="walk")
    for labels in (embeddings.identities, embeddings.cameras):
        labels[embeddings.splits == "gallery"] = np.roll(labels[embeddings.splits == "gallery"], 7)
    assert resight.evaluate(embeddings, model=model, rerank="walk").mAP != true.mAP
    np.testing.assert_array_equal(*rankings)


def test_search_ranks_by_the_models_scorer(p2g_run, query, gallery):
    model, paths = resight.load(p2g_run.run), sorted(gallery.iterdir())
    scorer, (probe, *others) = model.info.scorer, model.embed([query, *paths]).astype(float)
    fused = scorer.fusion_bias
    for part, weights, biases, share in zip(
        model.info.parts, scorer.weights, scorer.biases, scorer.fusion, strict=True
    ):
        own = np.vstack([probe, others])[:, part.start : part.stop]
        logits = np.square(own[:, None] - own) @ np.transpose(weights) + biases
        affinity = softmax(np.where(np.eye(len(paths)), -np.inf, logits[1:, 1:, 1]), axis=1)
        initial = scores = logits[0, 1:, 1] - logits[0, 1:, 0]
        for _ in range(300):
            scores = scorer.walk_weight * affinity @ scores + (1 - scorer.walk_weight) * initial
        fused = fused + share * scores
    walked = resight.search(query, gallery, model=model, rerank="walk", top=40)
    wanted = dict(zip(map(str, paths), 0.5 - 0.5 * fused / (1 + abs(fused)), strict=True))
    assert {hit.path: hit.distance for hit in walked} == pytest.approx(wanted, abs=1e-3)
    assert [hit.distance for hit in walked] == sorted(hit.distance for hit in walked)


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("study", [mgac, bilinear])
def test_all_arms_get_equal_lengths_and_every_claim_has_its_rows(study, size):
    plan = study.plan(size)
    recipes = {arm.name: resolve_recipe(arm.recipe, arm.overrides) for arm in plan.arms}
    assert len({recipe.schedule for recipe in recipes.values()}) == 1
    assert {row.arm for row in plan.rows} == set(recipes)
    assert {row for claim in plan.claims for row in (claim.better, claim.than)} <= set(plan.rows)
    assert all(0 < recipes[row.arm].p2g.share < 1 for row in plan.rows if row.rerank == "walk")


def test_a_study_pauses_goes_on_and_writes_its_findings(figures, tmp_path, monkeypatch, cli):
    monkeypatch.setattr(costs, "ROUNDS", 1)
    tiny = TINY | {"network.conv5_width": 4, "optimizer.rate": 0.03}
    assert not resight.study("mgac", figures, out=tmp_path, steps=4, overrides=tiny, stop_after=0)["finished"]
    settings = [word for key, value in tiny.items() for word in ("--set", f"{key}={value}")]
    printed = cli("study", "mgac", figures, "--out", tmp_path, "--steps", 4, "--seeds", 2, *settings).out
    results = json.loads((tmp_path / "results.json").read_text())

    mgn, mga, _ = results["tables"]["Without re-ranking"]
    alone = [
        resight.evaluate(figures, model=tmp_path / run, metric="euclidean") for run in ("mga", "mga-seed-1")
    ]
    assert alone[0].fingerprint != alone[1].fingerprint
    assert mga["mAP_by_seed"] == pytest.approx([each.mAP for each in alone], abs=0.03)
    assert results["claims"][0]["gain"] == pytest.approx(mga["mAP"] - mgn["mAP"])
    assert results["claims"][0]["gain_by_seed"] == pytest.approx(
        np.subtract(mga["mAP_by_seed"], mgn["mAP_by_seed"])
    )
    assert mga["paper_mAP"] is None

    by_queries = {
        row["label"]: row["mAP"] for row in results["tables"]["By kind of query, with cosine distance"]
    }
    assert by_queries["MGN, occluded"] < by_queries["MGN, clean"]
    assert [column["queries"] for column in results["gate"]][:3] == [
        "clean",
        "legs hidden",
        "upper body hidden",
    ]
    for text in ("The gate raises mAP", "by seed", "head cut off"):
        assert text in printed
        assert text in (tmp_path / "report.html").read_text(encoding="utf-8")
    with pytest.raises(ResightError, match="other files"):
        resight.study("bilinear", figures, out=tmp_path)
    with pytest.raises(ResightError, match="--seeds is 0"):
        resight.study("mgac", figures, out=tmp_path, seeds=0)
