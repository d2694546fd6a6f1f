"""What recording a training step as a CUDA graph saves."""

from collections.abc import Callable
from typing import Any

from benchmarks.measuring import race

STEPS = 10


def _steps(name: str, recorded: bool) -> Callable[[], list[float]]:
    import torch

    from resight.networks.weights import build_network
    from resight.recipes.files import resolve_recipe
    from resight.training.data.batches import Batch
    from resight.training.losses.objective import Objective
    from resight.training.step import TrainStep

    recipe = resolve_recipe(name, {"optimizer.cuda_graph": recorded})
    torch.manual_seed(0)
    network = build_network(recipe.network, pretrained=False)
    step = TrainStep(recipe, network, Objective(recipe, network.parts, 751))
    labels = torch.arange(recipe.batch.identities).repeat_interleave(recipe.batch.images)
    pixels = torch.randint(256, (len(labels), *recipe.network.size, 3), dtype=torch.uint8)
    return lambda: [step(Batch(pixels, labels), 1, 1.0)["loss"] for _ in range(STEPS)]


def gpu_steps(_: object) -> dict[str, Any]:
    import torch

    if not torch.cuda.is_available():
        return {"device": None}
    results: dict[str, Any] = {"device": torch.cuda.get_device_name()}
    for name in ("mgac", "bilinear-p2g"):
        seconds = race({"plain": _steps(name, False), "recorded": _steps(name, True)})[0]
        results[name] = {f"{way} ms": 1000 * time / STEPS for way, time in seconds.items()}
    return results
