"""Inference with ONNX Runtime. This is the only module that imports it."""

import os
from pathlib import Path
from typing import Any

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
        self._input = self.session.get_inputs()[0].name

    def __call__(self, images: FloatArray) -> list[FloatArray]:
        return list(self.session.run(None, {self._input: images}))
