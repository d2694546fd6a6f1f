"""Each graph gives one box, in its family's layout. Its score is scaled by the first channel's first pixel,
so it comes out right only if the picture was prepared as the family expects."""

import json

import numpy as np
import pytest
from onnx import TensorProto
from onnx.helper import make_node
from PIL import Image
from scenes import save_graph

from resight import ResightError
from resight.embedding import onnx_backend
from resight.video.detector import load_detector
from resight.video.detectors import opening

RED, BLUE = 204, 51
PICTURE = Image.new("RGB", (256, 128), (RED, 0, BLUE))
BOX = [64, 16, 128, 112]
# At 128×128 the picture is halved, and feature maps have 16² + 8² + 4² cells.
CENTRE_AND_SIZE, CELLS = [48, 32, 32, 48], 336
NAMES = "{0: 'car', 1: 'person'}"


def graph(path, fixed, scaled, shape=(1, 3, 128, 128), kind=TensorProto.FLOAT, more_inputs=None, **metadata):
    """Each output is its array in `fixed`, plus the first pixel times its array in `scaled`."""
    nodes = [
        make_node("Cast", ["images"], ["floats"], to=TensorProto.FLOAT),
        make_node("GatherND", ["floats", "origin"], ["pixel"]),
    ]
    constants = {"origin": np.zeros((1, 4), np.int64)}
    for name, values in fixed.items():
        constants |= {f"{name}.a": np.float32([values]), f"{name}.b": np.float32([scaled.get(name, 0)])}
        nodes += [
            make_node("Mul", ["pixel", f"{name}.b"], [f"{name}.c"]),
            make_node("Add", [f"{name}.a", f"{name}.c"], [name]),
        ]
    return save_graph(
        path, nodes, {"images": (kind, shape)} | (more_inputs or {}), fixed, constants, **metadata
    )


def table(rows, row, values):
    whole = np.zeros((rows, len(values)))
    whole[row] = values
    return whole


def assert_found(path, score, box=BOX, device="auto"):
    found = load_detector(path, device=device).detect(PICTURE, scale=0.5)
    np.testing.assert_allclose(found.corners, [box], atol=0.1)
    np.testing.assert_allclose(found.scores, [score], atol=0.01)


def test_yolox_is_decoded_from_its_grid(tmp_path):
    row = 16 * 16 + 1 * 8 + 2  # Stride 16, row 1, column 2.
    fixed = table(CELLS, row, [1, 1, np.log(2), np.log(3), 0.5, 0, 0])
    scaled = table(CELLS, row, [0, 0, 0, 0, 0, 1 / BLUE, 0])
    assert_found(graph(tmp_path / "d.onnx", {"output": fixed}, {"output": scaled}), 0.5)


def test_yolox_that_decodes_by_itself(tmp_path):
    fixed = np.tile([*CENTRE_AND_SIZE, 0.5, 0, 0], (CELLS, 1))
    scaled = table(CELLS, 7, [0, 0, 0, 0, 0, 1 / BLUE, 0])
    assert_found(graph(tmp_path / "d.onnx", {"output": fixed}, {"output": scaled}), 0.5)


@pytest.mark.parametrize("kind", [TensorProto.FLOAT, TensorProto.FLOAT16])
@pytest.mark.parametrize(
    ("fixed", "scaled"),
    [
        (table(3 * CELLS, 9, [*CENTRE_AND_SIZE, 1, 0, 0]), table(3 * CELLS, 9, [0] * 6 + [1])),
        (table(CELLS, 9, [*CENTRE_AND_SIZE, 0, 0]).T, table(CELLS, 9, [0] * 5 + [1]).T),
        ([[32, 8, 64, 56, 0, 1], [80, 8, 120, 56, 0.9, 0]], table(2, 0, [0, 0, 0, 0, 1, 0])),
    ],
    ids=["version 5", "version 8", "with NMS"],
)
def test_ultralytics_layouts(tmp_path, fixed, scaled, kind):
    path = graph(tmp_path / "d.onnx", {"output0": fixed}, {"output0": scaled}, kind=kind, names=NAMES)
    assert_found(path, RED / 255)


def transformer(path, classes, person, pixel, **options):
    """The person's logit is 0 for the right first `pixel`, and every other one is far lower."""
    fixed = {"logits": np.full((2, classes), -30.0), "pred_boxes": [[0.375, 0.5, 0.25, 0.75], [0.8] * 4]}
    fixed["logits"][0, person] = -pixel
    fixed["logits"][:, -1] = -4
    return graph(path, fixed, {"logits": table(2, 0, np.eye(classes)[person])}, **options)


NORMALISED = (RED / 255 - 0.485) / 0.229


@pytest.mark.parametrize(
    ("classes", "person", "pixel", "score"),
    [(92, 1, NORMALISED, 0.865), (91, 1, NORMALISED, 0.5), (80, 0, RED / 255, 0.5)],
    ids=["DETR", "Deformable DETR", "RT-DETR and D-FINE"],
)
def test_transformers_exports_follow_the_conventions_of_coco(tmp_path, classes, person, pixel, score):
    # DETR's drift on a picture this small is taken off its box.
    box = np.subtract(BOX, [2.5, 6.5] * 2) if classes == 92 else BOX
    options = {"shape": ("n", 3, "h", "w"), "more_inputs": {"pixel_mask": (TensorProto.INT64, ("n", 64, 64))}}
    assert_found(transformer(tmp_path / "d.onnx", classes, person, pixel, **options), score, box)


def test_other_classes_need_the_configuration(tmp_path):
    (tmp_path / "onnx").mkdir()
    path = transformer(tmp_path / "onnx" / "model.onnx", 4, 2, RED / 255)
    with pytest.raises(ResightError, match=r"config\.json beside it"):
        load_detector(path)
    labels = dict(enumerate(["bus", "car", "Person", "dog"]))
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "d_fine", "id2label": labels}))
    assert_found(path, 0.5)


def test_the_export_of_rt_detrs_own_script(tmp_path):
    fixed = {"labels": [0, 2], "boxes": [BOX, [150, 0, 200, 100]], "scores": [0, 0.9]}
    sizes = {"orig_target_sizes": (TensorProto.INT64, (1, 2))}
    assert_found(graph(tmp_path / "d.onnx", fixed, {"scores": [1, 0]}, more_inputs=sizes), RED / 255)


def test_what_is_no_detector_is_refused_with_the_cause(tmp_path, toy):
    (tmp_path / "yolo.pt").write_bytes(b"PK\x05\x06" + bytes(18))
    (tmp_path / "cut.onnx").write_bytes(b"\x08\x08\x12")
    cars = graph(tmp_path / "cars.onnx", {"output0": np.zeros((5, CELLS))}, {}, names="{0: 'car'}")
    for path, cause in {
        toy: "not a detector of a known family",
        cars: "no class 'person'",
        tmp_path / "yolo.pt": "Export it to ONNX",
        tmp_path / "cut.onnx": "not a whole ONNX",
        tmp_path / "absent.onnx": "does not exist",
    }.items():
        with pytest.raises(ResightError, match=cause):
            load_detector(path)


@pytest.fixture
def one_box(tmp_path):
    return graph(tmp_path / "d.onnx", {"output": table(10, 0, [32, 8, 64, 56, 0.9, 0])}, {})


def test_openvino_finds_the_same_box(one_box):
    if not opening.runs_onnx("openvino"):
        pytest.skip("OpenVINO is not installed")
    assert_found(one_box, 0.9, device="openvino")


def test_a_detector_keeps_to_the_cpu_where_it_cannot_reach_the_gpu(one_box, monkeypatch):
    monkeypatch.setattr(onnx_backend, "installed_providers", lambda: [])
    monkeypatch.setattr(opening, "torch_may_reach", lambda device: device == "mps")
    assert_found(one_box, 0.9, device="mps")
    with pytest.raises(ResightError, match="cuda is not available"):
        load_detector(one_box, device="cuda")


def test_auto_tries_a_gpu_for_the_detector_and_survives_its_failure(one_box, monkeypatch):
    tried, real = [], onnx_backend._open

    def open_session(source, options, device):
        tried.append(device)
        if device != "cpu":
            raise RuntimeError("no driver")
        return real(source, options, device)

    monkeypatch.setattr(onnx_backend, "installed_providers", lambda: ["CUDAExecutionProvider"])
    monkeypatch.setattr(onnx_backend, "_open", open_session)
    assert_found(one_box, 0.9)
    assert tried == ["cuda", "cpu"]
    with pytest.raises(ResightError, match="no driver"):
        load_detector(one_box, device="cuda")
