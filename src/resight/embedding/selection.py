"""Move a model to another device, once trial pictures show that it gives the same vectors there."""

import time
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path

import numpy as np

from resight.arrays import FloatArray, Pixels
from resight.embedding.devices import ACCELERATORS, DeviceUnavailable, not_available
from resight.embedding.model import Model
from resight.embedding.runtime import Runtime
from resight.errors import ResightError
from resight.formats.model_info import ModelInfo
from resight.progress import log

# For a device's name, a way to open the network for each installed library that can reach that device.
Openers = Callable[[str], Iterator[Callable[[], Runtime]]]

# How far a vector may lie from the CPU's, as a share of its length. An int8 network needs the most, a
# cosine of 0.99, since no two runtimes round its activations alike.
TOLERANCES = {"int8": 0.14, "fp16": 0.02, "fp32": 0.02}
TRIAL_PICTURES = 8
# `auto` leaves the CPU only for a device that is this many times as fast, so that noise does not decide.
WORTH_MOVING = 1.15
# Starting another device takes a second or more. The CPU takes about as long for this much work, counted
# as the model's bytes times the pixels that it is given.
LONG_JOB = 8e13


@cache
def trial_pictures() -> list[Pixels]:
    """Drawn figures, which give a network's activations about the range that people do."""
    from resight.data.figures import invent, photograph  # A search on the CPU never needs these.

    random = np.random.default_rng(0)
    figures = (invent(number, random) for number in range(TRIAL_PICTURES))
    return [np.asarray(photograph(figure, number % 4 + 1, random)) for number, figure in enumerate(figures)]


def relative_error(found: FloatArray, wanted: FloatArray) -> float:
    """The largest distance between two matching rows, as a share of the wanted row's length."""
    lengths = np.maximum(np.linalg.norm(wanted, axis=1), 1e-12)
    return float((np.linalg.norm(found - wanted, axis=1) / lengths).max())


def long_job(path: Path, info: ModelInfo) -> int:
    """From how many pictures it pays to start another device. For the bundled model, about 500."""
    return round(LONG_JOB / (path.stat().st_size * info.size[0] * info.size[1]))


def checked_runtime(device: str, cpu: Runtime, info: ModelInfo, openers: Openers) -> Runtime:
    """The network on `device`, unless it cannot run there or its vectors are not those of `cpu`."""
    failure: ResightError = not_available(device)
    for open_runtime in openers(device):
        try:
            runtime = open_runtime()
            _check_agreement(runtime, cpu, info)
        except ResightError as error:
            failure = error
        else:
            return runtime
    raise failure


def fastest_runtime(cpu: Runtime, info: ModelInfo, openers: Openers) -> Runtime:
    """The first accelerator that gives the vectors of `cpu` in less time, or else `cpu` itself."""
    for device in ACCELERATORS:
        try:
            if next(openers(device), None) is None:
                continue
            runtime = checked_runtime(device, cpu, info, openers)
            if _is_faster(runtime, cpu, info):
                return runtime
        except Exception as error:  # No fault in a library that the user did not ask for may end the job.
            log.info("The device %s is not used. %s", device, error)
    return cpu


def _check_agreement(runtime: Runtime, cpu: Runtime, info: ModelInfo) -> None:
    found, wanted = (Model(each, info).embed(trial_pictures()) for each in (runtime, cpu))
    error, allowed = relative_error(found, wanted), TOLERANCES[info.precision]
    if not error <= allowed:
        raise DeviceUnavailable(
            f"On {runtime.device}, the model's vectors differ from the CPU's by {error:.1%} of their length, "
            f"past the {allowed:.0%} that lets them share a store. Choose another device, such as cpu."
        )


def _is_faster(runtime: Runtime, cpu: Runtime, info: ModelInfo) -> bool:
    """Compare each side's best round. They take turns, so that a busy machine slows them alike."""
    pictures = trial_pictures() * -(-2 * cpu.threads // TRIAL_PICTURES)

    def seconds(side: Runtime) -> float:
        began = time.perf_counter()
        Model(side, info).embed(pictures)
        return time.perf_counter() - began

    there = here = np.inf
    for _ in range(3):
        there, here = min(there, seconds(runtime)), min(here, seconds(cpu))
        if there * 3 < here:  # No noise explains that, and a large model is slow on the CPU.
            break
    return there * WORTH_MOVING < here
