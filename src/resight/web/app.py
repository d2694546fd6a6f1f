"""Put the page, the API's routes and the guard together as one ASGI application."""

from pathlib import Path
from typing import Any

from fastapi import Depends, FastAPI, Request, Response
from fastapi.responses import JSONResponse
from fastapi.security import HTTPBearer
from starlette.formparsers import MultiPartParser

import resight
from resight.errors import ResightError
from resight.video.detector import DetectorSource
from resight.web.assets import page_routes
from resight.web.guard import UPLOAD_BYTES, Guard
from resight.web.routes import exports, items, people, pictures, searches
from resight.web.schemas import Problem
from resight.web.served import Served

# Starlette would move a larger upload to the temporary folder, and has only this switch to prevent it.
MultiPartParser.spool_max_size = UPLOAD_BYTES
# FastAPI would report each request to OpenTelemetry wherever that is set up.
NO_TELEMETRY: dict[str, Any] = {
    "telemetry": dict.fromkeys(["tracing", "metrics", "logs", "auto_configure"], False)
}


def create_app(
    folder: Path,
    token: str,
    host: str,
    *,
    read_only: bool = False,
    detector: DetectorSource = None,
    device: str = "auto",
) -> Guard:
    """The application for the store in `folder`. `host` is the address that the server listens on."""
    app = FastAPI(
        title="Resight",
        version=resight.__version__,
        description="Send the access token as a bearer token, or as the query parameter `token`.",
        # FastAPI's own documentation pages load their scripts from another host.
        docs_url=None,
        redoc_url=None,
        dependencies=[Depends(HTTPBearer(auto_error=False))],
        responses={"4XX": {"model": Problem}},
        **NO_TELEMETRY,
    )
    app.state.served = Served(folder, read_only, detector, device)
    app.include_router(page_routes(token))
    for module in (items, pictures, searches, people, exports):
        app.include_router(module.router, prefix="/api")

    @app.exception_handler(ResightError)
    def mistake(_: Request, error: ResightError) -> Response:
        return JSONResponse({"detail": str(error)}, 400)

    return Guard(app, token, host)
