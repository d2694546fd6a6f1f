import numpy as np
import pytest
import torch
import transformers
from footage import film
from PIL import Image

from resight import ResightError
from resight.video.detector import DetectedTracks, Detector
from resight.video.frames import read_frames
from resight.video.mot import BoxFile
from resight.video.tracks import gather


def constant_detector(folder, labels):
    """A tiny DETR, saved as the hub's are, that always finds its first class in the same place."""
    backbone = transformers.ResNetConfig(
        embedding_size=8, hidden_sizes=[8] * 4, depths=[1] * 4, out_indices=[4]
    )
    sizes = {"d_model": 32, "encoder_layers": 1, "decoder_layers": 1, "num_queries": 2}
    model = transformers.DetrForObjectDetection(
        transformers.DetrConfig(backbone_config=backbone, id2label=dict(enumerate(labels)), **sizes)
    )
    with torch.no_grad():
        model.class_labels_classifier.weight.zero_()
        model.class_labels_classifier.bias.zero_()[0] = 9
        model.bbox_predictor.layers[-1].weight.zero_()
        model.bbox_predictor.layers[-1].bias.copy_(torch.tensor([0.25, 0.5, 0.1, 0.5]).logit())
    model.save_pretrained(folder)
    transformers.DetrImageProcessor().save_pretrained(folder)
    return str(folder)


def test_a_detector_from_a_folder_gives_only_people_in_pixels(tmp_path):
    frame = Image.new("RGB", (200, 100))
    boxes, _ = Detector(constant_detector(tmp_path / "a", ["person", "car"]))(frame)
    np.testing.assert_allclose(boxes, [[40, 25, 60, 75]] * 2, atol=0.01)
    assert not len(Detector(constant_detector(tmp_path / "b", ["car", "person"]))(frame)[0])
    with pytest.raises(ResightError, match="no class 'person'"):
        Detector(constant_detector(tmp_path / "c", ["car", "bus"]))
    with pytest.raises(ResightError, match="could not be loaded"):
        Detector(str(tmp_path))


def test_detections_are_linked_into_a_track_for_each_person(tmp_path):
    truth = BoxFile(film(tmp_path / "v.mp4", {1: (1, 15), 2: (9, 45)}))
    looked, present = [], []

    def frames():
        for frame in read_frames(tmp_path / "v.mp4"):
            present.append(truth.update(frame))
            yield frame

    def detect(_):
        looked.append(len(present))
        boxes = np.vstack([present[-1].boxes, present[-1].boxes + 1, [[0, 0, 15, 25]]])
        return boxes, np.full(len(boxes), 0.9)

    ended = [(track.first, track.last, len(present)) for track in gather(frames(), DetectedTracks(detect))]
    assert looked == list(range(1, 46, 2))
    assert [times[:2] for times in ended] == [(0.2, 1.4), (1.0, 4.4)]
    assert ended[0][2] < 30
