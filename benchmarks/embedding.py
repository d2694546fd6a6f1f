"""From JPEG files to vectors."""

import shutil
from typing import Any

import numpy as np

import resight
from benchmarks.inputs import Inputs
from benchmarks.measuring import RESIGHT, agree, headline, job, race, run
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
    agree({"shared": sum(map(str.__eq__, ours, answers["peer"].answer))}, {"shared": 10}, 0)
    return {"seconds": seconds, "ratio": seconds["peer"] / seconds["bundled"]}


def bundled_speed(inputs: Inputs) -> dict[str, Any]:
    """Pictures a second, beside OSNet x0.25 in Torchreid and the same network imported into Resight."""
    from benchmarks import peers

    crops, extractor = inputs.crops(256), peers.osnet(str(inputs.osnet))
    bundled, imported = resight.load(), resight.load(inputs.imported_osnet())
    seconds, vectors = race(
        {
            "bundled": lambda: bundled.embed(crops),
            "imported osnet": lambda: imported.embed(crops),
            "peer": lambda: peers.extract(extractor, crops),
        }
    )
    cosine = float(np.vecdot(unit(vectors["imported osnet"]), unit(vectors["peer"])).min())
    agree({"cosine": cosine}, {"cosine": 1}, 0.01)
    rates = {name: len(crops) / time for name, time in seconds.items()}
    ratios = {name: rates["bundled"] / rates[name] for name in ("imported osnet", "peer")}
    return {"images per second": rates, "ratios": ratios}


def mgac_int8(inputs: Inputs) -> dict[str, Any]:
    """Both sides average each picture with its mirror image."""
    folder, int8 = inputs.work / "mgac", inputs.work / "mgac-int8.onnx"
    resight.train(inputs.market, "mgac", out=folder, steps=200)
    resight.export(folder, int8, int8=True)
    crops, ours, eager = inputs.crops(16), resight.load(int8), resight.load(folder / "model.safetensors")
    seconds, vectors = race({"int8": lambda: ours.embed(crops), "eager fp32": lambda: eager.embed(crops)})
    cosine = float(np.vecdot(unit(vectors["int8"]), unit(vectors["eager fp32"])).min())
    agree({"cosine": cosine}, {"cosine": 1}, 0.03)
    rates = {name: len(crops) / time for name, time in seconds.items()}
    return {"images per second": rates, "ratio": rates["int8"] / rates["eager fp32"], "lowest cosine": cosine}


def int8_loss(inputs: Inputs) -> dict[str, Any]:
    """The bundled network's scores in float and in int8."""
    scores = {}
    for name in ("fp32", "int8"):
        path = inputs.work / f"bundled-{name}.onnx"
        resight.export("bundled", path, data=inputs.market, int8=name == "int8")
        scores[name] = headline(resight.evaluate(inputs.embedded(path)))
    return scores
