"""Inference with ONNX Runtime. This is the only module that imports it."""

import os
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from resight.arrays import FloatArray
from resight.errors import ResightError

# ONNX Runtime's builds report usage to their maker unless this is set before the import.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime


class OnnxBackend:
    def __init__(self, path: Path):
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4
        options.intra_op_num_threads = int(os.environ.get("OMP_NUM_THREADS", "").partition(",")[0] or 0)
        # Spinning threads would take the cores from the decoder.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        try:
            self.session: Any = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        except Exception as error:  # Its errors share no other base class.
            raise ResightError(
                f"{path} is not a whole ONNX or safetensors model ({str(error).strip()}). "
                "Copy or export it again."
            ) from error
        self.metadata: dict[str, str] = self.session.get_modelmeta().custom_metadata_map
        self._path, self._inputs = path, self.session.get_inputs()

    def check_input(self, size: tuple[int, int]) -> None:
        """Refuse a model that cannot take float32 images of shape (B, 3, height, width)."""
        image, *others = self._inputs
        fits = len(image.shape) == 4 and all(
            side == wanted or not isinstance(side, int)
            for side, wanted in zip(image.shape[1:], (3, *size), strict=True)
        )
        if others or image.type != "tensor(float)" or not fits:
            takes = ", ".join(f"{each.type} {each.shape}" for each in self._inputs)
            raise ResightError(
                f"{self._path} takes {takes}, not one tensor(float) [batch, 3, {size[0]}, {size[1]}]. "
                "Give --size as height x width, or export the model with that input."
            )

    def __call__(self, images: FloatArray) -> list[FloatArray]:
        fixed = self._inputs[0].shape[0]
        if not isinstance(fixed, int):
            return self._run(images)
        # Other toolkits often export for one batch size, so batches are cut and padded to it.
        padded = np.resize(images, (-(-len(images) // fixed), fixed, *images.shape[1:]))
        return [np.concatenate(pieces)[: len(images)] for pieces in zip(*map(self._run, padded), strict=True)]

    def _run(self, images: FloatArray) -> list[FloatArray]:
        try:
            outputs = self.session.run(None, {self._inputs[0].name: images})
        except Exception as error:
            raise ResightError(
                f"{self._path} fails on input of shape {images.shape} ({str(error).strip()}). Check its size."
            ) from error
        # A pooled map (B, D, 1, 1) is a vector too.
        return [out[:, :, 0, 0] if out.shape[2:] == (1, 1) else out for out in outputs]


def quantisation_tools() -> Any:
    return import_module("onnxruntime.quantization")
