"""Recipe values that train in a moment, with no download; and a model that needs no training."""

import onnx

import resight

TINY = {
    "network.backbone": "test_resnet",
    "network.weights": "random",
    "network.size": [64, 32],
    "network.width": 16,
    "batch.identities": 4,
}


def toy_model(folder, bands):
    text = f"""<ir_version: 9, opset_import: ["": 18]>
    toy (float[N, 3, {4 * bands}, 16] images) => (float[N, {3 * bands}] vectors)
    <int64[1] start = {{6}}, int64[1] stop = {{10}}, int64[1] axis = {{3}}> {{
        middle = Slice(images, start, stop, axis)
        means = AveragePool<kernel_shape = [4, 4], strides = [4, 4]>(middle)
        vectors = Flatten(means)
    }}"""
    onnx.save(onnx.parser.parse_model(text), folder / "plain.onnx")
    resight.import_model(folder / "plain.onnx", folder / f"toy{bands}.onnx", size=(4 * bands, 16))
    return folder / f"toy{bands}.onnx"
