"""The commands people and decide."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

import resight
from resight.cli.options import AfterOption, BeforeOption, CamerasOption, JsonOption, StoreArgument
from resight.cli.output import ITEM_HEADER, item_cells, print_json, print_table
from resight.errors import ResightError

if TYPE_CHECKING:
    from resight.people.person import Person, Question
    from resight.store.decisions import Decision

decide = Typer(no_args_is_help=True, rich_markup_mode=None, help="Record which items show the same person.")
ItemsArgument = Annotated[list[str], Argument(metavar="ITEM...", help="Ids from `people` or a search.")]


def people(
    store: StoreArgument,
    camera: CamerasOption = None,
    after: AfterOption = None,
    before: BeforeOption = None,
    questions: Annotated[
        int | None, Option(min=1, metavar="N", help="Show the N pairs whose answer would help most.")
    ] = None,
    export: Annotated[
        Path | None, Option(metavar="FOLDER", help="Write the confirmed people as a labelled dataset.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Group a store's items into people, and show each one's path."""
    if sum(map(bool, (camera or after or before, questions, export))) > 1:
        raise ResightError("--questions, --export and the filters do separate things. Give one of them.")
    opened = resight.People(store)
    if export:
        count = opened.export(export)
        if as_json:
            print_json({"path": str(export), "people": count})
        else:
            print(f"Wrote {_people(count)} to {export}.")
    elif questions:
        _show_questions(opened.questions(questions), as_json)
    else:
        _show_people(opened.list(camera, after, before), as_json)


def _people(count: int) -> str:
    return "1 person" if count == 1 else f"{count:,} people"


def _show_people(found: Sequence[Person], as_json: bool) -> None:
    if as_json:
        print_json({"count": len(found), "people": [person.to_json() for person in found]})
        return
    rows = []
    for number, person in enumerate(found, start=1):
        rows.append([number, person.status, *item_cells(person.items[0])])
        rows += [["", "", *item_cells(item)] for item in person.items[1:]]
    if rows:
        print_table(["person", "status", *ITEM_HEADER], rows, "><<<<<")
    statuses = Counter(person.status for person in found)
    print(
        f"{_people(len(found))}: {statuses['confirmed']:,} confirmed, {statuses['suggested']:,} suggested by "
        f"likeness, and {statuses['single']:,} with a single item."
    )


def _show_questions(questions: Sequence[Question], as_json: bool) -> None:
    if as_json:
        print_json({"questions": [question.to_json() for question in questions]})
        return
    rows = []
    for number, question in enumerate(questions, start=1):
        rows.append([number, "same" if question.suggested else "different", *item_cells(question.first)])
        rows.append(["", "", *item_cells(question.second)])
    if rows:
        print_table(["pair", "suggested", *ITEM_HEADER], rows, "><<<<<")
        print("Answer with `resight decide same` or `resight decide different`.")
    else:
        print("There is nothing left to ask.")


@decide.command()
def same(store: StoreArgument, items: ItemsArgument, as_json: JsonOption = False) -> None:
    """Confirm that the items are one person. This also merges two people."""
    _show_decision("Recorded", resight.People(store).same(items), as_json)


@decide.command()
def different(
    store: StoreArgument,
    items: ItemsArgument,
    others: Annotated[
        list[str] | None,
        Option("--from", metavar="ITEM", help="An item of the other person. May be repeated."),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Record that two items are two people or, with --from, split several items from a person."""
    if not others:
        if len(items) != 2:
            raise ResightError("Give exactly two items, or name the other person's items with --from.")
        items, others = items[:1], items[1:]
    _show_decision("Recorded", resight.People(store).different(items, others), as_json)


@decide.command()
def undo(
    store: StoreArgument,
    number: Annotated[int | None, Argument(help="From `decide list`. Default: the latest.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Take back a decision."""
    _show_decision("Took back", resight.People(store).undo(number), as_json)


@decide.command("list")
def list_decisions(store: StoreArgument, as_json: JsonOption = False) -> None:
    """List the decisions, oldest first."""
    decisions = resight.People(store).decisions()
    if as_json:
        print_json({"decisions": [decision.to_json() for decision in decisions]})
    else:
        rows = [[decision.id, decision.made, _meaning(decision)] for decision in decisions]
        print_table(["number", "made", "decision"], rows, "><<")


def _show_decision(verb: str, decision: Decision, as_json: bool) -> None:
    if as_json:
        print_json(decision.to_json())
    else:
        print(f"{verb} decision {decision.id}: {_meaning(decision)}.")


def _meaning(decision: Decision) -> str:
    items, others = (", ".join(decision.to_json()[side]) or "an erased item" for side in ("items", "others"))
    return f"one person in {items}" if decision.same else f"the person in {items} is not the one in {others}"
