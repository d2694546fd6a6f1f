"""Rewrite an ONNX graph, as it is loaded, into a form that a device runs better."""

from collections import defaultdict
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

# The operators whose inputs stay rounded for OpenVINO. Max pooling then reads a quarter of the bytes.
OPENVINO_INT8 = ("Conv", "MatMul", "Gemm", "MaxPool")


def for_device(source: Path | bytes, device: str) -> bytes:
    """The graph as `device` should run it. The file is written for ONNX Runtime's int8 kernels on a CPU.

    OpenVINO wants only a convolution's inputs rounded, and then merges the steps that follow into it. Given
    more, it rounds twice at each residual sum. The GPU providers have no int8 convolution, and run in float.
    """
    model = onnx.load_from_string(source) if isinstance(source, bytes) else onnx.load(source, "protobuf")
    _skip_rounding(model.graph, kept_for=OPENVINO_INT8 if device == "openvino" else ())
    if device != "openvino":
        _dequantise_weights(model.graph)
    _drop_unused(model.graph)
    return bytes(model.SerializeToString())


def _skip_rounding(graph: onnx.GraphProto, kept_for: tuple[str, ...]) -> None:
    """Leave activations in float, unless an operator of the kinds `kept_for` reads them."""
    constants, readers = {tensor.name: tensor for tensor in graph.initializer}, defaultdict(set)
    makers = {name: node for node in graph.node for name in node.output}
    for node in graph.node:
        for name in node.input:
            readers[name].add(node.op_type)
    for node in graph.node:
        if node.op_type != "DequantizeLinear" or readers[node.output[0]].intersection(kept_for):
            continue
        rounding = makers.get(node.input[0])
        if (
            rounding
            and rounding.op_type == "QuantizeLinear"
            and node.input[2:]
            and node.input[2] in constants
        ):
            zero = numpy_helper.to_array(constants[node.input[2]])
            # Where the range starts at zero, the quantiser has dropped a ReLU, since rounding does its work.
            kind = "Relu" if (zero == np.iinfo(zero.dtype).min).all() else "Identity"
            node.CopyFrom(helper.make_node(kind, rounding.input[:1], list(node.output), node.name))


def _dequantise_weights(graph: onnx.GraphProto) -> None:
    constants = {tensor.name: tensor for tensor in graph.initializer}
    for node in list(graph.node):
        if node.op_type == "DequantizeLinear" and len(node.input) == 3 and set(node.input) <= set(constants):
            whole, step, zero = (numpy_helper.to_array(constants[name]) for name in node.input)
            axis = next((each.i for each in node.attribute if each.name == "axis"), 1)
            shape = [-1 if side == axis % whole.ndim else 1 for side in range(whole.ndim)]
            values = (whole.astype(step.dtype) - zero.reshape(shape).astype(step.dtype)) * step.reshape(shape)
            graph.initializer.append(numpy_helper.from_array(values, node.output[0]))
            graph.node.remove(node)


def _drop_unused(graph: onnx.GraphProto) -> None:
    """Remove the rounding steps whose results are no longer read."""
    read = {name for node in graph.node for name in node.input} | {output.name for output in graph.output}
    for node in list(graph.node):
        if node.op_type == "QuantizeLinear" and node.output[0] not in read:
            graph.node.remove(node)
