"""Move a model's preprocessing into its ONNX graph, for programs that do not read its description."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
from numpy.typing import ArrayLike
from onnx import helper, numpy_helper

from resight.embedding.files import load
from resight.embedding.selection import TOLERANCES, relative_error, trial_pictures
from resight.errors import ResightError
from resight.formats.atomic import atomic_path
from resight.formats.model_info import ModelInfo


def write_normalising(source: Path, target: Path) -> float:
    """Copy an ONNX model as one that takes RGB in 0–1 and gives only the vectors. The fingerprint stays.

    Returns:
        The largest difference from the source's vectors on drawn figures, as a share of their length.
    """
    original, model = load(source, device="cpu"), onnx.load(source, "protobuf")
    info = original.info
    plain = replace(
        info, mean=(0.0,) * 3, std=(1.0,) * 3, color="rgb", mirror=False, outputs=info.outputs[:1]
    )
    if info != plain:
        _wrap(model.graph, info)
    helper.set_model_props(
        model, {each.key: each.value for each in model.metadata_props} | plain.to_metadata()
    )
    with atomic_path(target) as scratch:
        scratch.write_bytes(model.SerializeToString())
        pictures = trial_pictures()
        error = relative_error(load(scratch, device="cpu").embed(pictures), original.embed(pictures))
        if not error <= TOLERANCES[info.precision]:
            raise ResightError(
                f"{target} was not written: its vectors are off by {error:.2%} of their length. "
                "Export it without --normalise, and normalise the pixels before the network."
            )
    return error


class _Steps:
    """A chain of new nodes, each of which takes the result of the one before."""

    def __init__(self, graph: onnx.GraphProto, start: str):
        self._graph, self._start, self.result = graph, start, start
        self.nodes: list[onnx.NodeProto] = []

    def add(self, operator: str, *operands: str | ArrayLike, **attributes: int) -> None:
        """An operand is a tensor's name, or a constant."""
        name, inputs = f"{self._start}.{operator}{len(self.nodes)}", [self.result]
        for operand in operands:
            if not isinstance(operand, str):
                self._graph.initializer.append(
                    numpy_helper.from_array(np.asarray(operand), f"{name}.operand")
                )
            inputs.append(operand if isinstance(operand, str) else f"{name}.operand")
        self.nodes.append(helper.make_node(operator, inputs, [name], name, **attributes))  # type: ignore[arg-type]
        self.result = name


def _wrap(graph: onnx.GraphProto, info: ModelInfo) -> None:
    """Put `Model.normalise` before the network, and the mean with the mirror image after it."""
    images, vectors = graph.input[0], graph.output[0]
    before = _Steps(graph, images.name)
    if info.color == "bgr":
        before.add("Gather", np.array([2, 1, 0]), axis=1)
    mean, std = (np.array(values, np.float32)[:, None, None] for values in (info.mean, info.std))
    before.add("Mul", 1 / std)
    before.add("Add", -mean / std)
    after = _Steps(graph, vectors.name)
    if info.mirror:  # The mirror images go through the network first, as half of one batch.
        upright = before.result
        before.add("Gather", np.arange(info.size[1])[::-1], axis=3)
        before.add("Concat", upright, axis=0)
        after.add("Reshape", np.array([2, -1, info.width]))
        after.add("ReduceMean", np.array([0]), keepdims=0)
    elif len(vectors.type.tensor_type.shape.dim) == 4:  # Another toolkit's pooled map, (B, D, 1, 1).
        after.add("Flatten")
    for node in graph.node:
        node.input[:] = [before.result if name == images.name else name for name in node.input]
    nodes = [*before.nodes, *graph.node, *after.nodes]
    batch = images.type.tensor_type.shape.dim[0].dim_value or "batch"
    takes = helper.make_tensor_value_info(images.name, onnx.TensorProto.FLOAT, [batch, 3, *info.size])
    gives = helper.make_tensor_value_info(after.result, onnx.TensorProto.FLOAT, [batch, info.width])
    # The size is stated, since Ultralytics takes it from the graph. Inner shapes are worked out again.
    images.CopyFrom(takes)
    for field in ("node", "output", "value_info"):
        graph.ClearField(field)
    graph.node.extend(nodes)
    graph.output.append(gives)
