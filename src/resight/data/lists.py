"""Published datasets whose split is in list files: MSMT17, and CUHK03 exported from its raw release."""

import re
from collections.abc import Iterator
from pathlib import Path

from resight.data.folders import named_sample
from resight.data.samples import Sample
from resight.errors import ResightError

MSMT_LISTS = {"train": "train", "val": "train", "query": "query", "gallery": "gallery"}
MSMT_LINE = re.compile(r"(?P<path>(?:[^_]+_){2}(?P<camera>\d+)_\S+)\s+(?P<identity>\d+)")


def read_msmt(root: Path) -> Iterator[Sample]:
    """Both releases. The validation list joins the training split, as in the published count of 32,621."""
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
    from scipy.io import loadmat, matlab  # Slow to import, and no other layout needs it.

    split_file = cuhk_split_file(folder)
    try:
        config = loadmat(split_file, squeeze_me=True)
        names = {
            split: config["filelist"][config[f"{split}_idx"] - 1] for split in ("train", "query", "gallery")
        }
    except (OSError, ValueError, LookupError, matlab.MatReadError) as error:
        raise ResightError(f"{split_file} is damaged ({error}). Download the split file again.") from error
    for split, listed in names.items():
        for name in listed:
            if not (sample := named_sample(folder / name, split)):
                raise ResightError(f"{split_file} lists '{name}', not a CUHK03 name. Use the published file.")
            yield sample
