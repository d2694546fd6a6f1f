import shutil
import socket

import numpy as np
import onnx
import pytest
from PIL import Image

from resight import ResightError
from resight.video.detector import load_detector
from resight.video.detectors import default

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

FRAME = Image.new("RGB", (200, 100))


def constant_detector(folder, labels, found=0, dtype=torch.float32):
    """A tiny DETR, saved as the hub's are, that always finds the class `found` in the same place."""
    backbone = transformers.ResNetConfig(
        embedding_size=8, hidden_sizes=[8] * 4, depths=[1] * 4, out_indices=[4]
    )
    sizes = {"d_model": 32, "encoder_layers": 1, "decoder_layers": 1, "num_queries": 2}
    model = transformers.DetrForObjectDetection(
        transformers.DetrConfig(backbone_config=backbone, id2label=dict(enumerate(labels)), **sizes)
    )
    with torch.no_grad():
        model.class_labels_classifier.weight.zero_()
        model.class_labels_classifier.bias.zero_()[found] = 15
        model.bbox_predictor.layers[-1].weight.zero_()
        model.bbox_predictor.layers[-1].bias.copy_(torch.tensor([0.25, 0.5, 0.1, 0.5]).logit())
    model.to(dtype).save_pretrained(folder)
    transformers.DetrImageProcessor().save_pretrained(folder)
    return str(folder)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
def test_a_detector_from_a_folder_gives_people_in_pixels(tmp_path, dtype):
    found = load_detector(constant_detector(tmp_path, ["person", "car"], dtype=dtype)).detect(FRAME)
    np.testing.assert_allclose(found.corners, [[40, 25, 60, 75]], atol=0.1)


def test_other_classes_are_not_people(tmp_path):
    assert not len(load_detector(constant_detector(tmp_path / "a", ["car", "person"])).detect(FRAME).scores)
    with pytest.raises(ResightError, match="no class 'person'"):
        load_detector(constant_detector(tmp_path / "b", ["car", "bus"]))
    with pytest.raises(ResightError, match="could not be loaded"):
        load_detector(tmp_path)


def test_a_cached_hub_detector_connects_to_nothing(tmp_path, monkeypatch):
    from huggingface_hub import constants

    cached, commit = tmp_path / "models--someone--tiny", "0" * 40
    constant_detector(cached / "snapshots" / commit, ["person", "car"])
    (cached / "refs").mkdir()
    (cached / "refs" / "main").write_text(commit)
    attempts = []

    def refuse(*arguments, **_):
        attempts.append(arguments)
        raise OSError("No connection is allowed.")

    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", False)
    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setattr(socket.socket, "connect", refuse)
    assert len(load_detector("someone/tiny").detect(FRAME).scores) == 1
    assert not attempts


def test_the_default_is_converted_once_and_then_takes_any_size(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(
        default, "NAME", constant_detector(tmp_path / "hub", ["N/A", "person"] + ["-"] * 89, 1)
    )
    load_detector()
    shutil.rmtree(tmp_path / "hub")
    found = load_detector().detect(Image.new("RGB", (800, 704)))
    np.testing.assert_allclose(found.corners, [[160, 176, 240, 528]], atol=0.1)
    graph = onnx.load(default.cached_file()).graph
    assert any(each.data_type == onnx.TensorProto.INT8 and len(each.dims) == 4 for each in graph.initializer)
