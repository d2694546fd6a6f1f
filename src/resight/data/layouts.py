"""Recognise the layout of a dataset's folder or file, and read it."""

import re
from dataclasses import replace
from pathlib import Path

from resight.data.folders import (
    PUBLISHED_FOLDERS,
    SPLIT_FOLDERS,
    read_labelled,
    read_split_folders,
    subfolders,
)
from resight.data.images import find_images
from resight.data.lists import cuhk_split_file, read_cuhk_export, read_mars, read_msmt
from resight.data.samples import JUNK, Dataset, Sample
from resight.data.spellings import camera_spellings, identity_spellings
from resight.data.splits import split_by_identity
from resight.data.table import read_table
from resight.errors import ResightError

RESEARCH_ONLY = "research only; see its authors' terms."
# The terms of published datasets, each under a pattern for the name of its layout or folder.
TERMS = {
    r"market.?1501.*": (
        "Market-1501 (Zheng et al., 2015): research only; no redistribution or commercial use."
    ),
    r"cuhk.?03.*": f"CUHK03 (Li et al., 2014): {RESEARCH_ONLY}",
    r"msmt.?17.*": f"MSMT17 (Wei et al., 2018): {RESEARCH_ONLY}",
    r"mars": f"MARS (Zheng et al., 2016): {RESEARCH_ONLY}",
    r"veri(.?776)?": f"VeRi (Liu et al., 2016): {RESEARCH_ONLY}",
    r"viper": f"VIPeR (Gray et al., 2007): {RESEARCH_ONLY}",
    r"grid": f"GRID (Loy et al., 2009): {RESEARCH_ONLY}",
    r"prid.?2011": f"PRID2011 (Hirzer et al., 2011): {RESEARCH_ONLY}",
    r"3dpes": f"3DPeS (Baltieri et al.): {RESEARCH_ONLY}",
    r"sarc3d": f"SARC3D (Baltieri et al.): {RESEARCH_ONLY}",
    r"caviar4reid": f"CAVIAR4REID (Cheng et al.): {RESEARCH_ONLY}",
}
# Its training split's pictures and identities, by which it is known in a folder of any name.
MARKET_TRAINING_SIZE = (12_936, 751)


def read_dataset(path: str | Path) -> Dataset:
    """Read a dataset in any known layout, splitting it by identity if it has no split."""
    root = Path(path)
    if not root.exists():
        raise ResightError(f"{root} does not exist. Give a dataset's folder or CSV file.")
    if root.is_dir():
        root = published_root(root) or root
    layout, found = _read(root)
    samples = [sample for sample in _spelled_alike(found) if sample.identity != JUNK]
    if not samples:
        raise ResightError(f"{root} holds no labelled pictures. Give a folder per identity, or a CSV file.")
    unsplit = not samples[0].split
    if unsplit:
        samples = split_by_identity(samples)
    return Dataset(root, layout, tuple(samples), len(found) - len(samples), unsplit, _terms(root, layout))


def published_root(folder: Path) -> Path | None:
    """`folder` if it is laid out in splits, or the one folder inside it that is, as after unpacking."""
    if _has_splits(folder):
        return folder
    inside = [child for child in subfolders(folder) if _has_splits(child)]
    # Beside other pictures, it is a person's folder that happens to hold one named like a split.
    if inside and any(find_images(child) for child in subfolders(folder) if child not in inside):
        return None
    if len(inside) > 1:
        raise ResightError(f"{folder} holds several datasets. Choose one: {', '.join(map(str, inside))}.")
    return inside[0] if inside else None


def _has_splits(folder: Path) -> bool:
    return (
        cuhk_split_file(folder).is_file()
        or any(child.name.lower() in SPLIT_FOLDERS for child in subfolders(folder))
        or (folder / "list_train.txt").is_file()
    )


def _read(root: Path) -> tuple[str, list[Sample]]:
    """The layout's name, and every sample, junk included."""
    if root.is_file():
        return "CSV", read_table(root)
    if (root / "list_train.txt").is_file():
        return "MSMT17", list(read_msmt(root))
    if cuhk_split_file(root).is_file():
        return "CUHK03-NP", list(read_cuhk_export(root))
    if not _has_splits(root):
        samples = read_labelled(root)
        flat = all(sample.path.parent == root for sample in samples)
        return "Market-style names" if flat else "folder per identity", samples
    folders = {child.name.lower() for child in subfolders(root)}
    if folders & {"bbox_train", "bbox_test"}:
        return "MARS", read_mars(root)
    if folders.isdisjoint(PUBLISHED_FOLDERS):
        _refuse_stray_folders(root)
    samples = read_split_folders(root)
    trained = [sample.identity for sample in samples if sample.split == "train"]
    if (len(trained), len(set(trained))) == MARKET_TRAINING_SIZE:
        return "Market-1501", samples
    return "CUHK03-NP" if root.resolve().name in ("detected", "labeled") else "split folders", samples


def _spelled_alike(samples: list[Sample]) -> list[Sample]:
    """The samples with one spelling for each identity and each camera."""
    identities = identity_spellings(sample.identity for sample in samples)
    cameras = camera_spellings(sample.camera for sample in samples)
    if all(written == kept for names in (identities, cameras) for written, kept in names.items()):
        return samples
    return [replace(s, identity=identities[s.identity], camera=cameras[s.camera]) for s in samples]


def _terms(root: Path, layout: str) -> str:
    """The terms of the published dataset that the layout, or the name of the file or its folder, shows."""
    root = root.resolve()
    names = (layout, root.stem, root.parent.name) if root.is_file() else (layout, root.name)
    for name in names:
        for pattern, terms in TERMS.items():
            if re.fullmatch(pattern, name, re.IGNORECASE):
                return terms
    return ""


def _refuse_stray_folders(root: Path) -> None:
    """Beside `test/`, a folder `alice/` could be a person or clutter. Neither guess is safe."""
    names = [child.name for child in subfolders(root)]
    if stray := [name for name in names if name.lower() not in SPLIT_FOLDERS]:
        split = next(name for name in names if name not in stray)
        raise ResightError(
            f"{root} holds both '{split}', which names a split, and '{stray[0]}', which does not. "
            "Move or rename one of them, or list the pictures in a CSV file."
        )
