"""The pictures that the page has uploaded. They are held in memory, so that a reload finds them again."""

import io
import secrets
import threading
from collections import OrderedDict

from fastapi import HTTPException
from PIL import Image

from resight.data.images import decode_file

HELD_BYTES, HELD_PICTURES = 200_000_000, 200


def decode_upload(content: bytes, name: str) -> Image.Image:
    """It takes bytes, since Pillow may ask a file for its descriptor, which would move an upload to disk."""
    return decode_file(io.BytesIO(content), name)


class Uploads:
    """Picture files by random ids. Past either limit, the one that was used longest ago is dropped."""

    def __init__(self) -> None:
        self._files: OrderedDict[str, bytes] = OrderedDict()
        self._lock = threading.Lock()

    def add(self, content: bytes) -> str:
        picture = secrets.token_hex(8)
        with self._lock:
            self._files[picture] = content
            while len(self._files) > HELD_PICTURES or sum(map(len, self._files.values())) > HELD_BYTES:
                self._files.popitem(last=False)
        return picture

    def __contains__(self, picture: str) -> bool:
        return picture in self._files

    def open(self, picture: str) -> Image.Image:
        """The upright RGB image."""
        with self._lock:
            if picture not in self._files:
                raise HTTPException(404, "The server no longer holds this picture. Add it again.")
            self._files.move_to_end(picture)
            content = self._files[picture]
        return decode_upload(content, "The picture")
