"""Files to take away: a table of chosen rows, and a case. Both are made in memory."""

from fastapi import APIRouter, Response
from fastapi.responses import StreamingResponse

from resight.cases.case import Case, case_files, list_sightings
from resight.cases.table import results_csv
from resight.cases.writing import zip_stream
from resight.formats.times import parse_zone
from resight.web.schemas import CaseRequest, TableRequest, gives
from resight.web.served import CurrentServer

router = APIRouter()


@router.post("/results.csv", response_class=Response, responses=gives("text/csv"))
def table(served: CurrentServer, asked: TableRequest) -> Response:
    """The given rows as a table, without any whose item has been removed since."""
    items = {item.id: item for item in served.items([row.item for row in asked.rows])}
    rows = [(items[row.item], row.model_dump()) for row in asked.rows if row.item in items]
    return Response(results_csv(rows, parse_zone(asked.zone, "The time zone")), media_type="text/csv")


@router.post("/case.zip", response_class=Response, responses=gives("application/zip"))
def case(served: CurrentServer, asked: CaseRequest) -> Response:
    """A case of exactly the given items, with their clips, their crops, a table and a summary page."""
    with served.decoding:
        pictures = [served.uploaded_person(person) for person in asked.pictures]
    contents = Case(
        asked.items,
        asked.unconfirmed,
        pictures,
        asked.title,
        asked.notes,
        parse_zone(asked.zone, "The time zone"),
    )
    store = served.store
    files = case_files(store, contents, list_sightings(store, contents), lambda: served.clips.making)
    return StreamingResponse(zip_stream(files), media_type="application/zip")
