"""The API's documents, as its OpenAPI description gives them."""

from typing import Literal

from fastapi import UploadFile
from pydantic import BaseModel, ConfigDict, Field

MOST_PICTURES, MOST_RESULTS, MOST_IDS = 16, 500, 10_000
ZONE_HELP = "The zone to give times in, such as Europe/Berlin. By default, the server's."


class Body(BaseModel):
    """A request's body, in which a misspelt key is an error."""

    model_config = ConfigDict(extra="forbid")


class Filters(BaseModel):
    camera: list[str] = Field([], description="Only items from these cameras.")
    after: str | None = Field(None, description="An ISO 8601 time, with its zone.")
    before: str | None = Field(None, description="An ISO 8601 time, with its zone.")


class Listing(Filters):
    limit: int = Field(48, ge=1, le=MOST_RESULTS)
    offset: int = Field(0, ge=0, le=10**12, description="How many to pass over.")


class SearchOptions(Filters, Body):
    top: int = Field(10, ge=1, le=MOST_RESULTS)
    rerank: Literal["k-reciprocal", "camera-aware", "query-expansion", "walk"] | None = None


class SearchForm(SearchOptions):
    """One person, shown by uploaded pictures, stored items or both."""

    pictures: list[UploadFile] = Field([], max_length=MOST_PICTURES)
    boxes: list[str] = Field(
        [],
        description="For each picture, 'X,Y,W,H' in pixels, or 'all'. "
        "Without them, a crop is taken whole, and a whole frame must show one person.",
    )
    items: list[str] = Field(
        [], max_length=MOST_RESULTS, description="Ids. They are left out of the results."
    )


class UploadedPerson(Body):
    picture: str = Field(description="The id that `POST /api/pictures` gave.")
    box: str | None = Field(None, description="'X,Y,W,H' in pixels. By default, the whole picture.")


class ReviewRequest(SearchOptions):
    """A search as the page's address holds it."""

    pictures: list[UploadedPerson] = Field([], max_length=MOST_PICTURES)
    items: list[str] = Field([], max_length=MOST_IDS, description="The person's items, oldest answer first.")
    rejected: list[str] = Field([], max_length=MOST_IDS, description="Items to leave out.")


class Seconds(BaseModel):
    """Into the video: a track's first frame, its best crop's, and its last."""

    first: float
    best: float
    last: float


class StoredItem(BaseModel):
    item: str
    path: str
    gone: bool = Field(description="Whether the file is missing, or is known to hold something else now.")
    live: bool = Field(False, description="Whether it came from a camera's stream, and so has no file.")
    camera: str | None
    time: str | None
    end: str | None
    box: list[int] = Field(description="X, Y, width and height in the source, in pixels.")
    track: int | None
    seconds: Seconds | None


class ItemDetails(StoredItem):
    crops: int = Field(description="How many crops are stored.")


class Result(StoredItem):
    rank: int
    distance: float
    match: bool | None = Field(description="Null where the store is not calibrated.")


class Search(BaseModel):
    results: list[Result]
    confirmed: list[StoredItem] = Field(description="The query's own items that count as sightings.")
    searched: int = Field(description="How many items passed the filters.")
    outcome: Literal["match", "uncertain", "absent"] | None = Field(description="Null without a calibration.")
    found: bool | None = Field(description="Whether there is a match. Null without a calibration.")
    matches: int = Field(description="How many of the nearest items match, among the results or past them.")
    threshold: float | None


class Review(BaseModel):
    """A search, with what has been decided about the person."""

    search: Search | None = Field(description="Null if nothing is left to search with.")
    query_items: list[str] = Field(description="The person's items, in the order of their confirmation.")
    confirmed: list[StoredItem] = Field(description="The same items, in order of time.")
    within_filters: list[str] = Field(description="Those of them that pass the filters.")
    rejected: list[StoredItem]
    missing_items: list[str] = Field(description="Ids in the request that the store no longer has.")
    missing_pictures: list[str] = Field(
        description="Pictures in the request that the server no longer holds."
    )


class Upload(BaseModel):
    picture: str = Field(description="Its id, for as long as the server holds it in memory.")
    width: int
    height: int
    whole_frame: bool = Field(description="Whether its shape is that of a scene, and not of one person.")


class PeopleInUpload(Upload):
    people: list[list[int]] = Field(description="X, Y, width and height of each person, from left to right.")
    note: str | None = Field(description="Why nobody was looked for, if so.")


class Visit(BaseModel):
    """Consecutive items of one person at one camera."""

    camera: str | None
    time: str | None
    end: str | None
    items: list[str]


class Person(BaseModel):
    person: str = Field(description="The id of one of its items.")
    status: Literal["confirmed", "suggested", "single"]
    items: list[str] = Field(description="In order of time.")
    confirmed: list[list[str]] = Field(description="The groups among its items that a user joined.")
    cameras: list[str]
    path: list[Visit]


class PersonDetails(Person):
    sightings: list[StoredItem]


class PeoplePage(BaseModel):
    people: list[Person]
    total: int = Field(description="How many people pass the filters.")
    confirmed: int = Field(description="How many of them are wholly confirmed.")
    suggested: int = Field(description="How many of them have items that are only suggested.")


class Pair(BaseModel):
    """Two items to compare, each standing for a group of items."""

    first: StoredItem
    second: StoredItem
    first_items: list[str]
    second_items: list[str]


class NewDecision(Body):
    same: bool = Field(
        description="True if `items` are one person. False if none of them is any of `others`."
    )
    items: list[str] = Field(min_length=1, max_length=MOST_IDS)
    others: list[str] = Field([], max_length=MOST_IDS)


class Decision(BaseModel):
    decision: int
    same: bool
    items: list[str]
    others: list[str]
    made: str


class Row(Body):
    item: str
    rank: int | None = None
    distance: float | None = None
    match: bool | None = None
    confirmed: bool = False


class TableRequest(Body):
    rows: list[Row] = Field(max_length=MOST_IDS)
    zone: str | None = Field(None, description=ZONE_HELP)


class CaseRequest(Body):
    items: list[str] = Field(min_length=1, max_length=MOST_IDS, description="The confirmed sightings.")
    unconfirmed: list[str] = Field([], max_length=MOST_IDS)
    pictures: list[UploadedPerson] = Field([], max_length=MOST_PICTURES)
    title: str = Field("", max_length=200)
    notes: str = Field("", max_length=20_000)
    zone: str | None = Field(None, description=ZONE_HELP)


class StoreInfo(BaseModel):
    name: str
    items: int
    cameras: dict[str, int] = Field(description="Items by camera. The unknown camera's name is empty.")
    untimed: int
    first: str | None
    last: str | None
    calibration: dict[str, float | None] | None
    read_only: bool


class Problem(BaseModel):
    detail: str


def gives(*media_types: str) -> dict[int | str, dict[str, object]]:
    """The OpenAPI description of a route that answers with a file."""
    return {200: {"content": {media_type: {} for media_type in media_types}}}
