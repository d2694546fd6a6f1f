import numpy as np
import onnx
import pytest
import torch

import resight
from resight import ResightError
from resight.export.writing import write_model
from resight.formats.model_info import ModelInfo
from resight.networks.network import CustomNetwork


@pytest.mark.parametrize("name", ["model.onnx", "model.safetensors"])
def test_half_precision_is_smaller_and_keeps_the_vectors(mgac_run, query, tmp_path, name):
    resight.export(mgac_run, tmp_path / name, half=True)
    assert (tmp_path / name).stat().st_size < 0.6 * (mgac_run / name).stat().st_size
    np.testing.assert_allclose(
        *(resight.load(p).embed([query]) for p in (tmp_path / name, mgac_run)), atol=0.02
    )


def test_an_export_that_gives_other_vectors_is_refused(query, tmp_path):
    class Unfaithful(torch.nn.Conv2d):
        def forward(self, images):
            return super().forward(images).mean((2, 3)) + float(torch.onnx.is_in_onnx_export())

    network = CustomNetwork(Unfaithful(3, 4, 1), (32, 32))
    with pytest.raises(ResightError, match="was not written"):
        write_model(tmp_path / "bad.onnx", network, ModelInfo("f", (32, 32), network.parts), [query])
    assert not list(tmp_path.iterdir())


def test_export_needs_pictures_and_spares_its_source(mgac_run, tmp_path):
    with pytest.raises(ResightError, match="--data"):
        resight.export("bundled", tmp_path / "copy.onnx", half=True)
    with pytest.raises(ResightError, match="being exported"):
        resight.export(mgac_run, mgac_run / "model.safetensors", half=True)


def test_int8_keeps_the_ranking_with_kernels_that_cannot_saturate(mgac_run, figures, tmp_path):
    resight.export(mgac_run, tmp_path / "int8.onnx", int8=True)
    tensors = [onnx.numpy_helper.to_array(t) for t in onnx.load(tmp_path / "int8.onnx").graph.initializer]
    kernels = [tensor.astype(int) for tensor in tensors if tensor.dtype == np.int8 and tensor.ndim == 4]
    assert 2 * 255 * max(np.abs(kernel).max() for kernel in kernels) < 2**15
    source, exported = resight.load(mgac_run), resight.load(tmp_path / "int8.onnx")
    assert exported.info.fingerprint != source.info.fingerprint
    assert resight.evaluate(figures, model=exported).mAP == pytest.approx(
        resight.evaluate(figures, model=source).mAP, abs=0.03
    )


def test_a_gated_run_is_normalised_into_a_graph_with_one_output(mgac_run, query, tmp_path):
    resight.export(mgac_run, tmp_path / "reid.onnx", normalise=True)
    found, wanted = (resight.load(each).outputs([query]) for each in (tmp_path / "reid.onnx", mgac_run))
    assert list(found) == ["embedding"]
    np.testing.assert_allclose(found["embedding"], wanted["embedding"], atol=1e-4)
