"""Published datasets whose split is in list files: MSMT17, MARS, and exports of CUHK03's raw release."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from resight.data.folders import named_sample, read_split_folders
from resight.data.samples import Sample
from resight.errors import ResightError

MSMT_LISTS = {"train": "train", "val": "train", "query": "query", "gallery": "gallery"}
MSMT_LINE = re.compile(r"(?P<path>(?:[^_]+_){2}(?P<camera>\d+)_\S+)\s+(?P<identity>\d+)")


def read_msmt(root: Path) -> Iterator[Sample]:
    """Read either release. The validation list joins the training split, as in the published counts."""
    for name, split in MSMT_LISTS.items():
        side = "train" if split == "train" else "test"
        folder = root / side if (root / side).is_dir() else root / f"mask_{side}_v2"
        listing = root / f"list_{name}.txt"
        if not listing.is_file() or not folder.is_dir():
            raise ResightError(f"{root} lacks {listing.name} or the folder '{side}'. Unpack MSMT17 whole.")
        for number, line in enumerate(listing.read_text("utf-8-sig", errors="replace").splitlines(), 1):
            if match := MSMT_LINE.fullmatch(line.strip()):
                # Both sides number their people from 0, though they share nobody.
                identity = f"{side}-{int(match['identity'])}"
                yield Sample(folder / match["path"], identity, str(int(match["camera"])), split)
            elif line.strip():
                raise ResightError(
                    f"{listing}, line {number} is not a path and an identity, "
                    "like '0000/0000_000_01_0303morning_0015_0.jpg 0'. Restore the published file."
                )


def cuhk_split_file(folder: Path) -> Path:
    """Where the CUHK03-NP split of `images_detected` or `images_labeled` lies: beside that folder."""
    folder = folder.resolve()
    return folder.parent / f"cuhk03_new_protocol_config_{folder.name.removeprefix('images_')}.mat"


def read_cuhk_export(folder: Path) -> Iterator[Sample]:
    """Read the pictures that the CUHK03-NP split file beside `folder` lists."""
    split_file = cuhk_split_file(folder)
    with _matlab_arrays(split_file) as config:
        names = {
            split: config["filelist"][config[f"{split}_idx"] - 1] for split in ("train", "query", "gallery")
        }
    for split, listed in names.items():
        for name in listed:
            if not (sample := named_sample(folder / name, split)):
                raise ResightError(f"{split_file} lists '{name}', not a CUHK03 name. Use the published file.")
            yield sample


def read_mars(root: Path) -> list[Sample]:
    """Read MARS. With its folder `info`, the listed tracklets are the queries, and otherwise all are.

    As in the authors' evaluation code, a query tracklet is in the gallery too.
    """
    samples = read_split_folders(root)
    if not (root / "info").is_dir():
        return samples
    queries = _mars_queries(root / "info")
    tested = [sample for sample in samples if sample.split == "test"]
    if missing := queries - {sample.path.name for sample in tested}:
        raise ResightError(f"{root} lacks {min(missing)}, which 'info' lists as a query. Unpack MARS whole.")
    tracks = {(s.identity, s.camera, s.track) for s in tested if s.path.name in queries}
    return [
        *(sample for sample in samples if sample.split != "test"),
        *(replace(s, split="query") for s in tested if (s.identity, s.camera, s.track) in tracks),
        *(replace(sample, split="gallery") for sample in tested),
    ]


def _mars_queries(info: Path) -> set[str]:
    """The file name of each query tracklet's first frame. MATLAB counts from 1."""
    for name in ("query_IDX.mat", "tracks_test_info.mat", "test_name.txt"):
        if not (info / name).is_file():
            raise ResightError(f"{info} lacks {name}. Copy the whole folder from MARS's evaluation code.")
    frames = (info / "test_name.txt").read_text("utf-8-sig", errors="replace").split()
    with _matlab_arrays(info / "query_IDX.mat") as arrays:
        rows = np.ravel(arrays["query_IDX"]).astype(int) - 1
    with _matlab_arrays(info / "tracks_test_info.mat") as arrays:
        return {frames[int(first) - 1] for first in arrays["track_test_info"][rows, 0]}


@contextmanager
def _matlab_arrays(path: Path) -> Iterator[dict[str, Any]]:
    """The arrays of a `.mat` file. A missing name or index inside the block is blamed on the file."""
    from scipy.io import loadmat, matlab  # Slow to import, and most layouts do not need it.

    try:
        yield loadmat(path, squeeze_me=True)
    except (OSError, ValueError, LookupError, matlab.MatReadError) as error:
        raise ResightError(f"{path} is damaged ({error}). Download the split file again.") from error
