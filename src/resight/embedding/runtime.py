"""A network on a device, and how pictures are shared out among its threads."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property

from resight.arrays import FloatArray
from resight.embedding.devices import thread_count

Backend = Callable[[FloatArray], list[FloatArray]]

# A batch that suits a CPU's cache would leave a GPU waiting.
BATCH_PIXELS, GPU_BATCH_PIXELS = 16 * 128 * 64, 256 * 128 * 64


@dataclass(frozen=True)
class Runtime:
    """A network that is ready to run on one device.

    Attributes:
        backend: Runs one batch at a time, on all the threads. That is quickest for a few pictures.
        open_streams: Opens the same network so that each thread can run a batch of its own. That is
            quickest for many pictures on a CPU, since no thread waits for another.
    """

    backend: Backend
    device: str = "cpu"
    threads: int = field(default_factory=thread_count)
    open_streams: Callable[[], Backend] | None = None

    @cached_property
    def streams(self) -> Backend | None:
        """The back end that several threads may call at once, opened at its first use."""
        return self.open_streams() if self.open_streams else None

    def batch_sizes(self, size: tuple[int, int], total: int) -> Iterator[int]:
        """Endless lengths of batches, for inputs of `size`. The first `total` pictures are shared evenly.

        >>> from itertools import islice
        >>> list(islice(Runtime(list, threads=2, open_streams=list).batch_sizes((256, 128), 20), 7))
        [4, 4, 3, 3, 3, 3, 4]
        """
        pixels = BATCH_PIXELS if self.device in ("cpu", "openvino") else GPU_BATCH_PIXELS
        longest = max(pixels // (size[0] * size[1]), 4)
        if self.open_streams and total >= self.threads:
            batches = -(-total // (longest * self.threads)) * self.threads
            yield from (total // batches + (number < total % batches) for number in range(batches))
        while True:
            yield longest


def map_ahead[T, Result](work: Callable[[T], Result], items: Iterable[T], threads: int) -> Iterator[Result]:
    """Like `map`, on several threads. It takes only enough items ahead to keep them all busy."""
    if threads == 1:
        yield from map(work, items)
        return
    pool, started = ThreadPoolExecutor(threads), deque[Future[Result]]()
    try:
        for item in items:
            started.append(pool.submit(work, item))
            if len(started) > threads + 1:
                yield started.popleft().result()
        while started:
            yield started.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
