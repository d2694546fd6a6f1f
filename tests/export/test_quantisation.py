import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from resight.embedding.onnx_backend import onnxruntime
from resight.embedding.selection import relative_error
from resight.export.quantisation import quantise
from resight.formats.model_info import IMAGENET_MEAN, IMAGENET_STD

ONE_LAYER = """<ir_version: 9, opset_import: ["": 18]>
layer (float[N, 4, 8, 8] images) => (float[N, 6, 6, 6] after) {
    maps = Conv(images, kernels)
    after = Add(maps, shifts)
}"""
STEM_AND_GEM = """<ir_version: 9, opset_import: ["": 18]>
network (float[N, 3, HEIGHT, 12] images) => (float[N, 8] vectors) <float floor = {1e-6}, float p = {2.7}> {
    stem = Conv<kernel_shape = [7, 7], strides = [STRIDE, STRIDE], pads = [3, 3, 3, 3], dilations = [1, 1],
        group = 1>(images, first, shifts)
    pooled = MaxPool<kernel_shape = [3, 3], strides = [2, 2], pads = [1, 1, 1, 1]>(stem)
    rectified = Relu(pooled)
    maps = Conv(rectified, second)
    clamped = Clip(maps, floor)
    powers = Pow(clamped, p)
    means = GlobalAveragePool(powers)
    vectors = Flatten(means)
}"""


def parsed(text, **weights):
    model = onnx.parser.parse_model(text)
    for number, node in enumerate(model.graph.node):
        node.name = f"node{number}"
    model.graph.initializer.extend(numpy_helper.from_array(values, name) for name, values in weights.items())
    return onnx.shape_inference.infer_shapes(model)


def small_network(random, height, stride):
    shapes = {"first": (8, 3, 7, 7), "shifts": (8,), "second": (8, 8, 1, 1)}
    text = STEM_AND_GEM.replace("HEIGHT", str(height)).replace("STRIDE", str(stride))
    return parsed(text, **{name: random.standard_normal(each, np.float32) for name, each in shapes.items()})


def run(model, images):
    return onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"images": images})[0]


@pytest.mark.parametrize(("height", "stride", "in_int8"), [(20, 2, 2), (21, 2, 1), (20, 1, 1)])
def test_only_a_resnet_stem_runs_in_int8_and_the_vectors_stay(height, stride, in_int8):
    random = np.random.default_rng(0)
    model = small_network(random, height, stride)
    images = random.standard_normal((4, 3, height, 12), np.float32)
    wanted = run(model, images)
    quantised = quantise(model, [images])
    kernels = [t for t in quantised.graph.initializer if t.data_type == t.INT8 and len(t.dims) == 4]
    assert len(kernels) == in_int8
    assert "Pow" not in {node.op_type for node in quantised.graph.node}
    assert relative_error(run(model, images), wanted) < 1e-5
    assert relative_error(run(quantised, images), wanted) < 0.05


def test_rounding_keeps_each_kernels_sum_and_moves_no_weight_a_whole_step():
    random = np.random.default_rng(0)
    kernels = random.standard_normal((6, 4, 3, 3), np.float32)
    model = parsed(ONE_LAYER, kernels=kernels, shifts=np.ones((1, 6, 1, 1), np.float32))
    images = random.standard_normal((2, 4, 8, 8), np.float32)
    graph = quantise(model, [images]).graph
    stored = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    errors = stored["kernels_quantized"] - kernels / stored["kernels_scale"][:, None, None, None]
    assert np.abs(errors).max() < 1
    assert np.abs(errors.sum(axis=(2, 3))).max() < 0.501


def test_the_stem_takes_whole_pixels_and_keeps_each_colours_sum():
    random = np.random.default_rng(0)
    model, images = small_network(random, 20, 2), random.integers(256, size=(4, 3, 20, 12)) / 255
    mean, std = (np.array(values)[:, None, None] for values in (IMAGENET_MEAN, IMAGENET_STD))
    graph = quantise(model, [((images - mean) / std).astype(np.float32)]).graph
    stored = {t.name: numpy_helper.to_array(t) for t in (*graph.initializer, *model.graph.initializer)}
    assert (stored["stem.squares_scale"], stored["stem.squares_zero_point"]) == (pytest.approx(1), 128)
    wanted = stored["stem.kernels"] / stored["stem.kernels_scale"][:, None, None, None]
    errors = (stored["stem.kernels_quantized"] - wanted).reshape(8, 4, 3, 16)
    assert np.abs(errors.sum(axis=(1, 3))).max() < 0.501
