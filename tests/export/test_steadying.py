import numpy as np
import pytest
import torch
from PIL import Image

import resight
from resight import ResightError
from resight.embedding.files import weights_file
from resight.export import steadying
from resight.networks.groups import neck
from resight.ranking.distances import unit


def test_only_the_directions_of_movement_shrink():
    matrix = steadying.shrinking(torch.tensor([[1.0, 1.0], [-2.0, -2.0]]))
    along, across = torch.tensor([1.0, 1.0]), torch.tensor([1.0, -1.0])
    torch.testing.assert_close(matrix @ along, along / 5**0.5)
    torch.testing.assert_close(matrix @ across, across)


@torch.no_grad()
def test_a_neck_takes_a_matrix_in_and_keeps_it_in_training():
    torch.manual_seed(0)
    layers, inputs, matrix = neck(6, 4), torch.randn(500, 6) + 3, torch.randn(4, 4)
    layers[1].weight.uniform_(0.5, 2)
    layers[1].momentum = 1
    layers(inputs)
    wanted = layers.eval()(inputs) @ matrix.T
    steadying.fold_into(layers, matrix, wanted.var(dim=0), layers)
    torch.testing.assert_close(layers(inputs), wanted, atol=1e-4, rtol=0)
    torch.testing.assert_close(layers.train()(inputs), wanted, atol=1e-4, rtol=0.01)


def test_a_steadied_model_is_another_that_a_colour_cast_moves_less(figures, tmp_path, monkeypatch):
    monkeypatch.setattr(steadying, "PAIRS", 128)
    resight.export("bundled-0.3", tmp_path / "steady.safetensors", data=figures, steady=True)
    source, steadied = map(resight.load, (weights_file("bundled-0.3"), tmp_path / "steady.safetensors"))
    pictures = [np.asarray(Image.open(path)) for path in sorted(figures.glob("bounding_box_train/*"))]

    def movement(model):
        plain = unit(model.embed(pictures))
        cast = unit(model.embed([(pixels * [0.9, 0.8, 0.7]).astype(np.uint8) for pixels in pictures]))
        return np.square(cast - plain).mean() / plain.var(axis=0).mean()

    assert movement(steadied) < 0.8 * movement(source)
    assert steadied.info.fingerprint != source.info.fingerprint


def test_stripes_keep_their_share_of_a_steadied_vector(figures, gallery, bundled, tmp_path, monkeypatch):
    monkeypatch.setattr(steadying, "PAIRS", 32)
    resight.export("bundled", tmp_path / "steady.safetensors", data=figures, steady=True)
    models, pictures = (bundled, resight.load(tmp_path / "steady.safetensors")), sorted(gallery.iterdir())
    before, after = (
        np.square(unit(model.embed(pictures[::4]))[:, bundled.info.parts[-1].start :]).sum(axis=1).mean()
        for model in models
    )
    assert after == pytest.approx(before, abs=0.05)


def test_another_kind_of_network_is_refused(mgac_run, tmp_path):
    with pytest.raises(ResightError, match="kind 'groups'"):
        resight.export(mgac_run, tmp_path / "steady.onnx", steady=True)
