"""From a float ONNX model to one whose convolutions run in 8 bits."""

import logging
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from resight.arrays import FloatArray
from resight.embedding.onnx_backend import quantisation_tools
from resight.formats.model_info import IMAGENET_MEAN, IMAGENET_STD

# Without VNNI, x86 adds pairs of products in 16 bits. Kernels of 7 bits cannot overflow that.
LARGEST_WEIGHT = 64
RESNET_STEM = {"kernel_shape": [7, 7], "strides": [2, 2], "pads": [3] * 4, "dilations": [1, 1], "group": 1}
STEM_KERNELS, STEM_SHIFT = "stem.kernels", "stem.shifting"


def quantise(model: onnx.ModelProto, batches: Iterable[FloatArray]) -> onnx.ModelProto:
    """Per-channel int8 kernels and uint8 activations, whose ranges are measured on `batches` of input.

    The pooling and the heads stay in float: they cost little, and their errors would not average out.
    So does a stem of another kind than ResNet's. `model` is rewritten in place, to an equivalent float graph.
    """
    tools, graph = quantisation_tools(), model.graph
    in_float = _outside_the_trunk(graph)
    if _has_resnet_stem(graph):
        _rectify_before_pooling(graph)
        _space_to_depth(graph)
        in_float.append(STEM_SHIFT)
    else:
        in_float += _stem(graph)
    _powers_as_exponentials(graph)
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
            op_types_to_quantize=["Conv", "Relu", "Add", "MaxPool"],
            nodes_to_exclude=in_float,
            per_channel=True,
            activation_type=tools.QuantType.QUInt8,
            weight_type=tools.QuantType.QInt8,
            reduce_range=True,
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
    """The nodes ahead of the second convolution."""
    convolutions = [place for place, node in enumerate(graph.node) if node.op_type == "Conv"]
    return [node.name for node in graph.node[: convolutions[1]]] if len(convolutions) > 1 else []


def _outside_the_trunk(graph: onnx.GraphProto) -> list[str]:
    """The nodes that do not yield a feature map."""
    maps = {value.name for value in graph.value_info if len(value.type.tensor_type.shape.dim) == 4}
    return [node.name for node in graph.node if node.output[0] not in maps]


def _has_resnet_stem(graph: onnx.GraphProto) -> bool:
    """Whether the graph starts with a chain of a 7×7 convolution of stride 2, max pooling and a ReLU."""
    stem = graph.node[:3]
    if [node.op_type for node in stem] != ["Conv", "MaxPool", "Relu"]:
        return False
    images, stored = graph.input[0], {tensor.name for tensor in graph.initializer}
    if stem[0].input[0] != images.name or len(stored.intersection(stem[0].input)) < 2:
        return False
    settings = {each.name: helper.get_attribute_value(each) for each in stem[0].attribute}
    chained = all(
        [node for node in graph.node if first.output[0] in node.input] == [second]
        for first, second in pairwise(stem)
    )
    sides = [side.dim_value for side in images.type.tensor_type.shape.dim[2:]]
    return chained and settings == settings | RESNET_STEM and all(side and side % 2 == 0 for side in sides)


def _rectify_before_pooling(graph: onnx.GraphProto) -> None:
    """Swap the stem's pooling and ReLU, so that the convolution's 8 bits cover only positive values."""
    convolution, pooling, relu = graph.node[:3]
    pooled = helper.make_node("MaxPool", ["stem.rectified"], relu.output, pooling.name)
    pooled.attribute.extend(pooling.attribute)
    pooling.CopyFrom(helper.make_node("Relu", convolution.output, pooled.input, relu.name))
    relu.CopyFrom(pooled)


def _space_to_depth(graph: onnx.GraphProto) -> None:
    """Turn the stem's convolution into a 4×4 one of stride 1, over squares of 2×2 pixels.

    The quickest int8 kernels take channels in fours, which 12 are and 3 are not. ImageNet's normalisation
    moves into the weights, so that 8 bits hold the pixels exactly, as a dim picture needs.
    """
    convolution, stored = graph.node[0], {tensor.name: tensor for tensor in graph.initializer}
    images, *weights = convolution.input
    kernels, bias = (numpy_helper.to_array(stored[name]) for name in weights)
    mean, std = (np.array(values, np.float32)[:, None, None] for values in (IMAGENET_MEAN, IMAGENET_STD))
    scale, shift = 255 * std, 255 * mean - 128
    kernels = np.pad(kernels / scale, [(0, 0), (0, 0), (0, 1), (0, 1)])
    squares = kernels.reshape(-1, 3, 4, 2, 4, 2).transpose(0, 3, 5, 1, 2, 4)
    constants = {
        STEM_KERNELS: squares.reshape(-1, 12, 4, 4),
        "stem.bias": bias - (kernels * shift).sum(axis=(1, 2, 3)),
        "stem.pads": np.array([0, 0, 3, 3] * 2, np.int64),
        "stem.scale": scale,
        "stem.shift": shift,
    }
    for name in weights:
        graph.initializer.remove(stored[name])
    graph.initializer.extend(numpy_helper.from_array(values, name) for name, values in constants.items())
    steps = [
        helper.make_node("Pad", [images, "stem.pads"], ["stem.padded"]),
        helper.make_node("Mul", ["stem.padded", "stem.scale"], ["stem.scaled"]),
        helper.make_node("Add", ["stem.scaled", "stem.shift"], ["stem.pixels"], STEM_SHIFT),
        helper.make_node("SpaceToDepth", ["stem.pixels"], ["stem.squares"], blocksize=2),
    ]
    inputs = ["stem.squares", STEM_KERNELS, "stem.bias"]
    convolution.CopyFrom(helper.make_node("Conv", inputs, convolution.output, convolution.name))
    for step in reversed(steps):
        graph.node.insert(0, step)


def _powers_as_exponentials(graph: onnx.GraphProto) -> None:
    """Write GeM's xᵖ as exp(p log x), which runtimes vectorise. Its clamp keeps x above 0."""
    constants = {tensor.name: tensor for tensor in graph.initializer}
    positive = {
        node.output[0]
        for node in graph.node
        if node.op_type == "Clip"
        and any(name in constants and numpy_helper.to_array(constants[name]) > 0 for name in node.input[1:2])
    }
    for place, node in reversed(list(enumerate(graph.node))):
        if node.op_type == "Pow" and node.input[0] in positive:
            (base, exponent), log, product = node.input, f"{node.name}.log", f"{node.name}.product"
            node.CopyFrom(helper.make_node("Exp", [product], node.output, node.name))
            graph.node.insert(place, helper.make_node("Mul", [log, exponent], [product]))
            graph.node.insert(place, helper.make_node("Log", [base], [log]))
