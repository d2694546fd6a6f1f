"""Checks on another toolkit's ONNX model: which output is the vector, and whether it can be trusted."""

import re
from collections.abc import Callable, Sequence

import numpy as np
import onnx

from resight.arrays import FloatArray, Pixels
from resight.errors import ResightError

VECTOR_NAME = re.compile(r"feat|embed|descriptor", re.IGNORECASE)
CLASS_SCORES_NAME = re.compile(r"logit|prob|class|softmax|score", re.IGNORECASE)
# How far the rest of a batch may move a vector, as a share of the distance between two pictures' vectors.
# It is not zero, because a model that is quantised as it runs takes its scales from the batch.
BATCH_TOLERANCE = 0.1
EXPORT_AGAIN = "Call model.eval() before exporting it."


def vector_output(graph: onnx.GraphProto, wanted: str | None) -> int:
    """The position of the output that holds the vectors: the one named `wanted`, or else the evident one."""
    names = [output.name for output in graph.output]
    candidates = [wanted] if wanted in names else []
    if wanted is None:
        vectors = [output.name for output in graph.output if not _is_feature_map(output)]
        candidates = [name for name in vectors if VECTOR_NAME.search(name)] or [
            name for name in vectors or names if not CLASS_SCORES_NAME.search(name)
        ]
    if len(candidates) != 1:
        cause = (
            f"it has no output '{wanted}'" if wanted else "it is not clear that an output holds the vectors"
        )
        raise ResightError(
            f"{cause}. Its outputs are: {', '.join(names)}. Name the features, not the class scores, "
            "with --output."
        )
    return names.index(candidates[0])


def _is_feature_map(output: onnx.ValueInfoProto) -> bool:
    """Whether the declared shape goes on past (batch, width), other than in sides of 1."""
    return any(side.dim_value > 1 for side in output.type.tensor_type.shape.dim[2:])


def check_evaluation_mode(graph: onnx.GraphProto) -> None:
    """Refuse batch normalisation that uses each batch's statistics instead of the learned ones."""
    for node in graph.node:
        flagged = any(each.name == "training_mode" and each.i for each in node.attribute)
        if node.op_type == "BatchNormalization" and (flagged or len(node.output) > 1):
            raise ResightError(f"it was exported in training mode, so its vectors are wrong. {EXPORT_AGAIN}")


def checked_width(embed: Callable[[Sequence[Pixels]], FloatArray], size: tuple[int, int]) -> int:
    """The length of the vectors, once trial pictures show that each vector depends on its picture alone."""
    first, second, *others = _trial_pictures(size)
    vectors, again = embed([first, second, others[0]]), embed([first, *others[1:]])
    if vectors.ndim != 2 or len(vectors) != 3 or not np.isfinite([vectors, again]).all():
        raise ResightError("it does not give one finite vector per picture. Export its pooled features.")
    apart = np.linalg.norm(vectors[0] - vectors[1])
    if not apart:
        raise ResightError("it gives different pictures the same vector. Export it with its trained weights.")
    if np.linalg.norm(vectors[0] - again[0]) > BATCH_TOLERANCE * apart:
        raise ResightError(
            f"a picture's vector changes from one batch to the next, as in training mode. {EXPORT_AGAIN}"
        )
    return int(vectors.shape[1])


def _trial_pictures(size: tuple[int, int]) -> list[Pixels]:
    """Five pictures of coloured bands, of which the last two are darker."""
    height, width = size
    colours = np.random.default_rng(0).integers(256, size=(5, 4, 1, 3), dtype=np.uint8)
    colours[3:] //= 3
    return list(colours[:, np.arange(height) * 4 // height].repeat(width, axis=2))
