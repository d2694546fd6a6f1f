"""A run folder: what was asked for, how far it has come, and its results."""

import json
import pickle
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import tomli_w
import torch
from filelock import FileLock, Timeout

from resight.embedding.files import PACKAGED, maker_of
from resight.errors import ResightError, first_few
from resight.formats.atomic import atomic_path, check_output_folder, write_text
from resight.formats.versions import FORMAT_VERSIONS, check_version
from resight.recipes.files import as_tables, flatten, resolve_recipe
from resight.recipes.schema import Recipe
from resight.training.data.augmentation import IMAGENET, Normalisation
from resight.training.distributed import SINGLE_PROCESS, Distributed

RECORD = "run.json"
RECIPE = "recipe.toml"
CHECKPOINT = "checkpoint.pt"
METRICS = "metrics.jsonl"
LOCK = ".lock"
# These suit the hardware, which may change while a run is paused.
SPEED_ONLY = ("optimizer.compile", "optimizer.cuda_graph", "optimizer.winograd")


@dataclass(frozen=True)
class RunRecord:
    """What `run.json` says of a run, beside its recipe.

    Attributes:
        inputs: Names or hashes of what the recipe does not state, such as the training pictures.
        code: Hashes of a user's own network and loss. One that a run did not record is not compared.
    """

    datasets: list[Path]
    inputs: dict[str, str]
    normalisation: Normalisation
    code: dict[str, str] = field(default_factory=dict)


@dataclass
class Position:
    """How far a run has come. `seconds` counts training steps only; `history` is the lines of its metrics."""

    step: int = 0
    seconds: float = 0.0
    history: list[dict[str, Any]] = field(default_factory=list)


@dataclass(frozen=True)
class Run:
    """A run folder, with its record, recipe and checkpoint."""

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
    def claimed(self, distributed: Distributed = SINGLE_PROCESS) -> Iterator[None]:
        """Hold the folder for training. The caller's own random numbers are left as they were."""
        gpus = [torch.cuda.current_device()] if torch.cuda.is_available() else []
        with self._locked() if distributed.is_main else nullcontext(), torch.random.fork_rng(gpus):
            yield

    @contextmanager
    def _locked(self) -> Iterator[None]:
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

    def record(self) -> RunRecord:
        path = self.folder / RECORD
        try:
            values = json.loads(path.read_bytes())
        except ValueError as error:
            raise ResightError(
                f"{path} is damaged ({error}). Restore it, or train in a new folder."
            ) from error
        check_version(path, "run", values["format_version"])
        return RunRecord(
            [Path(each) for each in [values["dataset"], *values.get("further_datasets", [])]],
            values["inputs"],
            Normalisation(*map(tuple, values.get("normalisation", IMAGENET))),
            values.get("code", {}),
        )

    def datasets(self) -> list[Path]:
        """Those of the run's datasets that are still where they were. Empty if this is not a run."""
        paths = self.record().datasets if (self.folder / RECORD).is_file() else []
        return [path for path in paths if path.exists()]

    def source(self, role: str, source: str | Path) -> str | Path:
        """The `starting model` or `teacher` to use. A run that began under an earlier `bundled` keeps it."""
        return maker_of(self.record().inputs.get(role), source) if self.started else source

    @property
    def started(self) -> bool:
        return (self.folder / CHECKPOINT).exists()

    def begin(
        self, recipe: Recipe, record: RunRecord, distributed: Distributed = SINGLE_PROCESS
    ) -> RunRecord:
        """Write down what the run is; or, if it has started, refuse to go on as something else.

        Returns the record that holds. A run that has started keeps its normalisation.
        """
        if self.started:
            before = self.record()
            self._refuse_changes(before, recipe, record)
            record = replace(record, normalisation=before.normalisation)
        distributed.barrier()
        if distributed.is_main:
            first, *further = (str(path.resolve()) for path in record.datasets)
            values = {
                "format_version": FORMAT_VERSIONS["run"],
                "dataset": first,
                "further_datasets": further,
                "inputs": record.inputs,
                "normalisation": record.normalisation,
                "code": record.code,
            }
            write_text(self.folder / RECORD, json.dumps(values, indent=2))
            write_text(self.folder / RECIPE, tomli_w.dumps(as_tables(recipe)))
        return record

    def _refuse_changes(self, earlier: RunRecord, recipe: Recipe, record: RunRecord) -> None:
        earlier_recipe = resolve_recipe(self.folder / RECIPE)
        before = earlier.inputs | record.code | earlier.code | flatten(as_tables(earlier_recipe))
        now = record.inputs | earlier.code | record.code | flatten(as_tables(recipe))
        # A packaged model is known by its fingerprint, since a later release may give it another name.
        packaged = {before["network.weights"], now["network.weights"]} <= PACKAGED.keys()
        ignored = {*SPEED_ONLY, "network.weights"} if packaged else SPEED_ONLY
        keys = [key for key in before | now if before.get(key) != now.get(key) and key not in ignored]
        if changes := [f"{key}: {before.get(key, 'unset')} → {now.get(key, 'unset')}" for key in keys]:
            raise ResightError(
                f"{self.folder} was started with other settings. Repeat those, as with "
                f"--recipe {self.folder / RECIPE}, or choose a new --out "
                f"(with --from, to build on its model):{first_few(changes, 30)}"
            )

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
