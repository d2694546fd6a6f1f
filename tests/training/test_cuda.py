import numpy as np
import pytest
import torch
from tiny import TINY

import resight
from resight.ranking.distances import unit

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")


@pytest.mark.parametrize(("recipe", "compiled"), [("mgac", False), ("bundled", False), ("best", True)])
def test_a_run_on_the_gpu_learns_and_gives_the_cpus_vectors(figures, gallery, tmp_path, recipe, compiled):
    overrides = TINY | {"optimizer.rate": 2e-3, "optimizer.compile": compiled}
    torch.cuda.reset_peak_memory_stats()
    history = resight.train(figures, recipe, out=tmp_path, overrides=overrides, steps=60).history
    assert torch.cuda.max_memory_allocated() > 0
    assert history[-1]["loss"] < history[0]["loss"]
    on_cpu, on_gpu = (
        resight.embed(gallery, model=tmp_path / name).vectors for name in ("model.onnx", "model.safetensors")
    )
    assert np.vecdot(unit(on_cpu), unit(on_gpu)).min() > 0.999
