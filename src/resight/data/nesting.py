"""Tell a folder per person from folders that group the pictures in another way.

If folders of cameras, days or splits were taken for people, almost every search would count as right.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from resight.data.samples import Sample
from resight.errors import ResightError

CAMERA_FOLDER = re.compile(r"(cam|camera|channel|view)[ _-]*(\d+|[a-z])|(c|ch)\d\d?", re.IGNORECASE)
SPLIT_WORD = re.compile(r"(?<![a-z])(train|val|test|query|probe|gallery)(ing|id|idation|set)?(?![a-z])")
# Subfolders that are named like a visit or a date are not people.
OCCASION_FOLDER = re.compile(
    r"(visit|track|tracklet|seq|sequence|day|clip|video)[ _-]*\d*|\d{4}-?\d\d-?\d\d.*", re.IGNORECASE
)


class UnclearLayoutError(ResightError):
    """A folder of pictures in which it cannot be told who is who."""


def check_folders_are_people(root: Path, paths: Sequence[tuple[str, ...]], named: Sequence[Sample]) -> None:
    """Refuse `root` if there is evidence that the folders in it are not one for each person.

    Args:
        paths: The parts of each picture's path below `root`, for the pictures that are in a folder.
        named: What those pictures' own names say, where they are named as in a published dataset.
    """
    folders = sorted({path[0] for path in paths})
    if len(folders) < 2:  # Training and scoring each refuse a single person, and say what to give instead.
        return
    if evidence := _named_otherwise(folders) or _shared_subfolders(paths) or _more_people(folders, named):
        shown = ", ".join(f"'{folder}'" for folder in folders[:3]) + (", …" if len(folders) > 3 else "")
        raise UnclearLayoutError(
            f"The folders in {root} ({shown}) do not look like one for each person: {evidence}. "
            "Put each person's pictures in one top-level folder, or list them in a CSV file "
            "with the columns path, identity and camera."
        )


def _named_otherwise(folders: Sequence[str]) -> str | None:
    if all(map(CAMERA_FOLDER.fullmatch, folders)):
        return "they are named like cameras"
    splits = {word and word[1] for word in (SPLIT_WORD.search(folder.lower()) for folder in folders)}
    if len(splits) > 1 and None not in splits:
        return "they are named like splits, which are called train, val, query, gallery and test here"
    return None


def _shared_subfolders(paths: Sequence[tuple[str, ...]]) -> str | None:
    """Both `ann/door` and `door/ann` repeat their inner names, but people outnumber places and days."""
    pairs = {(path[0], inner) for path in paths for inner in path[1:-1]}
    parents = Counter(inner for _, inner in pairs)
    shared = [
        name
        for name, count in sorted(parents.items())
        if count > 1 and not (CAMERA_FOLDER.fullmatch(name) or OCCASION_FOLDER.fullmatch(name))
    ]
    if len(shared) > len({path[0] for path in paths}):
        return f"they share {len(shared):,} folder names, such as '{shared[0]}', which may be the people"
    return None


def _more_people(folders: Sequence[str], named: Sequence[Sample]) -> str | None:
    """A number that is seen on two cameras is a person's. On one camera, it could be a track's."""
    cameras = defaultdict(set)
    for sample in named:
        cameras[sample.identity].add(sample.camera)
    people = sum(len(seen) > 1 for seen in cameras.values())
    return f"the pictures' names give {people:,} people" if people > len(folders) else None
