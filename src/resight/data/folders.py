"""Datasets whose labels are in the names of folders and files."""

import re
from pathlib import Path

from resight.data.images import find_images
from resight.data.nesting import UnclearLayoutError, check_folders_are_people
from resight.data.samples import SPLITS, Sample

# The split folders of Market-1501 and CUHK03-NP, of MARS, and of VeRi. These datasets have other folders too.
PUBLISHED_FOLDERS = {
    "bounding_box_train": "train",
    "bounding_box_test": "gallery",
    "bbox_train": "train",
    "bbox_test": "test",
    "image_train": "train",
    "image_query": "query",
    "image_test": "gallery",
}
SPLIT_FOLDERS = PUBLISHED_FOLDERS | {split: split for split in SPLITS}

# Market-1501 and CUHK03-NP: 0810_c4s4_037210_01.jpg, 0001_c1_1.png
MARKET_NAME = re.compile(r"(?P<identity>-1|[^_]+)_c(?P<camera>\d+)(?=s\d|[_.]|$)", re.IGNORECASE)
# Exports of CUHK03's raw release: camera pair, person, view, image, as in 1_001_1_01.png
CUHK_NAME = re.compile(r"(?P<identity>\d_\d{3})_(?P<camera>[12])_\d\d\.")
# MARS: person, camera, tracklet, frame, as in 0065C1T0002F016.jpg
MARS_NAME = re.compile(r"(?P<identity>\d{4}|00-1)C(?P<camera>\d+)T(?P<track>\d+)F\d+\.", re.IGNORECASE)
# Names whose first field is a person's number, even inside a folder. A longer number is a date or a frame.
NUMBERED_NAME = re.compile(r"\d{1,5}(_c\d+(s\d+)?_|C\d+T)", re.IGNORECASE)
EXPORTED_NAME = re.compile(r"[/\\]t([0-9a-f]{16})_[^/\\]*$")
CAMERA_IN_NAME = re.compile(r"(?:^|_)c(?P<camera>\d+)(?=s\d|[_.]|$)", re.IGNORECASE)


def subfolders(folder: Path) -> list[Path]:
    """The folders directly inside `folder`, sorted, without hidden ones."""
    return sorted(p for p in folder.iterdir() if p.is_dir() and not p.name.startswith((".", "__MACOSX")))


def camera_in_name(path: Path) -> str:
    """The camera in a name such as `c2_0001.jpg` or `0065C2T0002F016.jpg`, or empty text."""
    match = CAMERA_IN_NAME.search(path.name) or MARS_NAME.match(path.name)
    return str(int(match["camera"])) if match else ""


def exported_item(path: str | Path) -> str | None:
    """The id of the store item that `gallery export` wrote this crop from, if its name gives one.

    >>> exported_item(Path("ann/t0123456789abcdef_c2_0.png")), exported_item(Path("ann/1.png"))
    ('0123456789abcdef', None)
    """
    match = EXPORTED_NAME.search(f"/{path}")
    return match[1] if match else None


def named_sample(path: Path, split: str = "") -> Sample | None:
    """The sample that a file name in the style of Market-1501, CUHK03 or MARS describes, or None.

    >>> named_sample(Path("0007_c12s1_000151_01.jpg")).camera, named_sample(Path("0007C1T0002F016.jpg")).track
    ('12', '0002')
    """
    name = path.name
    if not (match := MARKET_NAME.match(name) or CUHK_NAME.match(name) or MARS_NAME.match(name)):
        return None
    track = match.groupdict().get("track", "")
    return Sample(path, match["identity"], str(int(match["camera"])), split, track)


def read_split_folders(root: Path) -> list[Sample]:
    """The samples in folders that are named for splits, as in Market-1501. Empty if `root` has none."""
    return [
        sample
        for folder in subfolders(root)
        if (split := SPLIT_FOLDERS.get(folder.name.lower()))
        for sample in read_labelled(folder, split)
    ]


def read_labelled(folder: Path, split: str = "") -> list[Sample]:
    """The samples in a folder that holds a folder per identity, or pictures with Market-style names."""
    samples, nested, numbered = [], [], []
    depth = len(folder.parts)
    for path in find_images(folder):
        below, named = path.parts[depth:], named_sample(path, split)
        if len(below) > 1:
            nested.append(below)
            track = named.track if named else ""
            samples.append(Sample(path, below[0], camera_in_name(path), split, track))
            if named and NUMBERED_NAME.match(path.name):
                numbered.append(named)
        elif named:
            samples.append(named)
        else:
            raise UnclearLayoutError(
                f"{path} has no identity. Move it into a folder named for the person, "
                "or name it like 0007_c2_01.jpg (identity 0007, camera 2)."
            )
    check_folders_are_people(folder, nested, numbered)
    return samples
