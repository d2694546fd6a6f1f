"""The embeddings file: vectors, and what is known about each, in a `.npz` without pickles."""

import json
import zipfile
import zlib
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from resight.arrays import BoolArray, FloatArray, TextArray
from resight.errors import ResightError, blamed_on, refuse_near_misses
from resight.formats.atomic import atomic_path
from resight.formats.model_info import Part
from resight.formats.versions import FORMAT_VERSIONS, check_version

LABELS = ("paths", "identities", "cameras", "splits", "tracks", "digests")
OUTPUT_PREFIX = "output_"
# Squared distances between larger values overflow float32.
LARGEST_VALUE = 1e15


@dataclass(frozen=True, eq=False)
class Embeddings:
    """Vectors, and what is known about the picture behind each.

    Attributes:
        vectors: Shape (N, D), float32, not normalised.
        paths, identities, cameras, splits: Text, shape (N,), or None where unknown. Numbers and lists are
            converted to that.
        digests: A hash of each picture's pixels, which tells a copy from another picture.
        fingerprint, parts: Of the model that made the vectors.
        outputs: The model's other outputs by name, such as `gate`, each with N rows.
        skipped: A message for each file that could not be read. Not stored.
        tracks: Like `cameras`. Rows with the same identity, camera and track are frames of one track.
    """

    vectors: FloatArray
    paths: TextArray | None = None
    identities: TextArray | None = None
    cameras: TextArray | None = None
    splits: TextArray | None = None
    digests: TextArray | None = None
    fingerprint: str | None = None
    parts: tuple[Part, ...] = ()
    outputs: dict[str, FloatArray] = field(default_factory=dict)
    skipped: tuple[str, ...] = ()
    tracks: TextArray | None = None

    def __post_init__(self) -> None:
        vectors = np.asarray(self.vectors)
        if vectors.dtype not in (np.float32, np.float64):
            vectors = vectors.astype(np.float32)
        object.__setattr__(self, "vectors", vectors)
        for name, labels in self._labels().items():
            object.__setattr__(self, name, _text(labels))
        self._check()

    def _check(self) -> None:
        if self.vectors.ndim != 2 or not self.vectors.size:
            raise ResightError(f"'embeddings' has shape {self.vectors.shape}. Give one row per picture.")
        for name, column in (self._labels() | self.outputs).items():
            if column.shape[:1] != self.vectors.shape[:1]:
                raise ResightError(
                    f"'{name}' has shape {column.shape}, for {len(self.vectors)} vectors. Give one for each."
                )
        usable = (self.vectors.max(axis=1) < LARGEST_VALUE) & (self.vectors.min(axis=1) > -LARGEST_VALUE)
        if not usable.all():
            row = int(np.argmin(usable))
            name = "" if self.paths is None else f" ({self.paths[row]})"
            raise ResightError(
                f"row {row}{name} holds NaN, infinity or a value past {LARGEST_VALUE:g}; "
                f"{np.count_nonzero(~usable)} of {len(usable)} rows do. Embed those pictures again."
            )

    @property
    def has_tracks(self) -> bool:
        """Whether any row is a frame of a track."""
        return self.tracks is not None and bool((self.tracks != "").any())

    def _labels(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in LABELS if getattr(self, name) is not None}

    def rows(self, keep: BoolArray) -> Embeddings:
        """The rows at which `keep` is true."""
        if keep.all():
            return self
        labels = {name: column[keep] for name, column in self._labels().items()}
        outputs = {name: rows[keep] for name, rows in self.outputs.items()}
        return replace(self, vectors=self.vectors[keep], outputs=outputs, **labels)

    def save(self, path: str | Path) -> None:
        """Write a `.npz` file, which replaces any older one in a single step."""
        arrays = self._labels()
        arrays.update({OUTPUT_PREFIX + name: rows for name, rows in self.outputs.items()})
        if self.fingerprint:
            arrays |= {"fingerprint": self.fingerprint, "parts": json.dumps(self.parts)}
        with atomic_path(Path(path)) as scratch, scratch.open("wb") as file:
            np.savez(file, embeddings=self.vectors, format_version=FORMAT_VERSIONS["embeddings"], **arrays)

    @classmethod
    def load(cls, path: str | Path) -> Embeddings:
        """Read a `.npz` file that `save` or `numpy.savez` wrote."""
        path = Path(path)
        arrays = _read_arrays(path)
        try:
            check_version(path, "embeddings", int(arrays.get("format_version", 1)))
            labels: dict[str, Any] = {name: _text(arrays[name]) for name in LABELS if name in arrays}
            parts = tuple(Part(*part) for part in json.loads(str(arrays.get("parts", "[]"))))
        except (ValueError, TypeError) as error:
            raise ResightError(
                f"{path}: its labels, 'parts' or 'format_version' cannot be read ({error}). "
                "docs/formats.md says what each holds."
            ) from error
        if "embeddings" not in arrays or arrays["embeddings"].dtype.kind not in "fiu":
            raise ResightError(
                f"{path} has no numeric array named 'embeddings'; it holds: {', '.join(arrays)}. "
                "Save the vectors under that name."
            )
        with blamed_on(path):
            refuse_near_misses(arrays, "cameras", "splits", "tracks")
            return cls(
                arrays["embeddings"].astype(np.float32, copy=False),
                fingerprint=str(arrays.get("fingerprint", "")) or None,
                parts=parts,
                outputs={
                    name.removeprefix(OUTPUT_PREFIX): rows
                    for name, rows in arrays.items()
                    if name.startswith(OUTPUT_PREFIX)
                },
                **labels,
            )


def stored_fingerprint(path: Path) -> str | None:
    """The fingerprint of the model that made an embeddings file, read without its vectors."""
    return str(_read_arrays(path, only=("fingerprint",)).get("fingerprint", "")) or None


def _text(column: Any) -> TextArray:
    """Labels as a flat text array. Whole numbers saved as floats, as MATLAB does, lose their `.0`."""
    column = np.asarray(column)
    if column.dtype.kind == "O":  # As from pandas, where one column can mix text, numbers and None.
        return np.array(["" if label is None else _text(label)[0] for label in column.ravel()], dtype=str)
    if column.dtype.kind == "f":
        column = np.where(np.isnan(column), "", np.strings.mod("%.17g", column))
    elif column.dtype.kind == "S":
        column = np.strings.decode(column)
    return np.asarray(column, dtype=str).ravel()


def _read_arrays(path: Path, only: Collection[str] = ()) -> dict[str, Any]:
    if not path.is_file():
        raise ResightError(f"{path} does not exist. Check the path, or write it with `resight embed`.")
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            return {name: archive[name] for name in archive if name in only or not only}
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise ResightError(
            f"{path} is not a readable embeddings file ({error}). Write it with `resight embed`, "
            "or with numpy.savez from numeric and string arrays; pickled objects are never loaded."
        ) from error
