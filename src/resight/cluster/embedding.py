"""Embed files on a cluster's workers."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import cast

import numpy as np

from resight.arrays import FloatArray
from resight.cluster.models import Models, SentFile
from resight.cluster.pool import Task, TaskFailed, worker_pool
from resight.data.images import Picture
from resight.embedding.devices import check_device
from resight.embedding.files import load
from resight.embedding.model import Model, OnError
from resight.errors import ResightError
from resight.progress import progress_bar

PICTURES_PER_TASK = 256


class ClusterModel(Model):
    """A model that embeds picture files on the cluster to which this process is connected."""

    def __init__(self, file: Path, device: str):
        check_device(device)
        self._here, self._file, self._workers_device = load(file, device="cpu"), file, device
        self.info = self._here.info

    def outputs(
        self, pictures: Iterable[Picture], on_error: OnError | None = None, expected: int = 0
    ) -> dict[str, FloatArray]:
        paths = list(cast(Iterable[Path], pictures))
        files = [str(path.resolve()) for path in paths]
        tasks = [
            Task(_embed, files[first : first + PICTURES_PER_TASK], lambda file: [file])
            for first in range(0, len(files), PICTURES_PER_TASK)
        ]
        models = {"model": lambda: SentFile.read(self._file)}
        parts, done = list[dict[str, FloatArray]](), 0
        with (
            worker_pool(len(tasks), models, self._workers_device) as pool,
            progress_bar("Embedding", len(paths)) as show,
        ):
            for task, result in pool.map(tasks):
                outputs, faults = ({}, {0: str(result)}) if isinstance(result, TaskFailed) else result
                for number, message in faults.items():
                    error = ResightError(message.replace(files[done + number], str(paths[done + number])))
                    if on_error is None:
                        raise error
                    on_error(paths[done + number], error)
                if len(faults) < len(task.inputs):
                    parts.append(outputs)
                show(done := done + len(task.inputs), "")
        if not parts:
            return self._here.outputs([])
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _embed(
    models: Models, files: Sequence[str]
) -> Iterator[tuple[tuple[dict[str, FloatArray], dict[int, str]], bool]]:
    """On a worker: the readable files' outputs, and a message for each of the others by its number."""
    faults: dict[Picture, str] = {}
    outputs = models.model.outputs(files, on_error=lambda file, error: faults.update({file: str(error)}))
    yield (outputs, {number: faults[file] for number, file in enumerate(files) if file in faults}), True
