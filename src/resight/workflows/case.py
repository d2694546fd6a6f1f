"""Export one person's sightings as a case that a colleague can open."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import tzinfo
from pathlib import Path

from resight.errors import ResightError, needs_extra
from resight.formats.times import parse_zone
from resight.progress import log, progress_bar

with needs_extra("gallery", "A case"):
    from resight.cases.case import Case, CaseFile, Sighting, case_files, list_sightings
    from resight.cases.writing import check_unused, write_case
    from resight.store.selection import listed
    from resight.store.store import Store
    from resight.workflows.people import People


@dataclass(frozen=True)
class CaseResult:
    """An exported case: where it is, and its sightings in the order of its summary."""

    path: Path
    sightings: Sequence[Sighting]

    def to_json(self) -> dict[str, object]:
        sightings = [
            sighting.item.to_json()
            | {name: getattr(sighting, name) for name in ("number", "confirmed", "crops")}
            | {name: getattr(sighting, name) or None for name in ("clip", "frame", "note")}
            for sighting in self.sightings
        ]
        return {"path": str(self.path), "sightings": sightings}


def export_case(
    store: str | Path,
    items: str | Sequence[str],
    out: str | Path,
    *,
    suggested: bool = False,
    title: str = "",
    notes: str = "",
    timezone: str | tzinfo | None = None,
) -> CaseResult:
    """Write the clips, the crops, a table and a summary page for one person.

    Args:
        items: Ids of the person's items, which count as confirmed. Items confirmed with them are included.
        out: A new or empty folder, or a new file whose name ends in `.zip`.
        suggested: Also include the items that are only suggested to be this person, marked as unconfirmed.
        timezone: The zone to give times in, such as `Europe/Berlin`. By default, this computer's.
    """
    opened, people, ids, target = Store(Path(store)), People(store), listed(items), Path(out)
    zone = parse_zone(timezone)
    if not ids:
        raise ResightError("Name one or more items. `resight search` and `resight people` show their ids.")
    for item in ids:
        opened.entry(item)
    check_unused(target)
    known = people.known(ids)
    for item in ids:
        if parted := set(people.known([item]).different) & set(ids):
            raise ResightError(
                f"Items {item} and {min(parted)} were decided to be different people. Leave one of them out."
            )
    grouped = [each.id for item in ids for each in people.of(item).items] if suggested else []
    if not suggested and len(known.same) == 1:
        log.warning(
            "No other item is confirmed with %s. To include the suggested ones, add --suggested.", ids[0]
        )
    unconfirmed = [item for item in grouped if item not in known.different]
    case = Case(known.same, unconfirmed, title=title, notes=notes, zone=zone)
    sightings = list_sightings(opened, case)
    write_case(target, _with_progress(case_files(opened, case, sightings), sightings))
    return CaseResult(target, sightings)


def _with_progress(files: Iterator[CaseFile], sightings: Sequence[Sighting]) -> Iterator[CaseFile]:
    with progress_bar("Making clips", len(sightings)) as show:
        for file in files:
            show(sum(bool(sighting.crops) for sighting in sightings), "")
            yield file
