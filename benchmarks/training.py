"""The score after the same minutes of training. One evaluator scores both models."""

import shutil
from typing import Any

import resight
from benchmarks.inputs import Inputs
from benchmarks.measuring import headline, job


def training(inputs: Inputs) -> dict[str, Any]:
    folder, plain, peer = (inputs.work / name for name in ("quick", "resnet18-plain.onnx", "resnet18.onnx"))
    shutil.rmtree(folder, ignore_errors=True)
    ours = resight.train(
        inputs.market, "quick", out=folder, minutes=inputs.minutes, overrides={"validation.on": "none"}
    )
    images = job("peers", "train", inputs.market, inputs.minutes, plain).answer
    resight.import_model(plain, peer, size=(128, 64))
    return {
        "minutes": inputs.minutes,
        "resight": headline(resight.evaluate(inputs.embedded(folder))) | {"steps": ours.steps},
        "peer": headline(resight.evaluate(inputs.embedded(peer))) | {"images": images},
    }
