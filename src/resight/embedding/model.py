"""A model: pictures in, vectors out. It owns resizing, normalisation and mirroring."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sized
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from resight.arrays import FloatArray, Pixels
from resight.data.images import Picture, load_pixels
from resight.embedding.boxes import HasCorners, cut_boxes
from resight.embedding.runtime import Backend, Runtime, map_ahead
from resight.errors import ResightError
from resight.formats.model_info import ModelInfo
from resight.progress import log, progress_bar

OnError = Callable[[Picture, ResightError], None]


class Fault(NamedTuple):
    """A picture that cannot be read, and why."""

    picture: Picture
    error: ResightError


Resized = Pixels | Fault
# A file waits for a worker to decode it. Other pictures are resized as they arrive.
Pending = Resized | str | os.PathLike[str]


class Model:
    """A network with its preprocessing, which turns pictures into vectors. `resight.load` makes one.

    Args:
        find_fastest: Gives the runtime to move to for a long job. It is called once at most.
            If that runtime later fails, the model goes back to `runtime`.
        long_job: How many pictures, in one call or in many, make a job long.

    Attributes:
        info: The input size, the layout of the vector, the recipe and the training data.
    """

    def __init__(
        self,
        runtime: Runtime,
        info: ModelInfo,
        find_fastest: Callable[[], Runtime] | None = None,
        long_job: int = 0,
    ):
        self._runtime, self._first_runtime, self.info = runtime, runtime, info
        self._find_fastest, self._finding = find_fastest, threading.Lock()
        self._long_job, self._embedded = long_job, 0
        mean, std = (np.array(values, dtype=np.float32)[:, None, None] for values in (info.mean, info.std))
        self._scale, self._shift = 1 / (255 * std), -mean / std

    @property
    def device(self) -> str:
        """Where the network runs. Under `auto`, asking makes the choice now."""
        self._settle()
        return self._runtime.device

    @property
    def threads(self) -> int:
        """How many threads decode pictures and run the network."""
        return self._runtime.threads

    def _settle(self) -> None:
        with self._finding:
            if self._find_fastest:
                self._runtime, self._find_fastest = self._find_fastest(), None

    def embed(self, pictures: Iterable[Picture]) -> FloatArray:
        """Vectors of shape (N, D), float32, not normalised.

        Args:
            pictures: Paths, PIL images or uint8 RGB arrays of shape (H, W, 3), each cropped to one person.
        """
        return self.outputs(pictures)["embedding"]

    def embed_boxes(self, frame: Picture, xyxy: ArrayLike | HasCorners, color: str = "rgb") -> FloatArray:
        """Vectors (N, D) of the people in one frame, in the order of their boxes.

        Boxes are clipped to the frame. A box that then holds no pixel gets a row of zeros.

        Args:
            xyxy: Left, top, right and bottom in pixels, shape (N, 4), or an object that has them as `xyxy`,
                such as supervision's `Detections`.
            color: The channel order of a frame that is an array. OpenCV's and supervision's is `bgr`.
        """
        crops = cut_boxes(frame, xyxy, color)
        self._settle()  # Frames will keep coming, so a later move to another device would stall one of them.
        vectors = np.zeros((len(crops), self.info.width), np.float32)
        vectors[[each is not None for each in crops]] = self.embed(
            [each for each in crops if each is not None]
        )
        return vectors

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
            for outputs, faults in self._run_all(map(self._take, pictures), total):
                for picture, error in faults:
                    if on_error is None:
                        raise error
                    on_error(picture, error)
                if outputs:
                    results.append(outputs)
                    show(done := done + len(outputs[0]), "")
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

    def _take(self, picture: Picture) -> Pending:
        """A picture in memory is resized at once, since its owner may close or overwrite it next."""
        return picture if isinstance(picture, str | os.PathLike) else self._resize(picture)

    def _resize(self, picture: Picture) -> Resized:
        try:
            return load_pixels(picture, self.info.size, self.info.resize)
        except ResightError as error:
            return Fault(picture, error)

    def _decode(self, batch: list[Pending]) -> tuple[list[Pixels], list[Fault]]:
        resized = [self._resize(each) if isinstance(each, str | os.PathLike) else each for each in batch]
        faults = [each for each in resized if isinstance(each, Fault)]
        return [each for each in resized if not isinstance(each, Fault)], faults

    def _run(self, runtime: Runtime, backend: Backend, pictures: list[Pixels]) -> list[FloatArray]:
        """One batch's outputs from `backend`, which is one of `runtime`'s, or else from the first runtime."""
        if not pictures:
            return []
        pixels = np.stack(pictures)
        self._embedded += len(pixels)
        if runtime is self._first_runtime:
            return self._forward(backend, pixels)
        if runtime is self._runtime:
            try:
                return self._forward(backend, pixels)
            except Exception as error:  # Such as a GPU whose memory another program has taken.
                log.warning("The device %s failed, so the CPU takes over. %s", runtime.device, error)
                self._runtime = self._first_runtime
        return self._forward(self._first_runtime.backend, pixels)

    def _forward(self, backend: Backend, pixels: Pixels) -> list[FloatArray]:
        outputs = backend(self.normalise(pixels))
        if not self.info.mirror:
            return outputs
        mirrored = backend(self.normalise(pixels[:, :, ::-1]))
        return [(a + b) / 2 for a, b in zip(outputs, mirrored, strict=True)]

    def _run_all(
        self, pending: Iterator[Pending], total: int
    ) -> Iterator[tuple[list[FloatArray], list[Fault]]]:
        """Each batch's outputs and faults, in order. `total` is 0 where it is not known."""
        if self._find_fastest and self._embedded + total < self._long_job:
            yield from self._run_batches(islice(pending, self._long_job), total)
            if not (following := list(islice(pending, 1))):
                return
            pending, total = chain(following, pending), 0
        self._settle()
        yield from self._run_batches(pending, total)

    def _run_batches(
        self, pending: Iterator[Pending], total: int
    ) -> Iterator[tuple[list[FloatArray], list[Fault]]]:
        """Workers decode the batches and, where the runtime has streams, also run them."""
        runtime = self._runtime
        first = list(islice(pending, 2 * runtime.threads))
        few, pending = len(first) < 2 * runtime.threads, chain(first, pending)
        sizes = runtime.batch_sizes(self.info.size, 0 if few else total)
        batches = iter(lambda: list(islice(pending, next(sizes))), [])
        if few or not (streams := runtime.streams):
            for pictures, faults in map_ahead(self._decode, batches, 1 if few else runtime.threads):
                yield self._run(runtime, runtime.backend, pictures), faults
            return

        def decode_and_run(batch: list[Pending]) -> tuple[list[FloatArray], list[Fault]]:
            pictures, faults = self._decode(batch)
            return self._run(runtime, streams, pictures), faults

        yield from map_ahead(decode_and_run, batches, runtime.threads)
