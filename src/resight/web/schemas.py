"""The API's documents, as its OpenAPI description gives them."""

from typing import Literal

from fastapi import UploadFile
from pydantic import BaseModel, ConfigDict, Field

MOST_PICTURES, MOST_RESULTS = 16, 500


class Filters(BaseModel):
    camera: list[str] = Field([], description="Only items from these cameras.")
    after: str | None = Field(None, description="An ISO 8601 time, with its zone.")
    before: str | None = Field(None, description="An ISO 8601 time, with its zone.")


class Listing(Filters):
    limit: int = Field(48, ge=1, le=MOST_RESULTS)


class SearchForm(Filters):
    """One person, shown by uploaded pictures, stored items or both."""

    model_config = ConfigDict(extra="forbid")

    pictures: list[UploadFile] = Field([], max_length=MOST_PICTURES)
    boxes: list[str] = Field([], description="For each picture, 'X,Y,W,H' in pixels, or 'all'. Default: all.")
    items: list[str] = Field(
        [], max_length=MOST_PICTURES, description="Ids. They are left out of the results."
    )
    top: int = Field(10, ge=1, le=MOST_RESULTS)
    rerank: Literal["k-reciprocal", "camera-aware", "query-expansion", "walk"] | None = None


class Seconds(BaseModel):
    """Into the video: a track's first frame, its best crop's, and its last."""

    first: float
    best: float
    last: float


class StoredItem(BaseModel):
    item: str
    path: str
    gone: bool
    camera: str | None
    time: str | None
    end: str | None
    box: list[int] = Field(description="X, Y, width and height in the source, in pixels.")
    track: int | None
    seconds: Seconds | None


class Result(StoredItem):
    rank: int
    distance: float
    match: bool | None = Field(description="Null where the store is not calibrated.")


class Search(BaseModel):
    results: list[Result]
    searched: int = Field(description="How many items passed the filters.")
    found: bool | None = Field(description="Whether there is a match. Null without a calibration.")
    matches: int = Field(description="How many of the nearest items match, among the results or past them.")
    threshold: float | None


class StoreInfo(BaseModel):
    name: str
    items: int
    cameras: dict[str, int] = Field(description="Items by camera. The unknown camera's name is empty.")
    untimed: int
    first: str | None
    last: str | None
    calibration: dict[str, float] | None


class Problem(BaseModel):
    detail: str
