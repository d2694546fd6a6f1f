"""A run folder: what was asked for, how far it has come, and its results."""

import json
import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import tomli_w
import torch
from filelock import FileLock, Timeout

from resight.errors import ResightError, first_few
from resight.formats.atomic import atomic_path, check_output_folder, write_text
from resight.formats.versions import FORMAT_VERSIONS, check_version
from resight.recipes.files import as_tables, flatten, resolve_recipe
from resight.recipes.schema import Recipe

RECORD, RECIPE, CHECKPOINT, METRICS, LOCK = (
    "run.json",
    "recipe.toml",
    "checkpoint.pt",
    "metrics.jsonl",
    ".lock",
)
# These suit the hardware, which may change while a run is paused.
SPEED_ONLY = ("optimizer.compile", "optimizer.cuda_graph")


@dataclass
class Position:
    """How far a run has come. `seconds` counts training steps only; `history` is the lines of its metrics."""

    step: int = 0
    seconds: float = 0.0
    history: list[dict[str, Any]] = field(default_factory=list)


@dataclass(frozen=True)
class Run:
    folder: Path

    def check_usable(self) -> None:
        """Refuse a folder in which something would be overwritten."""
        check_output_folder(self.folder, "a run", lambda _: (self.folder / RECORD).exists())
        if not self.started and any(self.folder.glob("model.*")):
            raise ResightError(
                f"{self.folder} holds a model but no checkpoint, so training there would overwrite it. "
                "Choose a new --out (with --from, to build on that model)."
            )

    @contextmanager
    def claimed(self) -> Iterator[None]:
        self.folder.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self.folder / LOCK).acquire(timeout=0)
        except Timeout:
            raise ResightError(
                f"Another process is training in {self.folder}. Wait, or choose another --out."
            ) from None
        with lock:
            for scratch in self.folder.glob(".*.partial"):
                scratch.unlink()
            yield

    def record(self) -> dict[str, Any]:
        path = self.folder / RECORD
        try:
            record: dict[str, Any] = json.loads(path.read_bytes())
        except ValueError as error:
            raise ResightError(
                f"{path} is damaged ({error}). Restore it, or train in a new folder."
            ) from error
        check_version(path, "run", record["format_version"])
        return record

    def dataset(self) -> Path | None:
        """Where the run's dataset is, if this is a run and it is still there."""
        path = Path(self.record()["dataset"]) if (self.folder / RECORD).is_file() else None
        return path if path and path.exists() else None

    @property
    def started(self) -> bool:
        return (self.folder / CHECKPOINT).exists()

    def begin(self, recipe: Recipe, dataset: Path, inputs: dict[str, str]) -> None:
        """Write down what the run is; or, if it has started, refuse to go on as something else.

        Args:
            inputs: Digests of what the recipe does not name, such as the pictures.
        """
        if self.started:
            before = self.record()["inputs"] | flatten(as_tables(resolve_recipe(self.folder / RECIPE)))
            now = inputs | flatten(as_tables(recipe))
            keys = [key for key in before | now if before.get(key) != now.get(key) and key not in SPEED_ONLY]
            if changes := [f"{key}: {before.get(key, 'unset')} → {now.get(key, 'unset')}" for key in keys]:
                raise ResightError(
                    f"{self.folder} was started with other settings. Repeat those, or choose a new --out "
                    f"(with --from, to build on its model):{first_few(changes, 30)}"
                )
        record = {
            "format_version": FORMAT_VERSIONS["run"],
            "dataset": str(dataset.resolve()),
            "inputs": inputs,
        }
        write_text(self.folder / RECORD, json.dumps(record, indent=2))
        write_text(self.folder / RECIPE, tomli_w.dumps(as_tables(recipe)))

    def save(self, state: dict[str, Any], position: Position) -> None:
        with atomic_path(self.folder / CHECKPOINT) as scratch, scratch.open("wb") as file:
            torch.save({"learner": state, "position": vars(position)}, file)
        write_text(self.folder / METRICS, "".join(json.dumps(line) + "\n" for line in position.history))

    def restore(self) -> tuple[dict[str, Any], Position]:
        path = self.folder / CHECKPOINT
        try:
            checkpoint = torch.load(path, map_location="cpu", weights_only=True)
        except (RuntimeError, OSError, EOFError, pickle.UnpicklingError) as error:
            raise ResightError(
                f"{path} is damaged. Restore it, or delete it to start the run again."
            ) from error
        return checkpoint["learner"], Position(**checkpoint["position"])
