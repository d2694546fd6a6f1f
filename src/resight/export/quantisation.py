"""From a float ONNX model to one whose convolutions and token matrices run in 8 bits."""

import logging
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

from resight.arrays import FloatArray
from resight.embedding.onnx_backend import quantisation_tools
from resight.export.rewriting import (
    STEM_KERNELS,
    STEM_SHIFT,
    has_resnet_stem,
    powers_as_exponentials,
    rectify_before_pooling,
    space_to_depth,
    stem_to_front,
)

# Without VNNI, x86 adds pairs of products in 16 bits. Kernels of 7 bits cannot overflow that.
LARGEST_WEIGHT = 64
# A linear layer over this many rows of each picture is a transformer's. Stripes are fewer.
FEWEST_TOKENS = 25


def quantise(model: onnx.ModelProto, batches: Iterable[FloatArray]) -> onnx.ModelProto:
    """Per-channel int8 kernels and uint8 activations, whose ranges are measured on `batches` of input.

    The pooling and the heads stay in float: they cost little, and their errors would not average out.
    So does a stem of another kind than ResNet's. `model` is rewritten in place, to an equivalent float graph.
    """
    tools, graph = quantisation_tools(), model.graph
    in_float = _outside_the_trunk(graph)
    stem_to_front(graph)
    if has_resnet_stem(graph):
        rectify_before_pooling(graph)
        space_to_depth(graph)
        in_float.append(STEM_SHIFT)
    else:
        in_float += _stem(graph)
    powers_as_exponentials(graph)
    feeds = ({graph.input[0].name: batch} for batch in batches)
    reader = type("Reader", (), {"get_next": lambda _: next(feeds, None)})()
    with tempfile.TemporaryDirectory() as folder, _without_advice():
        source, target = Path(folder) / "float.onnx", Path(folder) / "int8.onnx"
        onnx.save(model, source)
        tools.quantize_static(
            source,
            target,
            reader,
            quant_format=tools.QuantFormat.QDQ,
            op_types_to_quantize=["Conv", "Relu", "Add", "MaxPool", "MatMul"],
            nodes_to_exclude=in_float,
            per_channel=True,
            activation_type=tools.QuantType.QUInt8,
            weight_type=tools.QuantType.QInt8,
            reduce_range=True,
            extra_options={"OpTypesToExcludeOutputQuantization": ["MatMul"]},
        )
        quantised = onnx.load(target)
    _round_again(quantised.graph, graph)
    return quantised


def round_keeping_sums(values: FloatArray) -> FloatArray:
    """Whole numbers near `values`, whose sum along the last axis is the nearest to theirs.

    >>> round_keeping_sums(np.array([0.3, 0.4, 2.3])).tolist()
    [0.0, 1.0, 2.0]
    """
    floors = np.floor(values)
    remainders = values - floors
    ranks = np.argsort(np.argsort(-remainders, kind="stable"))
    rounded: FloatArray = floors + (ranks < remainders.sum(axis=-1, keepdims=True).round())
    return rounded


def _round_again(quantised: onnx.GraphProto, source: onnx.GraphProto) -> None:
    """Neighbouring pixels are alike, so most of a kernel's rounding error is the error in its sum."""
    stored = {tensor.name: tensor for tensor in quantised.initializer}
    convolved = {node.input[1] for node in source.node if node.op_type == "Conv"}
    for tensor in source.initializer:
        if tensor.name in convolved and (whole := stored.get(f"{tensor.name}_quantized")):
            steps = numpy_helper.to_array(stored[f"{tensor.name}_scale"])[:, None, None]
            # In the stem, each colour is spread over four channels, which are one kernel here.
            spread = 4 if tensor.name == STEM_KERNELS else 1
            split = numpy_helper.to_array(tensor).reshape(len(steps), spread, tensor.dims[1] // spread, -1)
            kernels = np.concatenate(split.swapaxes(0, 1), axis=-1)
            rounded = round_keeping_sums((kernels / steps).clip(-LARGEST_WEIGHT, LARGEST_WEIGHT))
            rounded = np.stack(np.split(rounded, spread, axis=-1), axis=1)
            whole.CopyFrom(numpy_helper.from_array(rounded.astype(np.int8).reshape(tensor.dims), whole.name))


@contextmanager
def _without_advice() -> Iterator[None]:
    """The quantiser logs advice that is meant for its caller, not for the user."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        yield
    finally:
        logging.disable(before)


def _stem(graph: onnx.GraphProto) -> list[str]:
    """The nodes ahead of the second convolution, but for a transformer's matrices."""
    convolutions = [place for place, node in enumerate(graph.node) if node.op_type == "Conv"]
    ahead = graph.node[: convolutions[1]] if len(convolutions) > 1 else []
    return [node.name for node in ahead if node.op_type != "MatMul"]


def _outside_the_trunk(graph: onnx.GraphProto) -> list[str]:
    """The nodes that neither yield a feature map nor multiply a transformer's tokens by weights."""
    shapes = {value.name: value.type.tensor_type.shape.dim for value in graph.value_info}
    stored = {tensor.name for tensor in graph.initializer}
    reshaped = {node.input[0] for node in graph.node if node.op_type == "Reshape"}

    def in_trunk(node: onnx.NodeProto) -> bool:
        shape = shapes.get(node.output[0], ())
        if node.op_type == "MatMul":
            return node.input[1] in stored and len(shape) == 3 and shape[1].dim_value >= FEWEST_TOKENS
        cuts_patches = node.op_type == "Conv" and node.output[0] in reshaped
        return len(shape) == 4 and not cuts_patches

    return [node.name for node in graph.node if not in_trunk(node)]
