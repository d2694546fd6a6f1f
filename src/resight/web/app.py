"""The routes. None takes a path: crops come from the store's table, and the page from the package."""

import base64
import hashlib
import threading
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any

from fastapi import Depends, FastAPI, Form, HTTPException, Query, Request, Response
from fastapi.responses import HTMLResponse, JSONResponse
from fastapi.security import HTTPBearer

import resight
from resight.data.images import decode_file
from resight.errors import ResightError
from resight.formats.numbers import parse_box
from resight.search.hits import Hits
from resight.search.store import StoreSearch
from resight.store.items import media_type
from resight.web.guard import Guard
from resight.web.schemas import Listing, Problem, Search, SearchForm, StoredItem, StoreInfo
from resight.web.table import to_csv
from resight.workflows.gallery import Gallery
from resight.workflows.search import read_query

SCRIPTS = ("common.js", "query.js", "timeline.js", "results.js", "search.js")
Asked = Annotated[SearchForm, Form(media_type="multipart/form-data")]


def _page() -> HTMLResponse:
    """One document, whose policy lets only its own script and style run."""
    folder = files("resight.web") / "page"
    html, style, *scripts = ((folder / n).read_text("utf-8") for n in ("page.html", "page.css", *SCRIPTS))
    script = "\n".join(scripts)
    hashes = [base64.b64encode(hashlib.sha256(text.encode()).digest()).decode() for text in (style, script)]
    policy = (
        "default-src 'none'; style-src 'sha256-{}'; script-src 'sha256-{}'; img-src 'self' blob: data:; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    )
    return HTMLResponse(
        html.replace("/*style*/", style).replace("/*script*/", script),
        headers={"Content-Security-Policy": policy.format(*hashes)},
    )


class _OpenStore:
    """Keeps the model loaded between requests, and follows a reindex."""

    def __init__(self, folder: Path):
        # One search at a time bounds the memory that large pictures take.
        self._store, self._searching = StoreSearch(folder), threading.Lock()

    def current(self) -> StoreSearch:
        if not self._store.is_current:
            self._store = StoreSearch(self._store.folder)
        return self._store

    def search(self, form: SearchForm) -> Hits:
        if not form.pictures and not form.items:
            raise ResightError("Give one or more 'pictures', or the ids of stored 'items'.")
        if form.boxes and len(form.boxes) != len(form.pictures):
            raise ResightError("Give one of 'boxes' for each picture, or none at all.")
        boxes = [
            None if box == "all" else parse_box(box) for box in form.boxes or ["all"] * len(form.pictures)
        ]
        with self._searching:
            store = self.current()
            vectors = store.model.embed(
                read_query(decode_file(upload.file, name), name, box)
                for upload, box in zip(form.pictures, boxes, strict=True)
                for name in [upload.filename or "The picture"]
            )
            filters = form.model_dump(include={"top", "rerank", "camera", "after", "before"})
            return store.search("", vectors, like=[store.entry(item) for item in form.items], **filters)


def create_app(folder: Path, token: str, host: str) -> FastAPI:
    store, gallery = _OpenStore(folder), Gallery(folder)
    app = FastAPI(
        title="Resight",
        version=resight.__version__,
        description="Send the access token as a bearer token, or as the query parameter `token`.",
        # FastAPI's own documentation pages load their scripts from another host.
        docs_url=None,
        redoc_url=None,
        dependencies=[Depends(HTTPBearer(auto_error=False))],
        responses={"4XX": {"model": Problem}},
    )
    app.middleware("http")(Guard(token, host))

    @app.exception_handler(ResightError)
    def mistake(_: Request, error: ResightError) -> Response:
        return JSONResponse({"detail": str(error)}, 400)

    @app.get("/", include_in_schema=False)
    def page() -> Response:
        return _page()

    @app.get("/api/info", response_model=StoreInfo)
    def info() -> Any:
        """What the store holds."""
        return gallery.info() | {"name": folder.resolve().name}

    @app.get("/api/items", response_model=list[StoredItem])
    def items(listing: Annotated[Listing, Query()]) -> Any:
        """The items stored last."""
        return [item.to_json() for item in gallery.items(**listing.model_dump())]

    @app.get(
        "/api/items/{item}/crop", response_class=Response, responses={200: {"content": {"image/png": {}}}}
    )
    def crop(item: str) -> Response:
        """An item's best crop."""
        try:
            best = store.current().crops(item)[0]
            return Response(best, media_type=media_type(best))
        except ResightError as error:
            raise HTTPException(404, str(error)) from error

    @app.post("/api/search", response_model=Search)
    def search(form: Asked) -> Any:
        """Rank the store's items by likeness to one person."""
        return store.search(form).to_json()

    @app.post("/api/search.csv", response_class=Response, responses={200: {"content": {"text/csv": {}}}})
    def search_as_csv(form: Asked) -> Response:
        """The same search, as a table."""
        return Response(to_csv(store.search(form)), media_type="text/csv")

    return app
