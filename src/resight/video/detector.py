"""Find people with a Transformers object detector, and link them into tracks with ByteTrack."""

from typing import Any

import numpy as np
import supervision
import torch
import transformers
from PIL import Image
from trackers import ByteTrackTracker

from resight.arrays import FloatArray
from resight.errors import ResightError
from resight.video.detections import NOBODY, Detections
from resight.video.frames import Frame

LOOKS_PER_SECOND = 5
# Weak detections cannot start a track, but carry one through an occlusion.
LOWEST_SCORE = 0.3
DUPLICATE_OVERLAP = 0.6
# In pixels. Shorter boxes hold too little to tell people apart by, and are mostly posts and stones.
SHORTEST = 40


class Detector:
    """
    Args:
        name: A model on the Hugging Face hub, or a folder that holds one.
    """

    def __init__(self, name: str):
        transformers.logging.set_verbosity_error()
        try:
            self._processor: Any = transformers.AutoImageProcessor.from_pretrained(
                name, trust_remote_code=False
            )
            model: Any = transformers.AutoModelForObjectDetection.from_pretrained(
                name, trust_remote_code=False
            )
        except (OSError, ValueError) as error:
            raise ResightError(
                f"The detector {name} could not be loaded: {str(error).partition(chr(10))[0]} "
                "Give --detector a folder that holds one, or give the tracks with --boxes."
            ) from error
        self._person = [
            number for number, label in model.config.id2label.items() if label.lower() == "person"
        ]
        if not self._person:
            raise ResightError(f"The detector {name} has no class 'person'. Give one trained on COCO.")
        self._model = model.to("cuda" if torch.cuda.is_available() else "cpu").eval()

    @torch.inference_mode()
    def __call__(self, image: Image.Image) -> tuple[FloatArray, FloatArray]:
        """The people's corners (N, 4) in pixels, and confidences (N,)."""
        size = {key: side for key, side in dict(self._processor.size).items() if side}
        if "shortest_edge" in size:  # Enlarging a frame adds time and no detail.
            size["shortest_edge"] = min(size["shortest_edge"], *image.size)
        inputs = self._processor(image, size=size, return_tensors="pt").to(self._model.device)
        (found,) = self._processor.post_process_object_detection(
            self._model(**inputs), threshold=LOWEST_SCORE, target_sizes=[(image.height, image.width)]
        )
        people = np.isin(found["labels"].cpu().numpy(), self._person)
        return found["boxes"].cpu().numpy()[people], found["scores"].cpu().numpy()[people]


class DetectedTracks:
    """One video's tracks. The detector sees at most five frames of each second."""

    def __init__(self, detector: Detector):
        self._detect, self._slot = detector, -1
        self._tracker = ByteTrackTracker(frame_rate=LOOKS_PER_SECOND)

    def update(self, frame: Frame) -> Detections:
        slot = int(frame.seconds * LOOKS_PER_SECOND + 1e-3)
        if slot <= self._slot:
            return NOBODY
        self._slot = slot
        boxes, scores = self._detect(frame.image())
        tall = boxes[:, 3] - boxes[:, 1] >= SHORTEST
        detections = supervision.Detections(boxes[tall], confidence=scores[tall])
        linked = self._tracker.update(
            detections.with_nms(DUPLICATE_OVERLAP, class_agnostic=True), timestamp=frame.seconds
        )
        if not len(linked):
            return NOBODY
        tracked = linked.tracker_id >= 0
        return Detections(linked.tracker_id[tracked], linked.xyxy[tracked], linked.confidence[tracked])

    def is_over(self, track: int) -> bool:
        return all(alive.tracker_id != track for alive in self._tracker.tracks)

    def finish(self) -> None:
        self._tracker.reset()
