import json
import shutil

import numpy as np
import onnx
import pytest
from PIL import Image

import resight
from resight import ResightError
from resight.embedding.files import BUNDLED
from resight.embedding.runtime import Runtime
from resight.ranking.distances import unit


def test_paths_images_and_arrays_give_one_vector_and_stay_unchanged(bundled, query):
    with Image.open(query) as image:
        array = np.array(image)
        vectors = bundled.embed([str(query), query, image, array])
        assert (array == np.array(image)).all()
    assert (vectors.shape, vectors.dtype) == ((4, bundled.info.width), np.float32)
    np.testing.assert_allclose(vectors, np.tile(vectors[0], (4, 1)), atol=1e-4)


def test_a_generator_keeps_its_order_across_batches(bundled, gallery):
    paths = sorted(gallery.iterdir())
    np.testing.assert_allclose(
        bundled.embed(iter(paths))[[0, 17, -1]], bundled.embed([paths[0], paths[17], paths[-1]]), atol=1e-4
    )
    assert bundled.embed([]).shape == (0, bundled.info.width)


@pytest.mark.parametrize(
    ("pictures", "cause"),
    [
        ([np.full((8, 4, 3), 0.5)], "must be uint8"),
        ([np.zeros((3, 8, 4), np.uint8)], r"shape \(H, W, 3\)"),
        ([np.zeros((0, 4, 3), np.uint8)], "shape"),
        ([None], "not NoneType"),
        ("a.jpg", "list of pictures"),
        (np.zeros((8, 4, 3), np.uint8), "list of pictures"),
    ],
)
def test_what_cannot_be_right_is_refused(bundled, pictures, cause):
    with pytest.raises(ResightError, match=cause):
        bundled.embed(pictures)


@pytest.mark.parametrize("batch", [1, 2, 7])
def test_onnx_and_pytorch_agree_at_an_unusual_size(mgac_run, gallery, batch):
    paths = sorted(gallery.iterdir())[:batch]
    exported, source = (
        resight.load(mgac_run / name).outputs(paths) for name in ("model.onnx", "model.safetensors")
    )
    for output in ("embedding", "gate"):
        np.testing.assert_allclose(exported[output], source[output], atol=1e-4)


def test_a_mirroring_model_gives_a_mirror_image_the_same_vector(mgac_run, query):
    pixels = np.array(Image.open(query))
    np.testing.assert_allclose(*resight.load(mgac_run).embed([pixels, pixels[:, ::-1]]), atol=1e-4)


@pytest.mark.parametrize(
    ("name", "other"), [("model.onnx", "x.safetensors"), ("model.safetensors", "x.onnx")]
)
def test_a_renamed_model_works_and_a_truncated_one_is_an_error(mgac_run, tmp_path, name, other):
    renamed = shutil.copy(mgac_run / name, tmp_path / other)
    assert resight.load(renamed).info == resight.load(mgac_run).info
    for size in (renamed.stat().st_size - 20, 5000, 0):
        renamed.write_bytes(renamed.read_bytes()[:size])
        with pytest.raises(ResightError, match=other):
            resight.load(renamed)


def test_a_mistyped_foreign_or_newer_model_is_an_error(mgac_run, tmp_path):
    with pytest.raises(ResightError, match="does not exist"):
        resight.load(tmp_path / "modle.onnx")
    for metadata, cause in (
        ({}, "not a Resight model"),
        ({"resight": json.dumps({"format_version": 2})}, "version 2"),
    ):
        model = onnx.load(mgac_run / "model.onnx")
        onnx.helper.set_model_props(model, metadata)
        onnx.save(model, tmp_path / "other.onnx")
        with pytest.raises(ResightError, match=cause):
            resight.load(tmp_path / "other.onnx")


def test_a_model_file_holds_no_paths_of_its_maker(mgac_run, figures):
    for path in (mgac_run / "model.onnx", mgac_run / "model.safetensors"):
        assert not [
            word for word in (str(figures), "site-packages", "mgn.py") if word.encode() in path.read_bytes()
        ]


def test_the_bundled_files_are_small_and_are_one_model(bundled, gallery):
    assert sum(path.stat().st_size for path in BUNDLED.iterdir()) < 50e6
    paths, weights = sorted(gallery.iterdir())[:4], resight.load(BUNDLED / "model.safetensors")
    assert np.vecdot(unit(bundled.embed(paths)), unit(weights.embed(paths))).min() > 0.99
    assert "research only" in bundled.info.training["terms"]


def test_boxes_in_a_bgr_frame_give_the_crops_vectors(bundled, query):
    frame = np.zeros((200, 300, 3), np.uint8)
    frame[72:, :64] = np.array(Image.open(query))[..., ::-1]
    before, boxes = frame.copy(), np.array([[0, 72, 64, 128 + 72], [-5.2, 71.8, 64.3, 999]])
    np.testing.assert_allclose(
        bundled.embed_boxes(frame, boxes, color="bgr"), bundled.embed([query] * 2), atol=1e-4
    )
    assert (frame == before).all()
    assert bundled.embed_boxes(frame, []).shape == (0, bundled.info.width)


@pytest.mark.parametrize(
    ("boxes", "cause"),
    [
        ([[0, 0, 9, 9, 0.8]], r"shape \(N, 4\)"),
        ([[0.1, 0.1, 0.5, 0.9]], "within 0–1"),
        ([[30, 0, 9, 9], [40, 60, 20, 50], [5, 5, 20, 50]], "not a width and a height"),
    ],
)
def test_boxes_that_cannot_be_right_are_refused(bundled, query, boxes, cause):
    with pytest.raises(ResightError, match=cause):
        bundled.embed_boxes(query, boxes)


def test_decoding_stays_a_bounded_way_ahead_of_inference(bundled):
    decoded, embedded, leads = [], [], []

    def backend(images):
        leads.append(len(decoded) - sum(embedded))
        embedded.append(len(images))
        return [np.zeros((len(images), 1), np.float32)]

    pictures = (decoded.append(n) or np.zeros((4, 4, 3), np.uint8) for n in range(320))
    assert len(resight.Model(Runtime(backend, threads=2), bundled.info).embed(pictures)) == 320
    assert max(leads) <= 64
