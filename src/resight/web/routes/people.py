"""People, the pairs to ask about, and the user's decisions, which are all that the server ever writes."""

from collections import Counter
from typing import Annotated, Any

from fastapi import APIRouter, Depends, HTTPException, Query

from resight.errors import ResightError
from resight.web.schemas import MOST_RESULTS, Decision, Listing, NewDecision, Pair, PeoplePage, PersonDetails
from resight.web.served import CurrentServer

router = APIRouter()


async def refuse_if_read_only(served: CurrentServer) -> None:
    if served.read_only:
        raise HTTPException(403, "This server is read-only, so it stores no decisions.")


@router.get("/people", response_model=PeoplePage)
def people(served: CurrentServer, listing: Annotated[Listing, Query()]) -> Any:
    """A page of the people who were seen within the filters, in the order of their first sighting."""
    found = served.people.list(camera=listing.camera, after=listing.after, before=listing.before)
    statuses = Counter(person.status for person in found)
    return {
        "people": [person.to_json() for person in found[listing.offset : listing.offset + listing.limit]],
        "total": len(found),
        "confirmed": statuses["confirmed"],
        "suggested": statuses["suggested"],
    }


@router.get("/people/{item}", response_model=PersonDetails)
def person(served: CurrentServer, item: str) -> Any:
    """The person to whom an item belongs."""
    found = served.people.of(served.entry(item).item.id)
    return found.to_json() | {"sightings": [each.to_json() for each in found.items]}


@router.get("/pairs", response_model=list[Pair])
def pairs(
    served: CurrentServer,
    limit: Annotated[int, Query(ge=1, le=MOST_RESULTS)] = 20,
    offset: Annotated[int, Query(ge=0, le=100_000)] = 0,
) -> Any:
    """The pairs of items whose answer would help the grouping most, the most helpful first."""
    return [question.to_json() for question in served.people.questions(offset + limit)[offset:]]


@router.post("/decisions", response_model=Decision, dependencies=[Depends(refuse_if_read_only)])
def decide(served: CurrentServer, decision: NewDecision) -> Any:
    """Store that some items are one person, or are not the person in some others."""
    if decision.same == bool(decision.others):
        raise ResightError("Give 'others' if 'same' is false, and only then.")
    ids = [*decision.items, *decision.others]
    if len(served.items(ids)) < len(set(ids)):
        raise ResightError("One of these sightings is not in the store, so nothing was stored.")
    if decision.same:
        return served.people.same(decision.items).to_json()
    return served.people.different(decision.items, decision.others).to_json()


@router.delete("/decisions/{decision}", response_model=Decision, dependencies=[Depends(refuse_if_read_only)])
def undo(served: CurrentServer, decision: int) -> Any:
    """Take a decision back."""
    if all(stored.id != decision for stored in served.people.decisions()):
        raise HTTPException(404, "This decision is not in the store. It may have been undone already.")
    return served.people.undo(decision).to_json()
