"""Searching for one person, with the decisions about that person obeyed."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Annotated, Any

from fastapi import APIRouter, Form, Response, UploadFile
from PIL import Image

from resight.cases.table import results_csv
from resight.errors import ResightError, blamed_on
from resight.formats.numbers import parse_box
from resight.people.person import in_order_of_time
from resight.search.hits import Hits
from resight.search.queries import person_in_box
from resight.store.decisions import Known
from resight.store.selection import Selection
from resight.video.detector import NoDetector
from resight.web.schemas import Review, ReviewRequest, Search, SearchForm, SearchOptions, gives
from resight.web.served import CurrentServer, Served
from resight.web.uploads import decode_upload

SubmittedForm = Annotated[SearchForm, Form(media_type="multipart/form-data")]
router = APIRouter()


@router.post("/search", response_model=Search)
def search(served: CurrentServer, form: SubmittedForm) -> Any:
    """Rank the store's items by likeness to one person."""
    return _search_form(served, form).to_json()


@router.post("/search.csv", response_class=Response, responses=gives("text/csv"))
def search_as_csv(served: CurrentServer, form: SubmittedForm) -> Response:
    """The same search as a table: the results, and then the confirmed sightings."""
    hits = _search_form(served, form)
    ranked = [
        (hit.item, {"rank": hit.rank, "distance": hit.distance, "match": hit.match, "confirmed": False})
        for hit in hits
        if hit.item
    ]
    confirmed = [(item, {"confirmed": True}) for item in hits.confirmed]
    return Response(results_csv([*ranked, *confirmed]), media_type="text/csv")


@router.post("/review", response_model=Review)
def review(served: CurrentServer, asked: ReviewRequest) -> Any:
    """The page's search. Items and pictures that have gone are reported, and the search goes on."""
    pictures = [person for person in asked.pictures if person.picture in served.uploads]
    items = [item.id for item in served.items(asked.items)]
    # Where decisions are stored, they say who belongs with the first item, since an address may be stale.
    known = served.people.known(items if served.read_only else items[:1])
    known = Known(
        [item for item in known.same if item not in asked.rejected], known.different + asked.rejected
    )
    confirmed, rejected = served.items(known.same), served.items(known.different)
    hits = (
        _search(served, map(served.uploaded_person, pictures), known, asked)
        if pictures or confirmed
        else None
    )
    filters = served.store.filter(asked.camera, asked.after, asked.before)
    stored = {*items, *(item.id for item in rejected)}
    return {
        "search": None if hits is None else hits.to_json(),
        "query_items": [item.id for item in confirmed],
        "confirmed": [item.to_json() for item in sorted(confirmed, key=in_order_of_time)],
        "within_filters": [item.id for item in served.store.items(replace(filters, ids=tuple(known.same)))],
        "rejected": [item.to_json() for item in rejected],
        "missing_items": [item for item in [*asked.items, *asked.rejected] if item not in stored],
        "missing_pictures": [person.picture for person in asked.pictures if person not in pictures],
    }


def _search(served: Served, pictures: Iterable[Image.Image], known: Known, options: SearchOptions) -> Hits:
    store = served.store
    with served.decoding:
        vectors = store.model.embed(pictures)
    batches = store.entries(Selection(ids=tuple(known.same)), crops=False)
    entries = {entry.item.id: entry for batch in batches for entry in batch}
    like = [entries[item] for item in known.same if item in entries]
    settings = options.model_dump(include=set(SearchOptions.model_fields))
    return store.search("", vectors, like=like, unlike=known.different, **settings)


def _search_form(served: Served, form: SearchForm) -> Hits:
    if not form.pictures and not form.items:
        raise ResightError("Give one or more 'pictures', or the ids of stored 'items'.")
    if form.boxes and len(form.boxes) != len(form.pictures):
        raise ResightError("Give one of 'boxes' for each picture, or none at all.")
    # An item that has been removed since is passed over, as long as there is something else to search with.
    items = [item.id for item in served.items(form.items)]
    if not items and not form.pictures:
        raise served.store.missing(form.items[0])
    boxes: Sequence[str | None] = form.boxes or [None] * len(form.pictures)
    people = (_person_in(served, upload, box) for upload, box in zip(form.pictures, boxes, strict=True))
    return _search(served, people, served.people.known(items), form)


def _person_in(served: Served, upload: UploadFile, box: str | None) -> Image.Image:
    name = upload.filename or "The picture"
    image = decode_upload(upload.file.read(), name)
    if box is not None:
        with blamed_on(name):
            return image if box == "all" else person_in_box(image, parse_box(box))
    remedy = "Give the person's box in 'boxes', or 'all' for the whole picture."
    try:
        people = served.finder.people(image)
    except NoDetector as error:
        raise ResightError(f"{name} is a whole frame, and the server has no detector. {remedy}") from error
    if len(people) != 1:
        found = " and ".join(",".join(map(str, person.box)) for person in people)
        shown = f"people at {found}" if people else "nobody in it"
        raise ResightError(f"{name} is a whole frame with {shown}. {remedy}")
    return people[0].crop
