"""Inference with OpenVINO, on the CPU. This is the only module that imports it."""

import sys
import threading
from collections.abc import Mapping
from functools import cache
from importlib import import_module
from queue import SimpleQueue
from typing import Any

from numpy.typing import NDArray

TELEMETRY = "openvino_telemetry"
_importing, _starting = threading.Lock(), threading.Lock()


def import_openvino() -> Any:
    """Import OpenVINO with its telemetry package hidden, so that it uses its own silent stand-in.

    Otherwise the import is reported to its maker, and leaves an identifier in the user's home. Only its
    conversion tools report anything later, and Resight does not call them.
    """
    with _importing:
        own = sys.modules.get(TELEMETRY)
        sys.modules[TELEMETRY] = None  # type: ignore[assignment]
        try:
            return import_module("openvino")
        finally:
            del sys.modules[TELEMETRY]
            if own:
                sys.modules[TELEMETRY] = own


@cache
def _core() -> Any:
    """The process's one core, which is never freed.

    Each core replaces its thread's signal stack, and puts back the one before when it is freed. Freeing two
    in the wrong order leaves a stack that no longer exists, and the next Ctrl-C then crashes the process.
    """
    return import_openvino().Core()


class OpenVinoGraph:
    """An ONNX graph compiled by OpenVINO. Up to `streams` threads run it at once, and others wait."""

    def __init__(self, content: bytes, threads: int, streams: int = 1):
        with _starting:
            core = _core()
        settings = {
            "INFERENCE_NUM_THREADS": threads,
            "NUM_STREAMS": str(streams),
            "ENABLE_CPU_PINNING": False,
            # It would choose bf16 or fp16 on some processors, which makes vectors depend on the machine.
            "INFERENCE_PRECISION_HINT": "f32",
        }
        self._compiled = core.compile_model(core.read_model(content), "CPU", settings)
        self._idle: SimpleQueue[Any] = SimpleQueue()
        for _ in range(streams):
            self._idle.put(self._compiled.create_infer_request())

    def __call__(self, feeds: Mapping[str, NDArray[Any]]) -> list[NDArray[Any]]:
        request = self._idle.get()
        try:
            return list(request.infer(dict(feeds), share_inputs=True).to_tuple())
        finally:
            self._idle.put(request)
