import numpy as np
import onnx
from onnx import numpy_helper

from resight.export.quantisation import quantise

ONE_LAYER = """<ir_version: 9, opset_import: ["": 18]>
layer (float[N, 4, 8, 8] images) => (float[N, 6, 6, 6] after) {
    maps = Conv(images, kernels)
    after = Add(maps, shifts)
}"""


def test_rounding_keeps_each_kernels_sum_and_moves_no_weight_a_whole_step():
    random = np.random.default_rng(0)
    kernels = random.standard_normal((6, 4, 3, 3), np.float32)
    model = onnx.parser.parse_model(ONE_LAYER)
    for number, node in enumerate(model.graph.node):
        node.name = f"node{number}"
    model.graph.initializer.append(numpy_helper.from_array(kernels, "kernels"))
    model.graph.initializer.append(numpy_helper.from_array(np.ones((1, 6, 1, 1), np.float32), "shifts"))
    images = random.standard_normal((2, 4, 8, 8), np.float32)
    graph = quantise(onnx.shape_inference.infer_shapes(model), [images]).graph
    stored = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    errors = stored["kernels_quantized"] - kernels / stored["kernels_scale"][:, None, None, None]
    assert np.abs(errors).max() < 1
    assert np.abs(errors.sum(axis=(2, 3))).max() < 0.501
