"""From JPEG files to vectors."""

import shutil
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

import resight
from benchmarks.inputs import Inputs
from benchmarks.measuring import RESIGHT, agree, headline, job, race, run
from resight.embedding.files import weights_file
from resight.formats.model_info import ModelInfo
from resight.ranking.distances import unit


def cold_search(inputs: Inputs) -> dict[str, Any]:
    """The time that a new process takes to search 100 crops."""
    query, *crops = inputs.crops(101)
    (folder := inputs.work / "crops").mkdir(exist_ok=True)
    for crop in crops:
        shutil.copy(crop, folder)
    search, osnet = (*RESIGHT, "search", query, folder, "--json"), inputs.imported_osnet()
    seconds, answers = race(
        {
            "bundled": lambda: run(*search),
            "imported osnet": lambda: run(*search, "--model", osnet),
            "peer": lambda: job("peers", "search", inputs.osnet, query, folder),
        }
    )
    ours = [hit["path"] for hit in answers["imported osnet"].answer["searches"][0]["results"]]
    agree({"shared": sum(map(str.__eq__, ours, answers["peer"].answer, strict=True))}, {"shared": 10}, 0)
    return {"seconds": seconds, "ratio": seconds["peer"] / seconds["bundled"]}


def bundled_speed(inputs: Inputs) -> dict[str, Any]:
    """Pictures a second, beside OSNet x0.25 in each runtime that its users run it in."""
    from benchmarks import peers
    from benchmarks.pipelines import runtimes

    crops, osnet = inputs.crops(256), inputs.imported_osnet()
    ways = {
        "bundled": resight.load(device="cpu").embed,
        "bundled, openvino": resight.load(device="openvino").embed,
        "accurate": resight.load("accurate", device="cpu").embed,
        "accurate, openvino": resight.load("accurate", device="openvino").embed,
        "osnet in resight": resight.load(osnet, device="cpu").embed,
        "osnet in resight, openvino": resight.load(osnet, device="openvino").embed,
        **{f"osnet in onnx runtime, batches of {n}": runtimes.in_onnx_runtime(osnet, n) for n in (1, 4, 16)},
        "osnet in openvino": runtimes.in_openvino(osnet),
        "osnet in torchreid": partial(peers.extract, peers.osnet(str(inputs.osnet))),
    }
    seconds, vectors = race({name: partial(embed, crops) for name, embed in ways.items()})
    for name, found in vectors.items():
        reference = "osnet in torchreid" if name.startswith("osnet") else name.partition(",")[0]
        _check_alike(found, vectors[reference], 0.01)
    rates = {name: len(crops) / time for name, time in seconds.items()}
    ratios = {
        "onnx runtime": rates["bundled"]
        / max(rate for name, rate in rates.items() if "onnx runtime" in name),
        "openvino": rates["bundled, openvino"] / rates["osnet in openvino"],
    }
    return {"images per second": rates, "ratios": ratios}


def _check_alike(vectors: Any, others: Any, within: float) -> float:
    """The lowest cosine between matching rows, which must be `within` this much of 1."""
    cosine = float(np.vecdot(unit(vectors), unit(others)).min())
    agree({"cosine": cosine}, {"cosine": 1}, within)
    return cosine


def mgac_int8(inputs: Inputs) -> dict[str, Any]:
    """Each side averages a picture with its mirror image. Training changes no speed, so there is none."""
    import torch

    from resight.embedding.torch_backend import place, torch_model
    from resight.export.writing import write_model
    from resight.networks.weights import build_network
    from resight.recipes.files import resolve_recipe

    settings, crops, int8 = resolve_recipe("mgac").network, inputs.crops(8), inputs.work / "mgac-int8.onnx"
    torch.manual_seed(0)
    network = build_network(settings).eval()
    info = ModelInfo("mgac", settings.size, network.parts, mirror=True, outputs=network.outputs)
    write_model(int8, network, info, crops, "int8")
    models = {
        "int8": resight.load(int8, device="cpu"),
        "int8, openvino": resight.load(int8, device="openvino"),
        "eager fp32": torch_model(place(network, torch.device("cpu")), info),
    }
    seconds, vectors = race({name: partial(model.embed, crops) for name, model in models.items()})
    return {
        "images per second": {name: len(crops) / time for name, time in seconds.items()},
        "ratios": {name: seconds["eager fp32"] / time for name, time in seconds.items()},
        "lowest cosine": min(_check_alike(each, vectors["eager fp32"], 0.03) for each in vectors.values()),
    }


def mixed_devices(inputs: Inputs) -> dict[str, Any]:
    """VIPeR's scores when the CPU embeds the gallery, and each other form of the network the queries."""
    cpu = inputs.unseen_sets(None)["viper"]
    queries = cpu.splits == "query"
    models = {
        "cpu": resight.load(device="cpu"),
        "openvino": resight.load(device="openvino"),
        "pytorch": resight.load(weights_file("bundled"), device="cpu"),
    }
    results = {}
    for name, model in models.items():
        vectors = cpu.vectors.copy()
        vectors[queries] = model.embed(cpu.paths[queries].tolist())
        cosine = _check_alike(vectors, cpu.vectors, 0.01)
        results[name] = headline(resight.evaluate(replace(cpu, vectors=vectors))) | {"lowest cosine": cosine}
    return results


def int8_loss(inputs: Inputs) -> dict[str, Any]:
    """The bundled network's scores in float and in int8."""
    scores = {}
    for name in ("fp32", "int8"):
        path = inputs.work / f"bundled-{name}.onnx"
        resight.export("bundled", path, data=inputs.market, int8=name == "int8")
        scores[name] = headline(resight.evaluate(inputs.embedded(path)))
    return scores
