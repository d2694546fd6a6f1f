import numpy as np
import pytest
import torch
from tiny import TINY

import resight
from resight.ranking.distances import unit

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")


def losses(result):
    """Of the first stage, since P2G's second adds terms."""
    return [line["loss"] for line in result.history if line.get("stage") == 1]


@pytest.mark.parametrize(
    ("recipe", "compiled"), [("mgac", False), ("compact", False), ("bilinear-p2g", False), ("best", True)]
)
def test_a_run_on_the_gpu_learns_and_gives_the_cpus_vectors(figures, gallery, tmp_path, recipe, compiled):
    overrides = TINY | {"optimizer.rate": 2e-3, "optimizer.compile": compiled, "network.bottleneck": "plain"}
    torch.cuda.reset_peak_memory_stats()
    found = losses(resight.train(figures, recipe, out=tmp_path, overrides=overrides, steps=60))
    assert torch.cuda.max_memory_allocated() > 0
    assert found[-1] < found[0]
    on_cpu, on_gpu = (
        resight.embed(gallery, model=tmp_path / name).vectors for name in ("model.onnx", "model.safetensors")
    )
    assert np.vecdot(unit(on_cpu), unit(on_gpu)).min() > 0.999


@pytest.mark.parametrize("recipe", ["mgac", "compact"])
def test_a_recorded_step_learns_as_a_plain_one_and_resumes(figures, tmp_path, recipe):
    def train(recorded, **options):
        overrides = TINY | {"optimizer.cuda_graph": recorded, "optimizer.mixed_precision": False}
        out = tmp_path / str(recorded)
        return resight.train(figures, recipe, out=out, overrides=overrides, steps=20, **options)

    train(True, stop_after=0)
    assert losses(train(True))[-1] == pytest.approx(losses(train(False))[-1], rel=0.02)


@pytest.mark.parametrize("recorded", [False, True])
def test_a_teacher_and_labels_train_together(figures, tmp_path, recorded):
    overrides = TINY | {"loss.teacher": 0, "loss.similarity": 10, "optimizer.cuda_graph": recorded}
    overrides |= {"augment.mix_style": 0.5}
    result = resight.train(figures, "compact", out=tmp_path, overrides=overrides, teacher="bundled", steps=60)
    first, *_, last = (line for line in result.history if "loss" in line)
    assert last["identity"] < first["identity"] and last["similarity"] < first["similarity"]


def test_weights_are_exported_beside_a_gpu(figures, tmp_path):
    resight.export("bundled", tmp_path / "model.safetensors", data=figures)
    assert resight.load(tmp_path / "model.safetensors").info.precision == "fp32"
