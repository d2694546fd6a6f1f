"""A model: pictures in, vectors out. It owns resizing, normalisation and mirroring."""

import os
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from resight.arrays import FloatArray, Pixels
from resight.data.images import COLORS, Picture, crop, decode, load_pixels
from resight.errors import ResightError, check_choice
from resight.formats.model_info import ModelInfo
from resight.progress import progress_bar

Backend = Callable[[FloatArray], list[FloatArray]]
OnError = Callable[[Picture, ResightError], None]

# A batch that suits a CPU's cache would leave a GPU waiting.
BATCH_PIXELS, GPU_BATCH_PIXELS = 16 * 128 * 64, 512 * 128 * 64


class Model:
    """A network with its preprocessing, which turns pictures into vectors. `resight.load` makes one.

    Attributes:
        info: The input size, the layout of the vector, the recipe and the training data.
    """

    def __init__(self, backend: Backend, info: ModelInfo, on_gpu: bool = False):
        self._backend, self.info = backend, info
        self._batch_pixels = GPU_BATCH_PIXELS if on_gpu else BATCH_PIXELS
        mean, std = (np.array(values, dtype=np.float32)[:, None, None] for values in (info.mean, info.std))
        self._scale, self._shift = 1 / (255 * std), -mean / std

    def embed(self, pictures: Iterable[Picture]) -> FloatArray:
        """Vectors of shape (N, D), float32, not normalised.

        Args:
            pictures: Paths, PIL images or uint8 RGB arrays of shape (H, W, 3), each cropped to one person.
        """
        return self.outputs(pictures)["embedding"]

    def embed_boxes(self, frame: Picture, xyxy: ArrayLike, color: str = "rgb") -> FloatArray:
        """Vectors (N, D) of the people in one frame, in the order of their boxes.

        Args:
            xyxy: Left, top, right and bottom in pixels, shape (N, 4). Boxes are clipped to the frame.
            color: The channel order of a frame that is an array. OpenCV's is `bgr`.
        """
        check_choice("colour order", color, COLORS)
        if color == "bgr" and not isinstance(frame, np.ndarray):
            raise ResightError("Only an array can be BGR. Leave `color` out for a path or a PIL image.")
        boxes = np.asarray(xyxy, dtype=np.float64)
        if boxes.size and (boxes.ndim != 2 or boxes.shape[1] != 4):
            raise ResightError(
                f"Boxes must have shape (N, 4), not {boxes.shape}. Give only the corners' columns."
            )
        if boxes.size and boxes.min() >= 0 and boxes.max() <= 1:
            raise ResightError("The boxes lie within 0–1. Multiply them by the frame's size to give pixels.")
        image = decode(frame)
        crops = [np.asarray(crop(image, tuple(box))) for box in boxes]
        return self.embed([pixels[..., ::-1] for pixels in crops] if color == "bgr" else crops)

    def outputs(
        self, pictures: Iterable[Picture], on_error: OnError | None = None, expected: int = 0
    ) -> dict[str, FloatArray]:
        """Every output of the network by name, such as `embedding` and `gate`, with a row per picture.

        Args:
            on_error: Called for an unreadable picture, which then has no row. By default it is an error.
            expected: About how many pictures an iterator will give, for the progress bar.
        """
        if isinstance(pictures, str | os.PathLike | Image.Image) or getattr(pictures, "ndim", 0) == 3:
            raise ResightError("Give a list of pictures, even for one: model.embed([picture]).")
        total = len(pictures) if isinstance(pictures, Sized) else expected
        results, done = [], 0
        with progress_bar("Embedding", total, shown=total > 200) as show:
            for batch in self._batches(iter(pictures), on_error):
                results.append(self._run(batch))
                show(done := done + len(batch), "")
        if not results:
            return {name: np.empty((0, self.info.width), np.float32) for name in self.info.outputs[:1]}
        return {name: np.concatenate([r[i] for r in results]) for i, name in enumerate(self.info.outputs)}

    def normalise(self, pixels: Pixels) -> FloatArray:
        """From uint8 RGB (B, H, W, 3) to the network's input (B, 3, H, W)."""
        pixels = pixels[..., ::-1] if self.info.color == "bgr" else pixels
        images = pixels.transpose(0, 3, 1, 2).astype(np.float32, order="C")
        images *= self._scale
        images += self._shift
        return images

    def _run(self, pixels: Pixels) -> list[FloatArray]:
        outputs = self._backend(self.normalise(pixels))
        if not self.info.mirror:
            return outputs
        mirrored = self._backend(self.normalise(pixels[:, :, ::-1]))
        return [(a + b) / 2 for a, b in zip(outputs, mirrored, strict=True)]

    def _batches(self, pictures: Iterator[Picture], on_error: OnError | None) -> Iterator[Pixels]:
        """Batches of resized pictures. A second thread decodes one batch ahead of the caller."""
        height, width = self.info.size
        count = max(self._batch_pixels // (height * width), 4)

        def readable() -> Iterator[Pixels]:
            for picture in pictures:
                try:
                    yield load_pixels(picture, self.info.size, self.info.resize)
                except ResightError as error:
                    if on_error is None:
                        raise
                    on_error(picture, error)

        decoded = readable()
        with ThreadPoolExecutor(1) as decoder:
            batch = list(islice(decoded, count))
            while batch:
                following = decoder.submit(list[Pixels], islice(decoded, count))
                yield np.stack(batch)
                batch = following.result()
