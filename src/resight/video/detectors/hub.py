"""Object detectors of the Transformers library, from the Hugging Face hub or a folder, run in PyTorch."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from PIL import Image

from resight.embedding.devices import blamed_on_device, thread_count
from resight.errors import ResightError
from resight.networks.hub_client import set_up_hub_client
from resight.video.detections import Boxes
from resight.video.detectors.network import LARGEST_SIDE, SOFTMAX_MODELS, person_class, temper


def open_pretrained(name: str, **options: Any) -> tuple[Any, Any]:
    """A detector's image processor and its float32 model. The hub is asked only if they are not cached."""
    set_up_hub_client()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()

    def read(local_files_only: bool) -> tuple[Any, Any]:
        given = options | {"trust_remote_code": False, "local_files_only": local_files_only}
        processor = transformers.AutoImageProcessor.from_pretrained(name, **given)
        model = transformers.AutoModelForObjectDetection.from_pretrained(name, dtype=torch.float32, **given)
        return processor, model.eval()

    try:
        try:
            return read(local_files_only=True)
        except OSError:
            if Path(name).is_dir():
                raise
            return read(local_files_only=False)
    except Exception as error:  # The hub's client and the readers of weights share no other base class.
        cause = str(error).partition("\n")[0]
        raise ResightError(
            f"The detector {name} could not be loaded: {cause} "
            "Give --detector a .onnx file, or a folder that holds a Transformers detector."
        ) from error


class HubNetwork:
    """A Transformers detector with its own pre- and post-processing."""

    def __init__(self, name: str, device: str, threads: int | None, **options: Any):
        self._processor, model = open_pretrained(name, **options)
        self._person = person_class(model.config.id2label, name)
        if threads is not None:
            torch.set_num_threads(thread_count(threads))
        with blamed_on_device(name, device):
            self._model = model.to(device)
        self._resize = {key: side for key, side in dict(self._processor.size).items() if side}
        self.fixed = "height" in self._resize
        self.size = (self._resize.get("width", LARGEST_SIDE), self._resize.get("height", LARGEST_SIDE))

    @torch.inference_mode()
    def __call__(self, image: Image.Image) -> Boxes:
        resize = dict(self._resize)
        if "shortest_edge" in resize:  # Enlarging a picture adds time and no detail.
            resize["shortest_edge"] = min(resize["shortest_edge"], *image.size)
        inputs = self._processor(image, size=resize, return_tensors="pt").to(self._model.device)
        (found,) = self._processor.post_process_object_detection(
            self._model(**inputs), threshold=0.0, target_sizes=[(image.height, image.width)]
        )
        labels, corners, scores = (np.asarray(found[key].cpu()) for key in ("labels", "boxes", "scores"))
        if self._model.config.model_type in SOFTMAX_MODELS:
            scores = temper(scores)
        return Boxes(corners, scores).take(labels == self._person)
