from functools import partial

import pytest
import torch
from torch import nn

from resight.training.code_hash import code_hash

SCRIPT = """
WEIGHT, SETTINGS = 0.1, {"margin": 0.3}
def spread(vectors):
    return vectors.std()
def loss(vectors, labels, power=2):
    return WEIGHT * spread(vectors) ** power + sum(SETTINGS["margin"] for _ in labels)
class Loss(nn.Module):
    def __init__(self):
        super().__init__()
        self.scale, self.layers = 8.0, nn.Sequential(nn.Linear(4, 4), nn.Dropout(0.25), nn.ReLU())
    def forward(self, vectors, labels):
        return self.scale * loss(self.layers(vectors), labels)
"""


def hashed(script):
    names = {"nn": nn, "__name__": "experiment"}
    exec(script, names)
    return code_hash(names["Loss"]())


@pytest.mark.parametrize(
    "edit",
    [
        ("0.1", "0.2"),
        ("0.3", "0.4"),
        (".std", ".var"),
        ("=2", "=3"),
        ("8.0", "9.0"),
        ("0.25", "0.5"),
        ("ReLU", "Tanh"),
    ],
)
def test_an_edit_to_code_or_a_setting_changes_the_hash(edit):
    assert hashed(SCRIPT.replace(*edit)) != hashed(SCRIPT)


def test_comments_and_new_random_weights_do_not():
    assert hashed("# A note.\n" + SCRIPT) == hashed(SCRIPT)


def test_values_bound_to_a_function_count():
    def scaled(factor):
        return lambda vectors: factor * vectors

    assert code_hash(scaled(torch.ones(2))) != code_hash(scaled(torch.zeros(2)))
    assert code_hash(partial(scaled, 1)) != code_hash(partial(scaled, 2))
