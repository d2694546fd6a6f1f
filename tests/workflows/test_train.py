import json
import os
import signal
import subprocess
import sys

import numpy as np
import pytest
import torch
import torch._inductor.config
from safetensors.torch import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tiny import TINY

import resight
from resight import ResightError
from resight.data.figures import draw_dataset
from resight.data.layouts import read_dataset
from resight.embedding.files import weights_file
from resight.recipes.schema import ValidationSettings
from resight.training import trainer
from resight.training.data import splits as pictures
from resight.training.run import Run


def train(dataset, out, overrides=None, **options):
    return resight.train(dataset, out=out, overrides=TINY | (overrides or {}), **options)


def weights(run):
    return Run(run).restore()[0]["network"]


def metrics(run):
    return [json.loads(line) for line in (run / "metrics.jsonl").read_text().splitlines()]


def test_a_run_learns_and_records_it(mgac_run, figures):
    losses = [line["loss"] for line in metrics(mgac_run) if "loss" in line]
    checks = [line["validation"] for line in metrics(mgac_run) if "validation" in line]
    assert losses[-1] < 0.9 * losses[0]
    assert len(checks) == 2
    assert checks[-1]["plain"]["mAP"] == pytest.approx(
        resight.evaluate(figures, model=mgac_run).mAP, abs=0.05
    )
    board = EventAccumulator(str(mgac_run / "tensorboard")).Reload()
    assert [event.value for event in board.Scalars("loss")] == pytest.approx(losses)


KILLED_RUN = """
import json, os, signal, sys, resight
from resight.training.trainer import Trainer
step = Trainer._take_step
def step_or_die(self, *arguments):
    if self.position.step == 5:
        os.kill(os.getpid(), signal.SIGKILL)
    self._next_save = 0 if self.position.step == 2 else float("inf")
    return step(self, *arguments)
Trainer._take_step = step_or_die
resight.train(sys.argv[1], out=sys.argv[2], overrides=json.loads(sys.argv[3]), steps=9)
"""


def test_a_killed_and_a_paused_run_ends_as_an_unbroken_one(figures, tmp_path):
    broken = tmp_path / "broken"
    killed = subprocess.run(
        [sys.executable, "-c", KILLED_RUN, figures, broken, json.dumps(TINY)], check=False
    )
    assert killed.returncode == -signal.SIGKILL
    paused = train(figures, broken, steps=9, stop_after=0)
    assert (paused.finished, paused.steps) == (False, 4)
    with pytest.raises(ResightError, match="paused run"):
        resight.load(broken)

    assert train(figures, broken, steps=9).finished

    torch.testing.assert_close(
        weights(broken), weights(train(figures, tmp_path / "whole", steps=9).run), rtol=0, atol=0
    )


def test_the_compact_recipe_learns_and_resumes_with_its_momentum_and_memory(figures, tmp_path):
    options = {
        "recipe": "compact",
        "overrides": {"loss.memory_size": 40, "optimizer.rate": 5e-3},
        "steps": 40,
    }
    whole = train(figures, tmp_path / "whole", **options)
    assert whole.history[-1]["memory"] < 0.9 * whole.history[0]["memory"]
    train(figures, tmp_path / "paused", stop_after=0, **options)
    resumed = train(figures, tmp_path / "paused", **options)
    torch.testing.assert_close(weights(resumed.run), weights(whole.run), rtol=0, atol=0)


def test_ctrl_c_saves_the_step_in_hand(figures, tmp_path):
    def interrupting(vectors, labels):
        os.kill(os.getpid(), signal.SIGINT)
        return vectors.mean()

    assert not train(figures, tmp_path, steps=9, loss=interrupting).finished
    assert Run(tmp_path).restore()[1].step == 1


def test_a_changed_recipe_or_dataset_is_refused_with_the_difference(own_figures, tmp_path):
    train(own_figures, tmp_path / "run", steps=5, stop_after=0)
    with pytest.raises(ResightError, match=r"(?s)seed: 0 → 3.*schedule\.steps: 5 → 6"):
        train(own_figures, tmp_path / "run", steps=6, seed=3)
    min((own_figures / "bounding_box_train").iterdir()).unlink()
    with pytest.raises(ResightError, match="training pictures"):
        train(own_figures, tmp_path / "run", steps=5)


def test_a_loss_that_turns_non_finite_keeps_the_last_good_checkpoint(figures, tmp_path, monkeypatch):
    monkeypatch.setattr(trainer, "CHECKPOINT_SECONDS", 0)
    factors = iter([1, float("nan")])
    with pytest.raises(ResightError, match=r"not finite at step 2\. The checkpoint of step 1 is kept"):
        train(figures, tmp_path, steps=5, loss=lambda vectors, labels: vectors.mean() * next(factors))
    assert all(tensor.isfinite().all() for tensor in weights(tmp_path).values())


def test_a_bad_picture_or_no_match_stops_a_run_before_it_starts(own_figures, tmp_path):
    picture = max((own_figures / "bounding_box_train").iterdir())
    picture.write_bytes(picture.read_bytes()[:900])
    with pytest.raises(ResightError, match=picture.name):
        train(own_figures, tmp_path / "run")
    picture.unlink()
    for query in sorted((own_figures / "query").iterdir()):
        query.rename(query.with_name("9" + query.name))
    with pytest.raises(ResightError, match="no query has a match"):
        train(own_figures, tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_a_folder_in_other_use_is_refused(figures, tmp_path):
    with Run(tmp_path).claimed(), pytest.raises(ResightError, match="Another process"):
        train(figures, tmp_path)
    (tmp_path / "recipe.toml").write_text("mine")
    with pytest.raises(ResightError, match="is not a run"):
        train(figures, tmp_path)


def test_two_identities_of_one_picture_train_and_one_is_refused(figures, tmp_path):
    rows = [f"{path},{number},train\n" for number, path in enumerate(sorted((figures / "query").iterdir()))]
    table = tmp_path / "few.csv"
    table.write_text("path,identity,split\n" + "".join(rows[:2]))
    assert np.isfinite(train(table, tmp_path / "two", stop_after=0).history[0]["loss"])
    table.write_text("path,identity,split\n" + rows[0])
    with pytest.raises(ResightError, match="needs two or more"):
        train(table, tmp_path / "one")


def test_validation_holds_out_whole_training_identities(tmp_path):
    dataset = read_dataset(draw_dataset(tmp_path, identities=48, cameras=2, shots=1))
    data = pictures.prepare(dataset, ValidationSettings(share=0.25))
    trained, held = ({sample.identity for sample in samples} for samples in (data.training, data.validation))
    assert (len(trained), len(held)) == (18, 6)
    assert trained | held == {sample.identity for sample in dataset.split("train")}
    assert len(pictures.prepare(dataset, ValidationSettings(on="none")).training) == 48


def test_the_bundled_model_can_be_fine_tuned_with_stages_frozen(figures, tmp_path):
    from resight.networks.weights import read_weights

    overrides = {"batch.identities": 2, "network.frozen_stages": 3}
    resight.train(figures, out=tmp_path, from_model="bundled", overrides=overrides, stop_after=0)
    start, tuned = read_weights(weights_file("bundled"))[0], weights(tmp_path)
    for name in ("trunk.conv3.0.conv1.weight", "trunk.conv3.0.bn1.running_mean"):
        assert torch.equal(tuned[name], start[name].float())
    assert 0 < (tuned["trunk.conv5.0.conv1.weight"] - start["trunk.conv5.0.conv1.weight"]).abs().max() < 1e-3


def test_the_starting_model_keeps_its_share_of_the_final_weights_across_a_pause(figures, tmp_path):
    def tune(name, share, **options):
        overrides = {"batch.identities": 2, "optimizer.rate": 1e-2, "schedule.keep_start": share}
        options |= {"from_model": "bundled", "overrides": overrides, "steps": 2}
        return weights(resight.train(figures, out=tmp_path / name, **options).run)

    name = "trunk.conv5.0.conv1.weight"
    start, plain = load_file(weights_file("bundled"))[name].float(), tune("plain", 0)[name]
    tune("kept", 0.25, stop_after=0)
    for _ in range(2):  # Repeating a finished run's command must not average again.
        torch.testing.assert_close(tune("kept", 0.25)[name], 0.75 * plain + 0.25 * start)
    assert (plain - start).abs().max() > 1e-3


def test_fine_tuning_never_drops_weights_that_do_not_fit(mgac_run, figures, tmp_path):
    with pytest.raises(ResightError, match="another network"):
        resight.train(figures, out=tmp_path, from_model=mgac_run, overrides={"network.width": 8})


def test_a_researchers_own_network_and_loss_train_against_the_clock(figures, query, tmp_path):
    network = torch.nn.Sequential(torch.nn.Conv2d(3, 5, 8, 8), torch.nn.Flatten(), torch.nn.Linear(160, 6))
    before = network[0].weight.clone()
    result = train(
        figures,
        tmp_path,
        {"loss.identity": 0},
        minutes=0.005,
        network=network,
        loss=lambda v, _: v.square().mean(),
    )
    assert result.finished
    assert result.seconds >= 0.3
    assert "custom" in result.history[0]
    assert resight.load(tmp_path).embed([query]).shape == (1, 6)
    assert torch.equal(network[0].weight, before)


def test_weights_that_decayed_to_nothing_are_stored_as_zero(figures, tmp_path):
    network = torch.nn.Sequential(torch.nn.AvgPool2d(32), torch.nn.Flatten(), torch.nn.Linear(6, 4))
    network.register_buffer("unused", torch.tensor([1e-39, 1e-9]))
    network.register_buffer("flags", torch.tensor([True]))
    train(figures, tmp_path, steps=1, network=network)
    assert load_file(tmp_path / "model.safetensors")["module.unused"].tolist() == [0, np.float32(1e-9)]


def test_a_paused_run_goes_on_without_its_cuda_graph(figures, tmp_path):
    train(figures, tmp_path, stop_after=0)
    assert train(figures, tmp_path, {"optimizer.cuda_graph": False}, stop_after=0).steps == 2


@pytest.mark.parametrize(
    ("recipe", "cause"),
    [("mgac", "network.kind = mgn, and .* has groups"), ("bilinear-p2g", "network.bottleneck = bilinear")],
)
def test_a_recipe_is_not_trained_without_the_parts_that_it_is_named_for(figures, tmp_path, recipe, cause):
    with pytest.raises(ResightError, match=cause):
        resight.train(figures, recipe, out=tmp_path, from_model="bundled")


def test_the_gate_is_never_dropped_or_kept_in_silence(figures, mgac_run, tmp_path):
    ungated = resight.train(figures, "mgn", out=tmp_path / "mgn", overrides=TINY, steps=1).run
    for recipe, start in (("mgac", ungated), ("mgn", mgac_run)):
        with pytest.raises(ResightError, match=r"--set network\.gate="):
            resight.train(figures, recipe, out=tmp_path / "next", from_model=start)


def test_a_run_does_not_go_on_with_an_edited_loss(figures, tmp_path):
    for factor, step in ((1.0, 1), (1.0, 2)):
        loss = eval(f"lambda vectors, labels: {factor} * vectors.mean()")
        assert train(figures, tmp_path, loss=loss, stop_after=0).steps == step
    with pytest.raises(ResightError, match="custom loss's code"):
        train(figures, tmp_path, loss=lambda vectors, labels: 2.0 * vectors.mean(), stop_after=0)


def test_a_backbone_is_given_the_pixels_that_it_was_trained_on(mgac_run):
    info = resight.load(mgac_run).info
    assert (info.mean, info.std) == ((0.5,) * 3, (0.5,) * 3)


def test_compiling_with_no_compiler_is_explained(figures, tmp_path):
    network = torch.nn.Sequential(torch.nn.AvgPool2d(32), torch.nn.Flatten(), torch.nn.Linear(6, 4))
    missing = torch._inductor.config.patch({"cpp.cxx": ("no-such-compiler",), "force_disable_caches": True})
    with missing, pytest.raises(ResightError, match=r"optimizer\.compile=false"):
        train(figures, tmp_path, {"optimizer.compile": True}, network=network, steps=1)


def test_several_datasets_keep_their_people_apart_and_are_each_recorded(figures, tmp_path):
    other = draw_dataset(tmp_path / "other", identities=8, cameras=2, seed=1)
    run = train([figures, other], tmp_path / "run", steps=2).run
    record = resight.load(run).info.training
    assert [(each["images"], each["identities"]) for each in record["datasets"]] == [(48, 8), (16, 4)]
    assert record["identities"] == len(record["one_picture_each"]) == 12
    with pytest.raises(ResightError, match="training pictures"):
        train(figures, run, steps=2)
    with pytest.raises(ResightError, match="given twice"):
        train([figures, figures], tmp_path / "twice")


def test_a_loss_that_is_not_one_number_is_explained(figures, tmp_path):
    with pytest.raises(ResightError, match="must return one number"):
        train(figures, tmp_path, loss=lambda vectors, _: vectors.mean(dim=1))
