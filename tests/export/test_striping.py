import numpy as np
import pytest
import torch

import resight
from resight import ResightError
from resight.formats.model_info import ModelInfo
from resight.networks.settings import NetworkSettings
from resight.networks.stripes import Stripes
from resight.networks.weights import build_network, serialise_weights
from resight.ranking.distances import unit


@pytest.fixture
def plain_file(tmp_path):
    torch.manual_seed(0)
    settings = NetworkSettings(backbone="test_resnet", weights="random", size=(96, 48), width=64)
    network = build_network(settings)
    for _ in range(30):  # Batch norm learns the scale of its input.
        network(torch.randn(4, 3, 6, 3).repeat_interleave(16, 2).repeat_interleave(16, 3))
    info = ModelInfo("plain", settings.size, network.parts, recipe={"network": settings.model_dump()})
    (tmp_path / "plain.safetensors").write_bytes(serialise_weights(network, info, half=False))
    return tmp_path / "plain.safetensors"


def test_a_stripe_sees_its_own_height_and_not_the_margins():
    feature_map = torch.zeros(1, 2, 12, 6)
    feature_map[0, 0, :2, 1:5] = 4
    feature_map[0, 1, :, ::5] = 9
    pooled = Stripes(2, count=6, width=3).pooled(feature_map)[0]
    assert pooled[0, 0] > 1.6
    assert pooled[2:, 0].max() < 0.02
    assert pooled[:, 1].max() < 0.02


def test_added_stripes_take_half_of_a_vector_of_the_same_length(plain_file, figures, tmp_path):
    resight.export(plain_file, tmp_path / "striped.safetensors", data=figures, stripes=True)
    plain, striped = resight.load(plain_file), resight.load(tmp_path / "striped.safetensors")
    pictures = sorted(figures.glob("bounding_box_train/*"))
    before, after = plain.embed(pictures), striped.embed(pictures)
    groups, stripes = np.split(after, [striped.info.parts[-1].start], axis=1)

    assert after.shape == before.shape
    assert striped.info.fingerprint != plain.info.fingerprint
    assert stripes.var(axis=0).sum() == pytest.approx(groups.var(axis=0).sum(), rel=0.05)
    np.testing.assert_allclose(unit(groups) @ unit(groups).T, unit(before) @ unit(before).T, atol=0.05)
    with pytest.raises(ResightError, match="no stripes"):
        resight.export(tmp_path / "striped.safetensors", tmp_path / "twice.onnx", data=figures, stripes=True)


def test_another_kind_of_network_is_refused(mgac_run, tmp_path):
    with pytest.raises(ResightError, match="kind 'groups'"):
        resight.export(mgac_run, tmp_path / "striped.onnx", stripes=True)
