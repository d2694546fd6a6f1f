"""The limit on how many clips are made at once."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from fastapi import HTTPException

MADE_AT_ONCE, WAITING = 2, 6


class ClipQueue:
    """A few turns at making clips, and a short queue for them.

    Attributes:
        making: Held while a clip is made. A case waits for it however long the queue is.
    """

    def __init__(self) -> None:
        self.making = threading.BoundedSemaphore(MADE_AT_ONCE)
        self._places = threading.BoundedSemaphore(MADE_AT_ONCE + WAITING)

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Wait for a turn, or refuse the request if the queue is full."""
        if not self._places.acquire(blocking=False):
            raise HTTPException(429, "The server is busy with other clips.", {"Retry-After": "2"})
        try:
            with self.making:
                yield
        finally:
            self._places.release()
