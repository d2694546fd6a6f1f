"""What the store holds: its items, their crops, and their moments in the recordings."""

from typing import Annotated, Any, Literal

from anyio import from_thread
from fastapi import APIRouter, HTTPException, Query, Request, Response

from resight.cases.moments import NoRecording, clip_period, marked_picture, track_clip
from resight.store.items import media_type
from resight.web.schemas import ItemDetails, Listing, StoredItem, StoreInfo, gives
from resight.web.served import CurrentServer

CLIP_SECONDS = 20
router = APIRouter()


@router.get("/info", response_model=StoreInfo)
def info(served: CurrentServer) -> Any:
    """What the store holds."""
    return served.info()


@router.get("/items", response_model=list[StoredItem])
def items(served: CurrentServer, listing: Annotated[Listing, Query()], response: Response) -> Any:
    """A page of the items, from the one stored last. The header `X-Total-Count` says how many there are."""
    store = served.store
    where = store.filter(listing.camera, listing.after, listing.before)
    response.headers["X-Total-Count"] = str(store.count(where))
    page = store.items(where, newest_first=True, limit=listing.limit, offset=listing.offset)
    return [item.to_json() for item in page]


@router.get("/items/{item}", response_model=ItemDetails)
def details(served: CurrentServer, item: str) -> Any:
    """One item."""
    entry = served.entry(item)
    return entry.item.to_json() | {"crops": len(entry.crops)}


@router.get("/items/{item}/crop", response_class=Response, responses=gives("image/png", "image/jpeg"))
def crop(served: CurrentServer, item: str, number: Annotated[int, Query(ge=0)] = 0) -> Response:
    """One of an item's crops. Number 0 is the best."""
    crops = served.entry(item).crops
    if number >= len(crops):
        raise HTTPException(404, f"This item's crops are numbered from 0 to {len(crops) - 1}.")
    return Response(crops[number], media_type=media_type(crops[number]))


@router.get("/items/{item}/clip", response_class=Response, responses=gives("video/mp4", "video/webm"))
def clip(
    served: CurrentServer,
    request: Request,
    item: str,
    container_format: Annotated[Literal["mp4", "webm"], Query(alias="format")] = "mp4",
    around: Annotated[
        float | None, Query(allow_inf_nan=False, description="A second of a long track.")
    ] = None,
) -> Response:
    """A track's moment in its video, with the box drawn in. 404 if the file is not the same recording.

    The header `X-Clip-Seconds` gives the first and last second of the recording that the clip covers.
    """

    def stop_if_unwanted() -> None:
        if from_thread.run(request.is_disconnected):
            raise HTTPException(408, "The client has gone.")

    entry = served.entry(item)
    start, end = clip_period(entry.item, CLIP_SECONDS, around)
    try:
        with served.clips.turn():
            video = track_clip(served.store, entry, (start, end), container_format, stop_if_unwanted)
    except NoRecording as error:
        raise HTTPException(404, str(error)) from error
    return Response(
        video, headers={"X-Clip-Seconds": f"{start},{end}"}, media_type=f"video/{container_format}"
    )


@router.get("/items/{item}/frame", response_class=Response, responses=gives("image/jpeg"))
def frame(served: CurrentServer, item: str) -> Response:
    """The whole picture in which a person was found, with the box drawn in. 404 if there is none."""
    try:
        with served.clips.turn():
            return Response(marked_picture(served.store, served.entry(item)), media_type="image/jpeg")
    except NoRecording as error:
        raise HTTPException(404, str(error)) from error
