"""Two CPU processes on loopback. Run as a script, this file is each of them."""

import json
import os
import subprocess
import sys
from pathlib import Path

import torch
from tiny import TINY

import resight
from resight.networks.weights import build_network
from resight.recipes.files import resolve_recipe
from resight.training.data.batches import Batch
from resight.training.distributed import SINGLE_PROCESS, init_distributed
from resight.training.losses.objective import Objective
from resight.training.step import TrainStep

PLAIN = TINY | {"augment.flip": 0, "augment.erase": 0, "optimizer.mixed_precision": False, "p2g.share": 0.5}
PLAIN |= {"optimizer.kind": "muon", "loss.memory": 1, "loss.memory_size": 40}


def gradients(distributed):
    """Of one step with the batch statistics held fixed, for a recipe with triplets, a gate and the walk."""
    recipe = resolve_recipe("mgac", PLAIN | {"p2g.dropout": 0})
    torch.manual_seed(0)
    network = build_network(recipe.network)
    for layer in network.modules():
        if isinstance(layer, torch.nn.modules.batchnorm._BatchNorm):
            layer.eval().train = lambda mode: None
    step = TrainStep(recipe, network, Objective(recipe, network.parts, 4), distributed)
    pixels = torch.randint(256, (16, 64, 32, 3), dtype=torch.uint8)
    step(Batch(pixels.chunk(distributed.world_size)[distributed.rank], torch.arange(16) // 4), 2, 1.0)
    named = [*network.named_parameters(), *step.objective.named_parameters()]
    return {name: parameter.grad for name, parameter in named}


def test_two_processes_learn_as_one_and_either_resumes_the_other(figures, tmp_path):
    options = {"out": tmp_path / "run", "overrides": PLAIN, "steps": 6}
    resight.train(figures, "mgac", stop_after=0, **options)
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d"]
    loopback = ["--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "CUDA_VISIBLE_DEVICES": ""}
    subprocess.run(
        [*launcher, *loopback, __file__, figures, tmp_path], check=True, env=environment, timeout=300
    )
    wanted = gradients(SINGLE_PROCESS)
    assert all(gradient is not None for gradient in wanted.values())
    for rank in (0, 1):
        torch.testing.assert_close(
            torch.load(tmp_path / f"{rank}.pt"), wanted, atol=1e-4, rtol=1e-3, check_device=False
        )
    lines = (tmp_path / "run" / "metrics.jsonl").read_text().splitlines()
    assert [json.loads(line)["step"] for line in lines] == [1, 2]
    assert resight.train(figures, "mgac", stop_after=0, **options).steps == 3


if __name__ == "__main__":
    dataset, folder = map(Path, sys.argv[1:])
    own = init_distributed()
    torch.save(gradients(own), folder / f"{own.rank}.pt")
    # Only the second process is told to pause, and the first must follow it.
    resight.train(
        dataset, "mgac", out=folder / "run", overrides=PLAIN, steps=6, stop_after=0 if own.rank else 9
    )
