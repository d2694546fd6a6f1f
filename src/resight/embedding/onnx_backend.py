"""Inference with ONNX Runtime. This is the only module that imports it."""

import os
from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from resight.arrays import FloatArray
from resight.errors import ResightError

# ONNX Runtime's builds report usage to their maker unless this is set before the import.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime


class OnnxSession:
    """An ONNX file, ready to run. Embedders and detectors both run through it.

    Args:
        shares_cores: Whether other networks run at the same time. Its idle threads then sleep at once.

    Attributes:
        inputs: The graph's inputs, each with a `name`, a `type` and a `shape`.
        outputs: Its outputs, likewise, by name.
    """

    def __init__(self, path: Path, shares_cores: bool = False):
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4
        options.intra_op_num_threads = int(os.environ.get("OMP_NUM_THREADS", "").partition(",")[0] or 0)
        # Spinning threads would take the cores from the decoder.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        if shares_cores:
            options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        try:
            source: Path | bytes = path
            str(path).encode()
        except UnicodeEncodeError:  # ONNX Runtime takes only names in UTF-8.
            source = path.read_bytes()
        try:
            self._session: Any = onnxruntime.InferenceSession(source, options, ["CPUExecutionProvider"])
        except Exception as error:  # Its errors share no other base class.
            raise ResightError(
                f"{path} is not a whole ONNX or safetensors model ({str(error).strip()}). "
                "Copy or export it again."
            ) from error
        self.path, self.inputs = path, self._session.get_inputs()
        self.metadata: dict[str, str] = self._session.get_modelmeta().custom_metadata_map
        self.outputs = {output.name: output for output in self._session.get_outputs()}

    def run(self, feeds: Mapping[str, NDArray[Any]]) -> list[FloatArray]:
        """The graph's outputs, in order, for inputs given by name."""
        try:
            return list(self._session.run(None, feeds))
        except Exception as error:
            shape = feeds[self.inputs[0].name].shape
            raise ResightError(
                f"{self.path} fails on input of shape {shape} ({str(error).strip()}). Check its size."
            ) from error


class OnnxBackend(OnnxSession):
    """An embedder's network, which takes a batch of any length."""

    def check_input(self, size: tuple[int, int]) -> None:
        """Refuse a model that cannot take float32 images of shape (B, 3, height, width)."""
        image, *others = self.inputs
        fits = len(image.shape) == 4 and all(
            side == wanted or not isinstance(side, int)
            for side, wanted in zip(image.shape[1:], (3, *size), strict=True)
        )
        if others or image.type != "tensor(float)" or not fits:
            takes = ", ".join(f"{each.type} {each.shape}" for each in self.inputs)
            raise ResightError(
                f"{self.path} takes {takes}, not one tensor(float) [batch, 3, {size[0]}, {size[1]}]. "
                "Give --size as height x width, or export the model with that input."
            )

    def __call__(self, images: FloatArray) -> list[FloatArray]:
        fixed = self.inputs[0].shape[0]
        if not isinstance(fixed, int):
            return self._run(images)
        # Other toolkits often export for one batch size, so batches are cut and padded to it.
        padded = np.resize(images, (-(-len(images) // fixed), fixed, *images.shape[1:]))
        return [np.concatenate(pieces)[: len(images)] for pieces in zip(*map(self._run, padded), strict=True)]

    def _run(self, images: FloatArray) -> list[FloatArray]:
        outputs = self.run({self.inputs[0].name: images})
        # A pooled map (B, D, 1, 1) is a vector too.
        return [out[:, :, 0, 0] if out.shape[2:] == (1, 1) else out for out in outputs]


def quantisation_tools() -> Any:
    return import_module("onnxruntime.quantization")
