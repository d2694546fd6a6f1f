"""What every request must pass before it reaches the store, and the headers that every answer gets."""

import ipaddress
import secrets
import socket
from dataclasses import dataclass
from urllib.parse import urlencode, urlsplit

from fastapi import Request, Response
from fastapi.responses import HTMLResponse, JSONResponse
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

UPLOAD_BYTES = 20_000_000
HEADERS = {
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    # The page's address holds the token, so only its origin is passed on.
    "Referrer-Policy": "strict-origin",
    "X-Content-Type-Options": "nosniff",
}
REMEDY = "Open the link that “resight serve” printed."
REFUSAL_PAGE = """<!doctype html><html lang="en"><meta charset="utf-8"><title>Resight</title>
<body style="max-width: 36em; margin: 20vh auto; font: 16px/1.5 system-ui, sans-serif">
<h1>This link does not work</h1><p>{}</p></body></html>"""


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


@dataclass(frozen=True)
class Guard:
    """An ASGI application that checks each request, and passes it on to `app` without its token.

    It lies outside all of `app`'s middleware, so no log or trace that is added there can record the token.

    Attributes:
        host: The address that the server listens on.
    """

    app: ASGIApp
    token: str
    host: str

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self.app(scope, receive, send)
            return

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        request = Request(scope)
        if refusal := self._refusal(request):
            await _refuse(request, *refusal)(scope, receive, send_with_headers)
        else:
            await self.app(_without_token(request), receive, send_with_headers)

    def _refusal(self, request: Request) -> tuple[int, str] | None:
        """The status and the reason, if the request is refused."""
        headers = request.headers
        host = headers.get("host", "")
        if not self._is_own(host):
            return 403, f"This server does not answer to that name. {REMEDY}"
        if headers.get("origin", f"http://{host}") not in (f"http://{host}", f"https://{host}"):
            return 403, "Requests from other sites' pages are refused."
        given = request.query_params.get("token") or headers.get("authorization", "").removeprefix("Bearer ")
        if not secrets.compare_digest(given.encode(errors="replace"), self.token.encode()):
            return 401, f"The access token is missing, or is from an earlier start of the server. {REMEDY}"
        # With the length stated, an upload is refused before any of it is read.
        if "transfer-encoding" in headers:
            return 411, "State the request's Content-Length."
        if int(headers.get("content-length", 0)) > UPLOAD_BYTES:
            return 413, f"A request may upload {UPLOAD_BYTES // 10**6} MB in all. Crop or scale the pictures."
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


def _refuse(request: Request, status: int, reason: str) -> Response:
    """A page for someone who opened the link, and JSON for a program."""
    if request.scope["path"] == "/":
        return HTMLResponse(REFUSAL_PAGE.format(reason), status)
    return JSONResponse({"detail": reason}, status)


def _without_token(request: Request) -> Scope:
    query = [(name, value) for name, value in request.query_params.multi_items() if name != "token"]
    headers = [(name, value) for name, value in request.headers.raw if name != b"authorization"]
    return {**request.scope, "query_string": urlencode(query).encode(), "headers": headers}
