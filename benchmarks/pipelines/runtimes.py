"""A peer's ONNX model from files to vectors, as its own users would run it, with none of Resight's code."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from resight.embedding.onnx_backend import onnxruntime
from resight.embedding.openvino_backend import import_openvino
from resight.formats.model_info import IMAGENET_MEAN, IMAGENET_STD

Embed = Callable[[list[Path]], Any]

WIDTH, HEIGHT = 128, 256
MEAN, STD = (np.array(values, np.float32)[:, None, None] for values in (IMAGENET_MEAN, IMAGENET_STD))


def _batches(paths: list[Path], length: int) -> Iterator[Any]:
    """Torchreid's preprocessing, with Pillow and NumPy."""
    for start in range(0, len(paths), length):
        images = (Image.open(path).convert("RGB") for path in paths[start : start + length])
        pixels = np.stack([image.resize((WIDTH, HEIGHT), Image.Resampling.BILINEAR) for image in images])
        yield (pixels.transpose(0, 3, 1, 2).astype(np.float32, order="C") / 255 - MEAN) / STD


def in_onnx_runtime(model: Path, batch: int) -> Embed:
    """One session with the default settings."""
    session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    name = session.get_inputs()[0].name
    return lambda paths: np.vstack([session.run(None, {name: each})[0] for each in _batches(paths, batch)])


def in_openvino(model: Path) -> Embed:
    """In float32, at a fixed shape, with a queue of requests: OpenVINO's own advice for throughput."""
    openvino = import_openvino()
    core = openvino.Core()
    graph = core.read_model(model)
    graph.reshape([1, 3, HEIGHT, WIDTH])
    settings = {"PERFORMANCE_HINT": "THROUGHPUT", "INFERENCE_PRECISION_HINT": "f32"}
    queue = openvino.AsyncInferQueue(core.compile_model(graph, "CPU", settings))

    def embed(paths: list[Path]) -> Any:
        rows = [None] * len(paths)

        def keep(request: Any, row: int) -> None:
            rows[row] = request.get_output_tensor(0).data.copy()

        queue.set_callback(keep)
        for row, images in enumerate(_batches(paths, 1)):
            queue.start_async([images], row)
        queue.wait_all()
        return np.vstack(rows)

    return embed
