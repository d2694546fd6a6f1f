"""Detectors exported to ONNX. A file's inputs and outputs tell which family it belongs to."""

import ast
import json
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from resight.arrays import FloatArray
from resight.embedding.onnx_backend import OnnxSession
from resight.errors import ResightError
from resight.video.detections import Boxes
from resight.video.detectors.network import (
    LARGEST_SIDE,
    SOFTMAX_MODELS,
    STRIDE,
    Network,
    person_class,
    temper,
)

TENSOR_TYPES = {
    "tensor(float)": np.float32,
    "tensor(float16)": np.float16,
    "tensor(int64)": np.int64,
    "tensor(int32)": np.int32,
    "tensor(bool)": np.bool_,
}
# The input size at which the YOLOs, RT-DETR and D-FINE are published, for files that leave theirs open.
USUAL_SIZE = (640, 640)
# The colour with which the YOLOs are trained to see a picture padded.
GREY = (114, 114, 114)
# DETR is trained on pictures of about this many pixels a side. On smaller ones its boxes drift right and
# down, in proportion to the shortfall, by up to this many pixels.
DETR_SIDE, DETR_DRIFT = 700, (4, 8)
IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
# Transformers' detectors trained on COCO, by their number of logits: the model type and the person's class.
COCO_MODELS = {92: ("detr", 1), 91: ("deformable_detr", 1), 80: ("rt_detr", 0)}
# Those that are trained on pictures stretched to a square, with no mean subtracted.
SQUARE_MODELS = ("rt_detr", "rt_detr_v2", "d_fine")


def open_export(session: OnnxSession) -> Network:
    image, outputs = session.inputs[0], set(session.outputs)
    known_types = all(each.type in TENSOR_TYPES for each in session.inputs)
    if not known_types or len(image.shape) != 4 or image.shape[1] == 1:
        raise _not_a_detector(session)
    if {"logits", "pred_boxes"} <= outputs:
        return TransformersExport(session)
    if {"labels", "boxes", "scores"} <= outputs:
        return RtDetrExport(session)
    if len(session.inputs) > 1:
        raise _not_a_detector(session)
    return YoloExport(session)


class YoloExport:
    """An export of YOLOX, or of an Ultralytics YOLO from version 5 on, with or without its own NMS."""

    fixed = True

    def __init__(self, session: OnnxSession):
        self._session, self.size = session, _stated_size(session) or USUAL_SIZE
        names = session.metadata.get("names")
        self._person = person_class(_class_names(names, session), session.path) if names else 0
        blank = self._predict(np.zeros((3, self.size[1], self.size[0])))
        # A prediction for each cell of three feature maps, or of four.
        grids = [_grid(self.size, strides) for strides in ((8, 16, 32), (8, 16, 32, 64))]
        self._grid = next((grid for grid in grids if len(grid) == len(blank)), None)
        rows, columns = blank.shape
        if self._grid is not None and columns >= 6:
            self._layout = "yolox"
            # Decoded centres cover the picture. YOLOX's usual export leaves offsets within a cell.
            self._undecoded = np.median(blank[:, 0]) < self.size[0] / 8
        elif columns >= 6 and any(rows == 3 * len(grid) for grid in grids):
            self._layout = "yolov5"
        elif columns == 6:
            self._layout = "final"
        elif 5 <= rows < columns:
            self._layout = "yolov8"
        else:
            raise _not_a_detector(session)

    def __call__(self, image: Image.Image) -> Boxes:
        scale = min(self.size[0] / image.width, self.size[1] / image.height)
        fitted = (max(round(image.width * scale), 1), max(round(image.height * scale), 1))
        padded = Image.new("RGB", self.size, GREY)
        padded.paste(image.resize(fitted, Image.Resampling.BILINEAR))
        pixels = np.asarray(padded).transpose(2, 0, 1)
        # YOLOX takes BGR in 0–255, and Ultralytics RGB in 0–1.
        rows = self._predict(pixels[::-1] if self._layout == "yolox" else pixels / np.float32(255))
        found = self._decode(rows)
        return Boxes(found.corners / scale, found.scores)

    def _predict(self, pixels: FloatArray) -> FloatArray:
        output = next(iter(_run(self._session, pixels).values()))
        if output.ndim != 2:
            raise _not_a_detector(self._session)
        return output

    def _decode(self, rows: FloatArray) -> Boxes:
        if self._layout == "final":  # Corners, score and class.
            return Boxes(rows[:, :4], rows[:, 4]).take(rows[:, 5] == self._person)
        if self._layout == "yolov8":  # A column for each box: centre, size and the classes' scores.
            return Boxes(_corners(rows[:2].T, rows[2:4].T), rows[4 + self._person])
        centres, sizes = rows[:, :2], rows[:, 2:4]  # Then the objectness, and the classes' scores.
        if self._grid is not None and self._undecoded:
            cells, strides = self._grid[:, :2], self._grid[:, 2:]
            centres, sizes = (centres + cells) * strides, np.exp(sizes) * strides
        return Boxes(_corners(centres, sizes), rows[:, 4] * rows[:, 5 + self._person])


class TransformersExport:
    """An export of a Transformers detector, such as DETR, YOLOS, RT-DETR or D-FINE.

    The file holds neither class names nor preprocessing. They come from the model's `config.json` and
    `preprocessor_config.json` if those lie with it, and otherwise from the conventions for COCO.
    """

    def __init__(self, session: OnnxSession):
        self._session = session
        config, preprocessing = _saved_beside(session.path, "config"), {}
        classes = self._count_classes()
        if classes - len(config.get("id2label", ())) in (0, 1) and "model_type" in config:
            kind, self._person = config["model_type"], person_class(config["id2label"], session.path)
            preprocessing = _saved_beside(session.path, "preprocessor_config")
        elif classes in COCO_MODELS:
            kind, self._person = COCO_MODELS[classes]
        else:
            raise ResightError(
                f"{session.path} has {classes} classes and does not say which is 'person'. "
                "Put the model's config.json beside it."
            )
        self._drift = np.array(DETR_DRIFT if kind == "detr" else (0, 0))
        self._softmax, square = kind in SOFTMAX_MODELS, kind in SQUARE_MODELS
        size = _stated_size(session) or (USUAL_SIZE if square else None)
        self.fixed, self.size = size is not None, size or (LARGEST_SIDE, LARGEST_SIDE)
        normalised = preprocessing.get("do_normalize", not square)
        mean = preprocessing.get("image_mean", IMAGENET_MEAN) if normalised else 0
        std = preprocessing.get("image_std", IMAGENET_STD) if normalised else 1
        self._mean, self._std = (255 * np.array(each, np.float32).reshape(-1, 1, 1) for each in (mean, std))

    def __call__(self, image: Image.Image) -> Boxes:
        scale = min(LARGEST_SIDE / max(image.size), 1)
        width, height = (max(round(side * scale / STRIDE), 1) * STRIDE for side in image.size)
        size = self.size if self.fixed else (width, height)
        outputs = _run(self._session, (_channels(image, size) - self._mean) / self._std)
        odds = np.exp(outputs["logits"].astype(float).clip(-80, 80))
        person = odds[:, self._person]
        scores = temper(person / odds.sum(axis=1)) if self._softmax else person / (1 + person)
        boxes = outputs["pred_boxes"] * (image.size * 2)
        drift = self._drift * (1 - np.divide(size, DETR_SIDE)).clip(min=0) * image.size / size
        return Boxes(_corners(boxes[:, :2] - drift, boxes[:, 2:]), scores)

    def _count_classes(self) -> int:
        stated = self._session.outputs["logits"].shape[-1:]
        if stated and isinstance(stated[0], int):
            return stated[0]
        width, height = _stated_size(self._session) or USUAL_SIZE
        return int(_run(self._session, np.zeros((3, height, width)))["logits"].shape[-1])


class RtDetrExport:
    """An export by RT-DETR's or D-FINE's own script, trained on COCO. It includes the post-processing."""

    fixed = True

    def __init__(self, session: OnnxSession):
        self._session, self.size = session, _stated_size(session) or USUAL_SIZE

    def __call__(self, image: Image.Image) -> Boxes:
        pixels = _channels(image, self.size) / np.float32(255)
        outputs = _run(self._session, pixels, orig_target_sizes=image.size)
        return Boxes(outputs["boxes"], outputs["scores"]).take(outputs["labels"] == 0)


def _run(session: OnnxSession, pixels: FloatArray, **others: Any) -> dict[str, FloatArray]:
    """The outputs by name, for one picture of shape (3, H, W), without the batch axis."""
    image, *rest = session.inputs
    values = others | {image.name: pixels}
    for each in rest:
        if each.name == "pixel_mask":  # No pixel is padding.
            sides = zip(each.shape[1:], pixels.shape[1:], strict=True)
            values[each.name] = np.ones([stated if isinstance(stated, int) else own for stated, own in sides])
        elif each.name not in values:
            raise _not_a_detector(session)
    batch = image.shape[0] if isinstance(image.shape[0], int) else 1
    feeds: dict[str, Any] = {
        each.name: np.array([values[each.name]] * batch, TENSOR_TYPES[each.type]) for each in session.inputs
    }
    outputs = zip(session.outputs, session.run(feeds), strict=True)
    return {name: output[0].astype(np.float32, copy=False) for name, output in outputs}


def _channels(image: Image.Image, size: tuple[int, int]) -> FloatArray:
    """The picture stretched to `size`, as RGB in 0–255 of shape (3, H, W)."""
    pixels = np.asarray(image.resize(size, Image.Resampling.BILINEAR))
    return pixels.transpose(2, 0, 1).astype(np.float32, order="C")


def _stated_size(session: OnnxSession) -> tuple[int, int] | None:
    """The input's width and height, unless the file leaves them open."""
    height, width = session.inputs[0].shape[2:]
    return (width, height) if isinstance(width, int) and isinstance(height, int) else None


def _grid(size: tuple[int, int], strides: tuple[int, ...]) -> FloatArray:
    """The column, row and stride of each cell of the feature maps, in the order of the predictions."""
    levels = []
    for stride in strides:
        rows, columns = np.indices((size[1] // stride, size[0] // stride)).reshape(2, -1)
        levels.append(np.column_stack([columns, rows, np.full(len(rows), stride)]))
    return np.concatenate(levels, dtype=np.float32)


def _corners(centres: FloatArray, sizes: FloatArray) -> FloatArray:
    return np.hstack([centres - sizes / 2, centres + sizes / 2])


def _class_names(text: str, session: OnnxSession) -> dict[int, str]:
    """Ultralytics writes them into the file's metadata as a Python dict, and once did as a list."""
    try:
        names = ast.literal_eval(text)
        return names if isinstance(names, dict) else dict(enumerate(names))
    except ValueError, SyntaxError, TypeError:
        raise _not_a_detector(session) from None


def files_beside(path: Path) -> list[Path]:
    """The files that describe the export at `path`, and that must travel with it."""
    return [file for name in ("config", "preprocessor_config") if (file := _file_beside(path, name))]


def _file_beside(path: Path, name: str) -> Path | None:
    """One of Transformers' JSON files. The hub keeps exports one level down, in `onnx/`."""
    folder = path.absolute().parent
    folders = [folder, folder.parent] if folder.name == "onnx" else [folder]
    return next((file for each in folders if (file := each / f"{name}.json").is_file()), None)


def _saved_beside(path: Path, name: str) -> dict[str, Any]:
    """The contents of one of Transformers' JSON files, or nothing."""
    file = _file_beside(path, name)
    try:
        return dict(json.loads(file.read_bytes())) if file else {}
    except (ValueError, TypeError) as error:
        raise ResightError(f"{file} is not a JSON object ({error}). Replace or remove it.") from error


def _not_a_detector(session: OnnxSession) -> ResightError:
    gives = ", ".join(f"{name} {each.shape}" for name, each in session.outputs.items())
    return ResightError(
        f"{session.path} is not a detector of a known family: it gives {gives}. "
        "Give an ONNX export of YOLOX, an Ultralytics YOLO, DETR, RT-DETR or D-FINE."
    )
