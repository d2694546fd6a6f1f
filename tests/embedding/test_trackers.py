from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

import resight
from resight import ResightError
from resight.ranking.distances import unit

FRAME = np.random.default_rng(0).integers(256, size=(60, 80, 3), dtype=np.uint8)
INSIDE = [[0, 0, 20, 40], [30, 10, 50, 60]]
OUTSIDE = {
    "right": [90, 0, 120, 40],
    "above": [0, -50, 20, -5],
    "clipped to the edge": [95, 0, 79, 40],
    "no width": [10, 10, 10, 40],
    "nothing": [0, 0, 0, 0],
    "not a number": [np.nan] * 4,
}


@pytest.fixture(scope="module")
def model(toy):
    return resight.load(toy, device="cpu")


@pytest.mark.parametrize("frame", [FRAME, Image.fromarray(FRAME)], ids=["array", "image"])
@pytest.mark.parametrize("box", OUTSIDE.values(), ids=OUTSIDE)
def test_a_box_with_no_pixel_gets_zeros_and_the_others_keep_their_vectors(model, frame, box):
    vectors = model.embed_boxes(frame, [INSIDE[0], box, INSIDE[1]])
    np.testing.assert_allclose(vectors[::2], model.embed([FRAME[:40, :20], FRAME[10:, 30:50]]))
    assert not vectors[1].any()
    assert not model.embed_boxes(frame, [box]).any()


def test_other_libraries_detections_are_read_by_their_corners(model):
    for boxes in (np.array(INSIDE, np.float32), np.empty((0, 4))):
        found = model.embed_boxes(FRAME, SimpleNamespace(xyxy=boxes))
        np.testing.assert_array_equal(found, model.embed_boxes(FRAME, boxes))


def test_a_float_frame_is_refused(model):
    with pytest.raises(ResightError, match="must be uint8"):
        model.embed_boxes(FRAME / 255, INSIDE)


def test_the_cost_takes_no_tracks_and_no_boxes(model):
    vectors = model.embed_boxes(FRAME, INSIDE)
    assert resight.appearance_cost([], vectors).shape == (0, 2)
    assert resight.appearance_cost(list(vectors), model.embed_boxes(FRAME, [])).shape == (2, 0)
    with pytest.raises(ResightError, match="a row for each track"):
        resight.appearance_cost(vectors[0], vectors)


def test_boxmot_gets_unit_vectors_of_a_bgr_frame_and_strangers_for_empty_boxes(bundled):
    boxes = np.array([*INSIDE, OUTSIDE["right"], OUTSIDE["right"]])
    found = resight.BoxMotEmbedder(bundled).get_features(boxes, FRAME[..., ::-1])
    np.testing.assert_allclose(found[:2], unit(bundled.embed_boxes(FRAME, INSIDE)), atol=1e-5)
    np.testing.assert_allclose((found @ found.T)[2:], np.eye(4)[2:], atol=0.15)
