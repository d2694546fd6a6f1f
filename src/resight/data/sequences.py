"""Videos that are kept as a folder of numbered pictures, as MOTChallenge publishes them."""

import configparser
import math
from pathlib import Path

from resight.data.images import SUFFIXES
from resight.errors import ResightError

FRAMES_FOLDER = "img1"
DEFAULT_RATE = 25.0


def sequence_frames(folder: Path) -> dict[int, Path]:
    """The pictures of a sequence folder, or of its `img1`, in order and by frame number from 1.

    The result is empty for any other folder.
    """
    inner = folder if folder.name == FRAMES_FOLDER else folder / FRAMES_FOLDER
    try:
        pictures = [p for p in inner.iterdir() if p.suffix.lower() in SUFFIXES and not p.name.startswith(".")]
    except OSError:
        return {}
    if not all(picture.stem.isdecimal() for picture in pictures):
        return {}
    frames = sorted((int(picture.stem), picture) for picture in pictures)
    shift = 1 if frames and frames[0][0] == 0 else 0
    return {number + shift: picture for number, picture in frames}


def sequence_rate(folder: Path) -> float:
    """Frames a second, from `seqinfo.ini` where there is one."""
    file = (folder.parent if folder.name == FRAMES_FOLDER else folder) / "seqinfo.ini"
    info = configparser.ConfigParser()
    try:
        info.read(file, encoding="utf-8-sig")
        rate = info.getfloat("Sequence", "frameRate", fallback=DEFAULT_RATE)
    except configparser.Error, ValueError:
        rate = math.nan
    if not 0 < rate < math.inf:
        raise ResightError(f"{file} gives no frame rate. Write a line such as frameRate=25 under [Sequence].")
    return rate
