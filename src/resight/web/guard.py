"""What every request must pass before it reaches the store, and the headers that every answer gets."""

import ipaddress
import secrets
import socket
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from urllib.parse import urlsplit

from fastapi import Request, Response
from fastapi.responses import JSONResponse

UPLOAD_BYTES = 20_000_000
HEADERS = {
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


@dataclass(frozen=True)
class Guard:
    """`host` is the address that the server listens on."""

    token: str
    host: str

    async def __call__(self, request: Request, answer: Callable[[Request], Awaitable[Response]]) -> Response:
        refusal = self._refusal(request)
        response = JSONResponse({"detail": refusal[1]}, refusal[0]) if refusal else await answer(request)
        response.headers.update(HEADERS)
        return response

    def _refusal(self, request: Request) -> tuple[int, str] | None:
        headers = request.headers
        host = headers.get("host", "")
        if not self._is_own(host):
            return (
                403,
                "This server does not answer to that name. Open the link that `resight serve` printed.",
            )
        if headers.get("origin", f"http://{host}") not in (f"http://{host}", f"https://{host}"):
            return 403, "Requests from other sites' pages are refused."
        given = request.query_params.get("token") or headers.get("authorization", "").removeprefix("Bearer ")
        if not secrets.compare_digest(given.encode(errors="replace"), self.token.encode()):
            return (
                401,
                "The access token is missing or out of date. Open the link that `resight serve` printed.",
            )
        # With the length stated, an upload is refused before any of it is read.
        if "transfer-encoding" in headers:
            return 411, "State the request's Content-Length."
        if int(headers.get("content-length", 0)) > UPLOAD_BYTES:
            return 413, f"A search may upload {UPLOAD_BYTES // 10**6} MB in all. Crop or scale the pictures."
        return None

    def _is_own(self, host: str) -> bool:
        """Another site can point a name of its own at this address, so unknown names are refused."""
        try:
            name = urlsplit(f"//{host}").hostname or ""
            if is_loopback(name) or is_loopback(self.host):
                return is_loopback(name)
            return name in (self.host.lower(), socket.gethostname().lower()) or bool(
                ipaddress.ip_address(name)
            )
        except ValueError:
            return False
