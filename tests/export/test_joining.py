import numpy as np
import onnx
import pytest
from tiny import TINY

import resight
from resight import ResightError
from resight.embedding.files import weights_file
from resight.networks.weights import read_network, read_weights, serialise_weights
from resight.ranking.distances import unit


@pytest.fixture(scope="module")
def transformer(figures, tmp_path_factory):
    """A vision transformer with 72 patches, whose input is scaled as the bundled model's is."""
    folder = tmp_path_factory.mktemp("transformer")
    overrides = TINY | {"network.backbone": "test_vit", "network.size": [192, 96], "network.frozen_stages": 0}
    resight.train(figures, out=folder, overrides=overrides, steps=3)
    network, info = read_network(folder / "model.safetensors")
    own = read_weights(weights_file("bundled"))[1]
    alike = type(info)(**vars(info) | {"mean": own.mean, "std": own.std})
    (folder / "alike.safetensors").write_bytes(serialise_weights(network, alike, half=False))
    return folder


def cosines(model, pictures):
    vectors = unit(resight.load(model).embed(pictures))
    return vectors @ vectors.T


@pytest.fixture(scope="module")
def joined(figures, transformer, tmp_path_factory):
    path = tmp_path_factory.mktemp("joined") / "joined.safetensors"
    resight.export("bundled", path, join=transformer / "alike.safetensors")
    return path


def test_a_joined_models_cosine_is_the_mean_of_its_members(joined, transformer, gallery):
    pictures = sorted(gallery.iterdir())[:8]
    members = (
        cosines(each, pictures) for each in (weights_file("bundled"), transformer / "alike.safetensors")
    )
    np.testing.assert_allclose(cosines(joined, pictures), sum(members) / 2, atol=1e-4)


def test_a_joined_model_keeps_its_members_terms_and_training_people(joined, transformer):
    record, *members = (
        read_weights(weights_file(each))[1].training for each in (joined, "bundled", transformer)
    )
    assert members[0]["terms"] in record["terms"]
    assert set(record["one_picture_each"]) == {each for own in members for each in own["one_picture_each"]}


def test_a_member_keeps_its_own_size_and_mirroring(transformer, mgac_run, gallery, tmp_path):
    resight.export(transformer, tmp_path / "both.onnx", join=mgac_run)
    pictures = sorted(gallery.iterdir())[:8]
    both, alone = (resight.load(each) for each in (tmp_path / "both.onnx", mgac_run))
    assert both.info.size != alone.info.size and alone.info.mirror
    second = both.embed(pictures)[:, both.info.parts[1].start :]
    assert np.vecdot(second, unit(alone.embed(pictures))).min() > 0.99


@pytest.mark.parametrize("order", [1, -1])
def test_in_int8_the_token_matrices_are_quantised_and_a_batch_changes_nothing(
    transformer, gallery, tmp_path, order
):
    first, second = ["bundled", transformer / "alike.safetensors"][::order]
    resight.export(first, tmp_path / "joined.onnx", join=second, int8=True, data=gallery)
    graph = onnx.load(tmp_path / "joined.onnx").graph
    assert "SpaceToDepth" in {node.op_type for node in graph.node}
    stored = graph.initializer
    matrices = [each for each in stored if each.data_type == onnx.TensorProto.INT8 and len(each.dims) == 2]
    assert len(matrices) == 4 * 6
    model, pictures = resight.load(tmp_path / "joined.onnx", device="cpu"), sorted(gallery.iterdir())[:4]
    np.testing.assert_allclose(model.embed(pictures)[:1], model.embed(pictures[:1]), atol=1e-4)


def test_a_joined_model_is_fine_tuned_and_resumed(joined, figures, tmp_path):
    options = {"out": tmp_path, "from_model": joined, "steps": 2, "overrides": {"batch.identities": 2}}
    with pytest.raises(ResightError, match="keeps its own width"):
        resight.train(figures, **options | {"overrides": {"network.width": 8}})
    assert not resight.train(figures, stop_after=0, **options).finished
    with pytest.raises(ResightError, match="Give that file with --from"):
        resight.train(figures, tmp_path / "recipe.toml", out=tmp_path / "anew")
    assert resight.train(figures, **options).finished
    before, after = (resight.load(each).info for each in (joined, tmp_path))
    assert (after.parts, after.size) == (before.parts, before.size)
    assert after.fingerprint != before.fingerprint


def test_models_that_cannot_be_joined_are_refused(transformer, tmp_path):
    with pytest.raises(ResightError, match="normalise their pixels differently"):
        resight.export("bundled", tmp_path / "joined.onnx", join=transformer)
    with pytest.raises(ResightError, match="no trainable weights"):
        resight.export("bundled", tmp_path / "joined.onnx", join=transformer / "model.onnx")
    with pytest.raises(ResightError, match="is the model being exported"):
        resight.export("bundled", transformer / "alike.safetensors", join=transformer / "alike.safetensors")
    assert not list(tmp_path.iterdir())
