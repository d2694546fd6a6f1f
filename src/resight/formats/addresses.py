"""A camera's address, split into what may be shown and stored, and what only the camera may see."""

import os
import re
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path
from urllib.parse import quote, unquote, unquote_to_bytes

from resight.errors import ResightError

DEFAULT_PORTS = {"rtsp": 554, "rtsps": 322}
HOST_AND_REST = re.compile(
    r"(?P<host>[\w-]{1,63}(?:\.[\w-]{1,63})*\.?|\[[0-9A-Fa-f:.]+\])(?::(?P<port>\d{1,5}))?(?P<rest>[/?].*)?",
    re.ASCII | re.DOTALL,
)
# `Path` turns the two slashes into one. The other forms are logins whose scheme was mistyped or left out.
LIKE_AN_ADDRESS = re.compile(
    r"\s*[a-z][a-z0-9+.-]+:[/\\]|(?![a-z]:[/\\]).*:.*@|.*(?:pass(?:word|wd)?|pwd|token)=", re.IGNORECASE
)
# Cameras take passwords and tokens in the query, or in the path, as in `user=a&password=b` or `pwd/b`.
SETTING = re.compile(r"[=&;:@#]|pass(?:word|wd)|(?<![a-z])(?:pwd|token)(?![a-z])|^pass$", re.IGNORECASE)
EXAMPLE = "Write it like rtsp://192.0.2.10:554/stream"


@dataclass(frozen=True, repr=False)
class Address:
    """Where a camera's stream is. Printing it shows `public` alone.

    Attributes:
        origin: The scheme, and the host and port as they were written.
        target: The path and the query, which may hold secrets.
        certificate: For `rtsps`, a file with the certificate to trust in place of the system's.
    """

    origin: str
    host: str
    port: int
    target: str
    user: bytes = b""
    password: bytes = b""
    certificate: Path | None = field(default=None, compare=False)

    @property
    def public(self) -> str:
        """The address without its login, its query, and its path from the first part that may be secret."""

        def is_public(part: str) -> bool:
            is_password = bool(self.password) and unquote_to_bytes(part) == self.password
            return not (is_password or SETTING.search(unquote(part)))

        return self.origin + "/".join(takewhile(is_public, self.target.partition("?")[0].split("/")))

    def source(self, camera: str) -> str:
        """What a store calls the stream. Channels may differ only in what is left out, so a name is added."""
        return self.public if self.public == self.origin + self.target else f"{self.public}#{camera}"

    def __repr__(self) -> str:
        return self.public


def is_address(given: str | os.PathLike[str]) -> bool:
    """Whether something that was given as a path is meant as an address, and so must not be printed."""
    return bool(LIKE_AN_ADDRESS.match(os.fspath(given))) and not os.path.lexists(given)


def is_stream_source(source: str) -> bool:
    """Whether a stored source is a stream. Every other one is an absolute path."""
    return source.startswith(("rtsp:/", "rtsps:/"))


def parse_address(given: str | os.PathLike[str]) -> Address:
    """Read an RTSP address, whose password may hold unescaped characters. No error quotes any of it.

    >>> address = parse_address("rtsp://admin:p@ss#1@door.example/live?token=abc")
    >>> address, address.password, address.source("door")
    (rtsp://door.example/live, b'p@ss#1', 'rtsp://door.example/live#door')
    """
    start = re.match(r"(rtsps?)://?", text := os.fspath(given).strip(), re.IGNORECASE)
    if not start:
        raise ResightError(
            "A camera's address does not begin with rtsp:// or rtsps://, and is no file either. "
            f"It is not shown, since it may hold a password. {EXAMPLE}."
        )
    scheme, text = start[1].lower(), text[start.end() :]
    hosts_begin = [0, *(at.end() for at in re.finditer("@", text))]
    readings = [found for begin in hosts_begin if (found := HOST_AND_REST.fullmatch(text, begin))]
    if len(readings) > 1:
        raise ResightError(
            "A camera's address has an @ that leaves in doubt where its host begins. "
            "Write / as %2F, ? as %3F and @ as %40 in the password, and @ as %40 after the host."
        )
    if not readings or not 0 < (port := int(readings[0]["port"] or DEFAULT_PORTS[scheme])) < 1 << 16:
        raise ResightError(f"A camera's address has no valid host and port. {EXAMPLE}.")
    (found,) = readings
    user, _, password = os.fsencode(text[: max(found.start() - 1, 0)]).partition(b":")
    origin = f"{scheme}://{found['host']}" + (f":{port}" if found["port"] else "")
    target = quote(os.fsencode(found["rest"] or ""), safe="%/?=&;:@#+,$!*'()[]")
    return Address(
        origin, found["host"].strip("[]"), port, target, unquote_to_bytes(user), unquote_to_bytes(password)
    )
