"""Rewrite a float ONNX graph as an equivalent one that runs faster once it is quantised."""

from itertools import pairwise

import numpy as np
import onnx
from onnx import helper, numpy_helper

from resight.formats.model_info import IMAGENET_MEAN, IMAGENET_STD

RESNET_STEM = {"kernel_shape": [7, 7], "strides": [2, 2], "pads": [3] * 4, "dilations": [1, 1], "group": 1}
STEM_STEPS = ["Conv", "MaxPool", "Relu"]
STEM_KERNELS, STEM_SHIFT = "stem.kernels", "stem.shifting"


def stem_to_front(graph: onnx.GraphProto) -> None:
    """Put the input's convolution, pooling and ReLU first. In a joined model, other nodes may be ahead."""
    stored, source = {tensor.name for tensor in graph.initializer}, graph.input[0].name
    stem: list[onnx.NodeProto] = []
    for node in graph.node:
        if len(stem) < 3 and node.op_type == STEM_STEPS[len(stem)] and set(node.input) - stored == {source}:
            stem.append(node)
            source = node.output[0]
    for place, node in enumerate(stem):
        graph.node.remove(node)
        graph.node.insert(place, node)


def has_resnet_stem(graph: onnx.GraphProto) -> bool:
    """Whether the graph starts with a chain of a 7×7 convolution of stride 2, max pooling and a ReLU."""
    stem = graph.node[:3]
    if [node.op_type for node in stem] != STEM_STEPS:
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


def rectify_before_pooling(graph: onnx.GraphProto) -> None:
    """Swap the stem's pooling and ReLU, so that the convolution's 8 bits cover only positive values."""
    convolution, pooling, relu = graph.node[:3]
    pooled = helper.make_node("MaxPool", ["stem.rectified"], relu.output, pooling.name)
    pooled.attribute.extend(pooling.attribute)
    pooling.CopyFrom(helper.make_node("Relu", convolution.output, pooled.input, relu.name))
    relu.CopyFrom(pooled)


def space_to_depth(graph: onnx.GraphProto) -> None:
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


def powers_as_exponentials(graph: onnx.GraphProto) -> None:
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
