"""Convert DETR from PyTorch to an ONNX file whose backbone runs in int8."""

from collections.abc import Iterator
from itertools import pairwise, product
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
import onnx
import torch
from PIL import Image
from torch.nn.utils import fuse_conv_bn_weights

from resight.data.figures import invent, photograph
from resight.data.images import decode
from resight.export.quantisation import quantise
from resight.export.tracing import trace
from resight.formats.atomic import atomic_path
from resight.video.detectors.hub import open_pretrained


def convert(name: str, revision: str, target: Path) -> None:
    """Download the DETR called `name`, without the user's token, and write it to `target`."""
    processor, model = open_pretrained(name, revision=revision, token=False)
    _fold_batch_norms(model)
    example, any_size = torch.zeros(1, 3, 224, 320), dict.fromkeys((2, 3), torch.export.Dim.DYNAMIC)
    exported = trace(_Outputs(model), example, "pixel_values", ("logits", "pred_boxes"), any_size)
    _describe_only_the_backbone(exported.graph)
    batches = (processor(scene, do_resize=False, return_tensors="np")["pixel_values"] for scene in _scenes())
    with atomic_path(target) as scratch:
        onnx.save(quantise(exported, batches), scratch, "protobuf")


class _Outputs(torch.nn.Module):
    """DETR as a function from pixels to its two output tensors."""

    def __init__(self, model: Any):
        super().__init__()
        self.model = model

    def forward(self, pixel_values: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        outputs = self.model(pixel_values)
        return outputs.logits, outputs.pred_boxes


def _fold_batch_norms(model: Any) -> None:
    """Merge each frozen batch norm into the convolution before it, since the pair has no int8 kernel."""
    for parent in list(model.modules()):
        for (_, conv), (name, norm) in pairwise(list(parent.named_children())):
            if isinstance(conv, torch.nn.Conv2d) and hasattr(norm, "running_var"):
                conv.weight, conv.bias = fuse_conv_bn_weights(
                    conv.weight, conv.bias, norm.running_mean, norm.running_var, 1e-5, norm.weight, norm.bias
                )
                setattr(parent, name, torch.nn.Identity())


def _describe_only_the_backbone(graph: onnx.GraphProto) -> None:
    """Drop the shapes of all but the backbone's tensors, so that the transformer stays in float.

    `quantise` takes every tensor of four stated dimensions for a feature map, and attention has those too.
    """
    needed = {node.output[0] for node in graph.node if node.op_type == "Conv"}
    for node in reversed(graph.node):
        if needed.intersection(node.output):
            needed.update(node.input)
    backbone = [value for value in graph.value_info if value.name in needed]
    graph.ClearField("value_info")
    graph.value_info.extend(backbone)


def _scenes() -> Iterator[Image.Image]:
    """Pictures that set the ranges of the activations: drawn figures on Matplotlib's sample photograph."""
    random = np.random.default_rng(0)
    photo = decode(Path(matplotlib.get_data_path(), "sample_data", "grace_hopper.jpg"))
    for camera, side in enumerate((96, 160, 256, 384), start=1):
        scene = Image.new("RGB", (384, 384))
        for left, top in product(range(0, 384, side), repeat=2):
            scene.paste(photo.resize((side, side)), (left, top))
        for left in (32, 224):
            scene.paste(photograph(invent(left + camera, random), camera, random), (left, 60 * camera))
        yield scene
