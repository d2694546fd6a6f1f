"""From a PyTorch module to an ONNX graph."""

import logging
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import onnx
import torch

OPSET = 18


def trace(
    module: torch.nn.Module,
    example: torch.Tensor,
    input_name: str,
    output_names: Sequence[str],
    free_axes: Mapping[int, Any],
) -> onnx.ModelProto:
    """The graph of a module with one input, in evaluation mode.

    Args:
        free_axes: The input's axes that may have any size, each with its `torch.export.Dim`.
    """
    # The exporter's notes on its own internals mean nothing to the user.
    for name in ("torch.onnx", "onnxscript", "onnx_ir"):
        logging.getLogger(name).setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        program = torch.onnx.export(
            module.eval(),
            (example,),
            input_names=[input_name],
            output_names=list(output_names),
            dynamic_shapes=(dict(free_axes),),
            opset_version=OPSET,
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    model: onnx.ModelProto = program.model_proto
    # It also records stack traces, which would carry the user's file paths into a shared model.
    graph = model.graph
    for annotated in (graph, *graph.node, *graph.input, *graph.output, *graph.value_info, *graph.initializer):
        annotated.ClearField("metadata_props")
        annotated.ClearField("doc_string")
    return model
