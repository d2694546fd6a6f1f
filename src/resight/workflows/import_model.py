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
from resight.errors import ResightError, check_choice
from resight.formats.atomic import atomic_path, output_path
from resight.formats.model_info import IMAGENET_MEAN, IMAGENET_STD, METADATA_KEY, ModelInfo, Part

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
) -> ModelInfo:
    """Copy an ONNX model from float32 images (B, 3, H, W) to vectors. The defaults are Torchreid's.

    Args:
        size: The height and width that it was trained at.
        mean, std: Of pixels scaled to 0–1, in the order of `color`.
        color: The order of channels that it takes, `rgb` or `bgr`.
        resize: The filter that it was trained with, `bilinear` or `bicubic`.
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
    backend = OnnxBackend(source)
    if METADATA_KEY in backend.metadata:
        raise ResightError(
            f"{source} is a Resight model already. Use it with --model, or import its original."
        )
    backend.check_input(size)
    info = ModelInfo("", size, (), tuple(mean), tuple(std), color=color, resize=resize)
    vectors = Model(backend, info).embed([np.full((*size, 3), level, np.uint8) for level in (64, 128, 192)])
    if vectors.ndim != 2 or len(vectors) != 3 or not np.isfinite(vectors).all():
        raise ResightError(
            f"{source} does not give one finite vector per picture. Export it in evaluation mode."
        )
    model = onnx.load(source)
    digest = hashlib.sha256(model.graph.SerializeToString() + repr(info).encode()).hexdigest()[:16]
    info = replace(info, fingerprint=digest, parts=(Part("global", 0, vectors.shape[1]),))
    onnx.helper.set_model_props(model, backend.metadata | info.to_metadata())
    with atomic_path(target) as scratch:
        scratch.write_bytes(model.SerializeToString())
    return info
