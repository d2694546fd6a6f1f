import subprocess
import sys
from dataclasses import replace

import numpy as np
import onnx
import pytest

import resight
from resight import ResightError
from resight.data.images import load_pixels
from resight.embedding.files import BUNDLED
from resight.embedding.onnx_backend import OnnxSession
from resight.embedding.selection import relative_error


def as_a_tracker_runs_it(path, pictures, resize):
    """With no knowledge of the model but its input's shape."""
    session = OnnxSession(path)
    (images,) = session.inputs
    pixels = np.stack([load_pixels(each, tuple(images.shape[2:]), resize) for each in pictures])
    (vectors,) = session.run({images.name: pixels.transpose(0, 3, 1, 2) / np.float32(255)})
    return vectors


def test_the_bundled_model_exports_with_no_pytorch_and_no_dataset(bundled, query, tmp_path):
    script = """
import sys, resight
sys.modules["torch"] = None
resight.export("bundled", "reid.onnx", normalise=True)
resight.export("bundled", "model.onnx")
resight.export("bundled", "model.safetensors")
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    found = as_a_tracker_runs_it(tmp_path / "reid.onnx", [query], bundled.info.resize)
    assert relative_error(found, bundled.embed([query])) < 0.1
    for name in ("model.onnx", "model.safetensors"):
        assert (tmp_path / name).read_bytes() == (BUNDLED / name).read_bytes()


@pytest.mark.parametrize("change", [{}, {"color": "bgr"}, {"mirror": True}])
def test_the_graph_takes_over_the_preprocessing(toy, gallery, tmp_path, change):
    model, info = onnx.load(toy), replace(resight.load(toy).info, **change)
    model.graph.initializer[0].int64_data[0], model.graph.initializer[1].int64_data[0] = 2, 6  # Off centre.
    onnx.helper.set_model_props(model, info.to_metadata())
    onnx.save(model, source := tmp_path / "source.onnx")
    resight.export(source, tmp_path / "once.onnx", normalise=True)
    resight.export(tmp_path / "once.onnx", tmp_path / "twice.onnx", normalise=True)
    paths = sorted(gallery.iterdir())[:3]
    wanted = resight.load(source).embed(paths)
    for path in (tmp_path / "once.onnx", tmp_path / "twice.onnx"):
        np.testing.assert_allclose(as_a_tracker_runs_it(path, paths, info.resize), wanted, atol=1e-5)
        np.testing.assert_allclose(resight.load(path).embed(paths), wanted, atol=1e-5)
        assert resight.load(path).info.fingerprint == info.fingerprint


def test_what_cannot_be_normalised_is_refused(toy, tmp_path):
    with pytest.raises(ResightError, match=r"FILE\.onnx"):
        resight.export("bundled", tmp_path / "model.safetensors", normalise=True)
    with pytest.raises(ResightError, match="being exported"):
        resight.export(toy, toy, normalise=True)
