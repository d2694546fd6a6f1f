import inspect
import subprocess
import sys

import pytest
from tiny import TINY

import resight
from resight.search.hits import Hit, Hits
from resight.workflows.adapt import Adaptation

WITHOUT_TRAIN_EXTRA = """
import sys
for name in ("torch", "timm", "safetensors", "filelock", "tomli_w"):
    sys.modules[name] = None
from resight.cli import main
main()
"""


def test_search_prints_one_json_document(cli, figures, gallery):
    queries = sorted((figures / "query").iterdir())[:2]
    searches = cli("search", *queries, gallery, "--top", 2, "--json").json["searches"]
    assert [search["query"] for search in searches] == list(map(str, queries))
    assert [list(result) for result in searches[0]["results"]] == [["rank", "path", "distance"]] * 2
    assert len(cli("search", *queries, gallery, "--same-person", "--json").json["searches"]) == 1


def test_embed_then_evaluate_as_json_and_as_a_table(cli, figures, tmp_path):
    assert cli("embed", figures, "-o", tmp_path / "e.npz", "--json").json["images"] == 96
    scores = cli("evaluate", tmp_path / "e.npz", "--roc", "--json").json
    assert (scores["queries"], scores["gallery"], scores["protocol"]) == (8, 40, "cross-camera")
    assert all(0 < scores[key] <= 1 for key in ("rank1", "rank5", "rank10", "mAP", "mINP", "auc"))
    assert f"{100 * scores['mAP']:.1f}" in cli("evaluate", tmp_path / "e.npz").out


def test_inspect_shows_the_splits(cli, figures):
    assert ["train", "48", "8", "3"] in [line.split() for line in cli("inspect", figures).out.splitlines()]


def test_train_takes_settings_and_pauses(cli, figures, tmp_path):
    settings = [word for key, value in TINY.items() for word in ("--set", f"{key}={value}")]
    result = cli(
        "train", figures, "--out", tmp_path, *settings, "--stop-after", 0, "--seed", 5, "--json"
    ).json
    assert (result["finished"], result["steps"]) == (False, 1)
    assert "seed = 5" in (tmp_path / "recipe.toml").read_text()


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("search missing.jpg {gallery}", "missing.jpg does not exist"),
        ("search {query} {empty}", "holds no pictures"),
        ("search {query} {query}", "is a single crop"),
        ("search {query} {gallery} --metric manhattan", "not a known metric"),
        ("search {query} {gallery} --rerank walk", "needs a pair scorer"),
        ("search {query} {gallery} --top 0", "--top"),
        ("search {query} {gallery} --box 1,2,3", "4 numbers"),
        ("search {query} {gallery} --box 1,2,nan,4", "holds no pixel"),
        ("search {query} {gallery} --model modle.onnx", "modle.onnx does not exist"),
        ("search {query} {gallery} --report {query}", "must end in .html"),
        ("evaluate missing.npz", "missing.npz does not exist"),
        ("evaluate {query}", "not UTF-8 text"),
        ("evaluate {figures} --rerank magic", "not a known re-ranker"),
        ("inspect {empty}", "no labelled pictures"),
        ("train {figures} --out {empty} --recipe fast", "no recipe 'fast'"),
        ("train {figures} --out {empty} --set seed", "KEY=VALUE"),
        ("train {figures} --out {empty} --steps 1 --minutes 1", "Give one"),
        ("demo --out {figures}", "holds other files"),
    ],
)
def test_a_mistake_ends_with_status_2_and_one_message(cli, command, cause, query, gallery, figures, tmp_path):
    outcome = cli(*command.format(query=query, gallery=gallery, figures=figures, empty=tmp_path).split())
    assert (outcome.status, outcome.out, outcome.err.count("Error")) == (2, "", 1)
    assert cause in outcome.err


def test_the_base_install_runs_a_trained_model_and_says_how_to_train(figures, mgac_run, tmp_path):
    def run(*arguments):
        command = [sys.executable, "-c", WITHOUT_TRAIN_EXTRA, *arguments]
        return subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, check=False)

    scored = run("evaluate", figures, "--model", mgac_run, "--rerank", "k-reciprocal", "--report", "r.html")
    assert scored.returncode == 0, scored.stderr
    refused = run("train", figures, "--out", "run")
    assert refused.returncode == 2
    assert 'pip install ".[train]"' in refused.stderr


def test_an_error_is_the_last_thing_printed_after_pytorch_was_loaded(figures, tmp_path):
    pytest.importorskip("torch")
    command = [sys.executable, "-m", "resight", "train", figures, "--from", "absent", "--out", "run"]
    refused = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, check=False)
    assert refused.stderr.splitlines()[-1].startswith("Error: The model absent does not exist")


def test_public_signatures_can_be_inspected_before_their_types_are_imported():
    for public, parameter in (
        (resight.train, "network"),
        (Hit, "item"),
        (Hits, "outcome"),
        (Adaptation, "check"),
    ):
        assert parameter in inspect.signature(public).parameters


def test_telemetry_is_off_before_onnx_runtime_is_imported():
    watch = """
import os, sys, resight
os.environ.pop("ORT_DISABLE_TELEMETRY", None)
seen = lambda event, details: event == "import" and details[0] == "onnxruntime"
sys.addaudithook(lambda *call: seen(*call) and print(os.environ.get("ORT_DISABLE_TELEMETRY")))
resight.load()
"""
    assert subprocess.check_output([sys.executable, "-c", watch], text=True).split() == ["1"]
