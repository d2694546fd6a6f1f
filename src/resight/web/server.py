"""Listen, print the link, and serve until interrupted."""

import secrets
import socket
from contextlib import suppress
from pathlib import Path

import uvicorn

from resight.errors import ResightError
from resight.progress import log
from resight.web.app import create_app
from resight.web.guard import is_loopback


def serve(
    store: Path,
    host: str,
    port: int,
    read_only: bool = False,
    detector: str | None = None,
    device: str = "auto",
) -> None:
    token = secrets.token_urlsafe(24)
    app = create_app(store, token, host, read_only=read_only, detector=detector, device=device)
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise ResightError(
            f"Cannot listen on {host}, port {port}: {error}. Choose another --port or --host."
        ) from error
    # Otherwise each answer's body waits 40 ms for the client to acknowledge its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    name = socket.gethostname() if host in ("", "0.0.0.0", "::") else f"[{host}]" if ":" in host else host
    print(f"http://{name}:{listener.getsockname()[1]}/?token={token}", flush=True)
    rights = "search %s and watch its recordings" + ("" if read_only else ", and store decisions")
    log.info(f"Whoever has this link can {rights}. Press Ctrl-C to stop.", store)
    if not is_loopback(host):
        log.warning("Other machines can connect, and plain HTTP is not encrypted. Prefer an SSH tunnel.")
    # The access log would record the token.
    config = uvicorn.Config(app, log_level="warning", access_log=False, proxy_headers=False, ws="none")
    with suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listener])
