"""A stand-in for unseen cameras: Market-1501's test pictures, with another look for each camera."""

from typing import Any

import numpy as np
from PIL import Image

import resight
from benchmarks.inputs import Inputs
from benchmarks.measuring import headline
from resight.data.layouts import read_dataset
from resight.data.samples import SCORED_SPLITS
from resight.data.splits import hash_split

PEOPLE = 150
# For each camera: the gains of red, green and blue, the gamma, and the width in pixels.
LOOKS = (
    ((1.15, 1.0, 0.85), 1.0, 64),
    ((0.85, 1.0, 1.15), 0.8, 24),
    ((0.7, 0.7, 0.7), 1.2, 64),
    ((1.2, 1.3, 1.2), 1.0, 24),
    ((1.0, 0.9, 1.0), 0.7, 64),
    ((0.9, 0.9, 0.75), 1.3, 24),
)


def recoloured(inputs: Inputs) -> dict[str, Any]:
    dataset, folder = read_dataset(inputs.market), inputs.work / "recoloured"
    people = list(hash_split({sample.identity for sample in dataset.split("query")}, "recoloured"))[:PEOPLE]
    samples = [sample for sample in dataset.split(*SCORED_SPLITS) if sample.identity in people]
    looks = dict(zip(sorted({sample.camera for sample in samples}), LOOKS, strict=True))
    for sample in samples:
        gains, gamma, width = looks[sample.camera]
        pixels = (np.asarray(Image.open(sample.path)) / 255) ** gamma * gains
        picture = Image.fromarray((255 * pixels.clip(max=1)).round().astype(np.uint8))
        target = folder / sample.path.parent.name / sample.path.name
        target.parent.mkdir(parents=True, exist_ok=True)
        picture.resize((width, 2 * width), Image.Resampling.BILINEAR).save(target, quality=95)
    models = {"bundled": None, "osnet": inputs.imported_osnet()}
    scores = {name: headline(resight.evaluate(folder, model=model)) for name, model in models.items()}
    return {"pictures": len(samples), **scores}
