"""Scenes and videos of drawn figures, and a tiny ONNX detector that really finds them.

Each figure stands in an outline of a colour that nothing else has, and the detector boxes those colours.
"""

from fractions import Fraction

import numpy as np
import onnx
from footage import person
from onnx import TensorProto, helper, numpy_helper
from PIL import Image, ImageOps

OUTLINES = [(255, 0, 255), (0, 255, 255), (0, 255, 0)]
GROUND = (140, 140, 130)


def figure(number, height=128):
    """Figures whose numbers differ by three share an outline, so they cannot be in one scene."""
    inside = person(number).resize((height // 2 - 12, height - 12))
    return ImageOps.expand(inside, 6, OUTLINES[number % 3])


def scene(places, size=(320, 240), height=128):
    """`places` gives the top left corner of each figure, by its number."""
    image = Image.new("RGB", size, GROUND)
    for number, place in places.items():
        image.paste(figure(number, height), tuple(map(int, place)))
    return image


def record(path, images, rate=2):
    import av

    with av.open(path, "w") as container:
        stream = container.add_stream("mpeg4", rate=Fraction(rate), options={"qmax": "2"})
        for number, image in enumerate(images):
            if not number:
                stream.codec_context.width, stream.codec_context.height = image.size
            container.mux(stream.encode(av.VideoFrame.from_image(image)))
        container.mux(stream.encode())
    return path


def save_graph(path, nodes, inputs, outputs, constants, **metadata):
    """`inputs` gives each name's type and shape. The outputs' are inferred."""
    graph = helper.make_graph(
        nodes,
        "detector",
        [helper.make_tensor_value_info(name, *kind) for name, kind in inputs.items()],
        [helper.make_empty_tensor_value_info(name) for name in outputs],
        [numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    helper.set_model_props(model, metadata)
    onnx.save(model, path)
    return path


def outline_detector(path, side=320):
    """It has the layout of an Ultralytics export with NMS: rows of corners, score and class."""
    node, steps = helper.make_node, np.arange(1, side + 1, dtype=np.float32)
    nodes = [
        node("Sub", ["images", "outlines"], ["difference"]),
        node("Abs", ["difference"], ["distance"]),
        node("ReduceMax", ["distance"], ["worst"], axes=[1], keepdims=0),
        node("Less", ["worst", "tolerance"], ["near"]),
        node("Cast", ["near"], ["mask"], to=TensorProto.FLOAT),
    ]
    for axis, start, end in ((1, "left", "right"), (2, "top", "bottom")):
        nodes += [
            node("ReduceMax", ["mask"], [f"used{axis}"], axes=[axis], keepdims=0),
            node("Mul", [f"used{axis}", "up"], [f"up{axis}"]),
            node("ReduceMax", [f"up{axis}"], [end], axes=[1]),
            node("Mul", [f"used{axis}", "down"], [f"down{axis}"]),
            node("ReduceMax", [f"down{axis}"], [f"rest{axis}"], axes=[1]),
            node("Sub", ["side", f"rest{axis}"], [start]),
        ]
    nodes += [
        node("ReduceMax", ["used1"], ["score"], axes=[1]),
        node("Concat", ["left", "top", "right", "bottom", "score", "classes"], ["rows"], axis=1),
        node("Unsqueeze", ["rows", "first"], ["output0"]),
    ]
    constants = {
        "outlines": np.float32(OUTLINES).reshape(3, 3, 1, 1) / 255,
        "tolerance": np.float32(0.2),
        "up": steps,
        "down": steps[::-1],
        "side": np.float32(side),
        "classes": np.zeros((3, 1), np.float32),
        "first": np.int64([0]),
    }
    inputs = {"images": (TensorProto.FLOAT, [1, 3, side, side])}
    return save_graph(path, nodes, inputs, ["output0"], constants, names="{0: 'person'}")
