"""The page's own files. They are read once from the package, so no request reaches the file system."""

import base64
import hashlib
import json
from pathlib import Path
from urllib.parse import urlencode

from fastapi import APIRouter, HTTPException, Response
from fastapi.responses import HTMLResponse
from jinja2 import Template

FOLDER = Path(__file__).with_name("page")
MEDIA_TYPES = {".js": "text/javascript", ".css": "text/css"}
POLICY = (
    "default-src 'none'; script-src 'self' 'sha256-{import_map}'; style-src 'self'; "
    "img-src 'self' blob: data:; media-src blob:; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)


def page_routes(token: str) -> APIRouter:
    """The routes of the page, and of its scripts and styles."""
    files = {
        path.relative_to(FOLDER).as_posix(): (path.read_bytes(), MEDIA_TYPES[path.suffix])
        for path in sorted(FOLDER.rglob("*"))
        if path.suffix in MEDIA_TYPES
    }
    # Scripts need the token like everything else. An import map adds it to the addresses that they import.
    addresses = {f"/page/{name}": f"/page/{name}?{urlencode({'token': token})}" for name in files}
    import_map = json.dumps({"imports": addresses})
    html = Template((FOLDER / "index.html").read_text("utf-8"), autoescape=True).render(
        import_map=import_map,
        main_script=addresses["/page/main.js"],
        styles=[address for name, address in addresses.items() if name.endswith(".css")],
    )
    policy = POLICY.format(import_map=base64.b64encode(hashlib.sha256(import_map.encode()).digest()).decode())
    router = APIRouter(include_in_schema=False)

    @router.get("/")
    async def page() -> Response:
        return HTMLResponse(html, headers={"Content-Security-Policy": policy})

    @router.get("/page/{name:path}")
    async def asset(name: str) -> Response:
        if name not in files:
            raise HTTPException(404)
        content, media_type = files[name]
        return Response(content, media_type=media_type)

    return router
