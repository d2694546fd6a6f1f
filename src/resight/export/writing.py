"""Write a network to a file, and prove that the file gives the network's vectors."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper

from resight.data.images import Picture, load_pixels
from resight.data.splits import spread_sample
from resight.embedding.files import load
from resight.embedding.selection import relative_error
from resight.embedding.torch_backend import torch_model
from resight.errors import ResightError
from resight.export.quantisation import quantise
from resight.export.tracing import trace
from resight.formats.atomic import atomic_path
from resight.formats.model_info import ModelInfo
from resight.networks.network import Descriptor, Network
from resight.networks.weights import read_network, serialise_weights

# The largest error allowed in a vector, as a share of its length.
TOLERANCES = {"fp32": 1e-3, "fp16": 2e-2, "int8": 0.25}
CHECK_PICTURES = 32


def write_model(
    path: Path, network: Network, info: ModelInfo, pictures: Sequence[Picture], precision: str = "fp32"
) -> float:
    """Write `.onnx` or `.safetensors`, as the name says, unless the file fails to give the network's vectors.

    Args:
        pictures: All of them calibrate int8, and a sample of them is compared.

    Returns:
        The largest relative error in that sample.
    """
    source = torch_model(network.cpu(), info)
    checked = spread_sample(pictures, CHECK_PICTURES)
    wanted = source.embed(checked)
    info = replace(info, precision=precision)
    as_onnx = path.suffix.lower() == ".onnx"
    if as_onnx:
        example, any_batch = torch.zeros(2, 3, *info.size), {0: torch.export.Dim("batch")}
        model = trace(Descriptor(network), example, "images", info.outputs, any_batch)
        if precision == "fp16":
            _store_as_half(model.graph)
        elif precision == "int8":
            model = quantise(model, (source.normalise(load_pixels(p, info.size)[None]) for p in pictures))
            # Its vectors must not be mixed with the source's, nor with another calibration's.
            calibration = hashlib.sha256(model.graph.SerializeToString()).hexdigest()[:8]
            info = replace(info, fingerprint=f"{info.fingerprint}-int8-{calibration}")
        helper.set_model_props(model, info.to_metadata())
        content = model.SerializeToString()
    else:
        content = serialise_weights(network, info, half=precision == "fp16")
    with atomic_path(path) as scratch:
        scratch.write_bytes(content)
        # On the CPU, like the source: a GPU's float32 convolutions round more than is allowed here.
        written = load(scratch, device="cpu") if as_onnx else torch_model(*read_network(scratch))
        error = relative_error(written.embed(checked), wanted)
        if not error <= TOLERANCES[precision]:
            raise ResightError(
                f"{path} was not written: its vectors are off by {error:.2%} of their length, "
                f"past the {TOLERANCES[precision]:.1%} allowed in {precision}. Export at a higher precision, "
                "or look for a layer that is random or depends on the batch at test time."
            )
    return error


def _store_as_half(graph: onnx.GraphProto) -> None:
    """Halve the file. The kernels are widened again as it loads, so the arithmetic stays float32."""
    for tensor in graph.initializer:
        if tensor.data_type == onnx.TensorProto.FLOAT and len(tensor.dims) > 1:
            name, stored = tensor.name, f"{tensor.name}.half"
            tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor).astype(np.float16), stored))
            graph.node.insert(0, helper.make_node("Cast", [stored], [name], to=onnx.TensorProto.FLOAT))
