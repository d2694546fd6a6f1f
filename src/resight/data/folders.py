"""Datasets whose labels are in the names of folders and files."""

import re
from collections.abc import Iterator
from pathlib import Path

from resight.data.images import find_images
from resight.data.samples import SPLITS, Sample
from resight.errors import ResightError

SPLIT_FOLDERS = {"bounding_box_train": "train", "bounding_box_test": "gallery"} | {s: s for s in SPLITS}

# Market-1501 and CUHK03-NP: 0810_c4s4_037210_01.jpg, 0001_c1_1.png
MARKET_NAME = re.compile(r"(?P<identity>-1|[^_]+)_c(?P<camera>\d+)(?=s\d|[_.]|$)", re.IGNORECASE)
# Exports of CUHK03's raw release: camera pair, person, view, image, as in 1_001_1_01.png
CUHK_NAME = re.compile(r"(?P<identity>\d_\d{3})_(?P<camera>[12])_\d\d\.")
EXPORTED_NAME = re.compile(r"t([0-9a-f]{16})_")
CAMERA_IN_NAME = re.compile(r"(?:^|_)c(\d+)(?=s\d|[_.]|$)", re.IGNORECASE)


def subfolders(folder: Path) -> list[Path]:
    return sorted(p for p in folder.iterdir() if p.is_dir() and not p.name.startswith((".", "__MACOSX")))


def camera_in_name(path: Path) -> str:
    """The camera in a name such as `c2_0001.jpg`, or empty text."""
    match = CAMERA_IN_NAME.search(path.name)
    return str(int(match[1])) if match else ""


def exported_item(path: Path) -> str | None:
    """The id of the store item that `gallery export` wrote this crop from, if its name gives one.

    >>> exported_item(Path("ann/t0123456789abcdef_c2_0.png")), exported_item(Path("ann/1.png"))
    ('0123456789abcdef', None)
    """
    match = EXPORTED_NAME.match(path.name)
    return match[1] if match else None


def named_sample(path: Path, split: str = "") -> Sample | None:
    """The sample that a Market-style file name describes.

    >>> named_sample(Path("0007_c12s1_000151_01.jpg")).camera
    '12'
    """
    match = MARKET_NAME.match(path.name) or CUHK_NAME.match(path.name)
    return Sample(path, match["identity"], str(int(match["camera"])), split) if match else None


def read_split_folders(root: Path) -> list[Sample]:
    """Folders named for splits, as in Market-1501. Empty if `root` has none."""
    return [
        sample
        for folder in subfolders(root)
        if (split := SPLIT_FOLDERS.get(folder.name.lower()))
        for sample in read_labelled(folder, split)
    ]


def read_labelled(folder: Path, split: str = "") -> Iterator[Sample]:
    """A folder per identity, or pictures with Market-style names."""
    for path in find_images(folder):
        identity, *below = path.relative_to(folder).parts
        if below:
            yield Sample(path, identity, camera_in_name(path), split)
        elif sample := named_sample(path, split):
            yield sample
        else:
            raise ResightError(
                f"{path} has no identity. Move it into a folder named for the person, "
                "or name it like 0007_c2_01.jpg (identity 0007, camera 2)."
            )
