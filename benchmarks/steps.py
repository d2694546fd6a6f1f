"""What CUDA graphs on a GPU, and Winograd's convolutions on a CPU, save of a training step."""

from collections.abc import Callable
from typing import Any

from benchmarks.measuring import race

STEPS = 10


def _steps(name: str, overrides: dict[str, Any], count: int) -> Callable[[], list[float]]:
    import torch

    from resight.networks.weights import build_network
    from resight.recipes.files import resolve_recipe
    from resight.training.data.batches import Batch
    from resight.training.losses.objective import Objective
    from resight.training.step import TrainStep

    recipe = resolve_recipe(name, overrides)
    torch.manual_seed(0)
    network = build_network(recipe.network, pretrained=False)
    step = TrainStep(recipe, network, Objective(recipe, network.parts, 751))
    labels = torch.arange(recipe.batch.identities).repeat_interleave(recipe.batch.images)
    pixels = torch.randint(256, (len(labels), *recipe.network.size, 3), dtype=torch.uint8)
    return lambda: [step(Batch(pixels, labels), 1, 1.0)["loss"] for _ in range(count)]


def gpu_steps(_: object) -> dict[str, Any]:
    import torch

    if not torch.cuda.is_available():
        return {"device": None}
    results: dict[str, Any] = {"device": torch.cuda.get_device_name()}
    for name in ("mgac", "bilinear-p2g"):
        ways = {"plain": False, "recorded": True}
        seconds = race({way: _steps(name, {"optimizer.cuda_graph": on}, STEPS) for way, on in ways.items()})[
            0
        ]
        results[name] = {f"{way} ms": 1000 * time / STEPS for way, time in seconds.items()}
    return results


def cpu_steps(_: object) -> dict[str, Any]:
    ways, results = {"direct": False, "winograd": True}, {}
    for name in ("quick", "compact"):
        overrides = {
            way: {"optimizer.winograd": on, "optimizer.mixed_precision": False} for way, on in ways.items()
        }
        seconds = race({way: _steps(name, own, 1) for way, own in overrides.items()})[0]
        results[name] = {"seconds": seconds, "ratio": seconds["direct"] / seconds["winograd"]}
    return results
