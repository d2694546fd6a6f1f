"""Make another toolkit's ONNX model usable, by writing its preprocessing into it."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx

from resight.data.images import COLORS, RESAMPLING
from resight.embedding.model import Model
from resight.embedding.onnx_backend import OnnxBackend
from resight.embedding.runtime import Runtime
from resight.errors import ResightError, blamed_on, check_choice
from resight.export.importing import check_evaluation_mode, checked_width, vector_output
from resight.formats.atomic import atomic_path, output_path
from resight.formats.model_info import (
    IMAGENET_MEAN,
    IMAGENET_STD,
    METADATA_KEY,
    ModelInfo,
    Part,
    refuse_checkpoint,
)

LARGEST_SIDE = 1024


def import_model(
    peer: str | Path,
    out: str | Path,
    *,
    size: tuple[int, int],
    mean: Sequence[float] = IMAGENET_MEAN,
    std: Sequence[float] = IMAGENET_STD,
    color: str = "rgb",
    resize: str = "bilinear",
    output: str | None = None,
) -> ModelInfo:
    """Copy an ONNX model from float32 images (B, 3, H, W) to vectors. The defaults are Torchreid's.

    Args:
        size: The height and width that it was trained at.
        mean, std: Of pixels scaled to 0–1, in the order of `color`.
        color: The order of channels that it takes, `rgb` or `bgr`.
        resize: The filter that it was trained with, `bilinear` or `bicubic`.
        output: The name of the output that holds the vectors, where its outputs' names do not tell.
    """
    source, target = Path(peer), output_path(out, ".onnx")
    check_choice("colour order", color, COLORS)
    check_choice("resizing filter", resize, RESAMPLING)
    if len(mean) != 3 or len(std) != 3 or not np.isfinite([mean, std]).all() or min(std) <= 0:
        raise ResightError("--mean and --std take three numbers each, and those of --std must be above 0.")
    if max(*mean, *std) > 1:
        raise ResightError("--mean and --std apply to pixels scaled to 0–1. Divide them by 255.")
    if not 0 < min(size) <= max(size) <= LARGEST_SIDE:
        raise ResightError(f"--size is {size[0]}x{size[1]}. Each side must be from 1 to {LARGEST_SIDE}.")
    if not source.is_file() or source.resolve() == target.resolve():
        raise ResightError(f"{source} must be an existing ONNX file, and the output another file.")
    refuse_checkpoint(source)
    backend = OnnxBackend(source)
    if METADATA_KEY in backend.metadata:
        raise ResightError(
            f"{source} is a Resight model already. Use it with --model, or import its original."
        )
    backend.check_input(size)
    info = ModelInfo("", size, (), tuple(mean), tuple(std), color=color, resize=resize)
    model = onnx.load(source)
    with blamed_on(source):
        check_evaluation_mode(model.graph)
        position = vector_output(model.graph, output)
        width = checked_width(Model(Runtime(lambda images: [backend(images)[position]]), info).embed, size)
    del model.graph.output[position + 1 :]
    del model.graph.output[:position]
    digest = hashlib.sha256(model.graph.SerializeToString() + repr(info).encode()).hexdigest()[:16]
    info = replace(info, fingerprint=digest, parts=(Part("global", 0, width),))
    onnx.helper.set_model_props(model, backend.metadata | info.to_metadata())
    with atomic_path(target) as scratch:
        scratch.write_bytes(model.SerializeToString())
    return info
