"""Move a model to another device, once trial pictures show that it gives the same vectors there."""

import time
from collections.abc import Callable, Iterator
from functools import cache

import numpy as np

from resight.arrays import Pixels
from resight.data.figures import invent, photograph
from resight.embedding.devices import ACCELERATORS, DeviceUnavailable
from resight.embedding.model import Model
from resight.embedding.onnx_backend import not_available
from resight.embedding.runtime import Runtime
from resight.errors import ResightError
from resight.formats.model_info import ModelInfo
from resight.progress import log

# For a device's name, a way to open the network for each installed library that can reach that device.
Openers = Callable[[str], Iterator[Callable[[], Runtime]]]

# How far a vector may lie from the CPU's, as a share of its length. That is a cosine of about 0.995.
# An int8 network needs this much, since no two runtimes round its activations alike.
TOLERANCES = {"int8": 0.1, "fp16": 0.02, "fp32": 0.02}
TRIAL_PICTURES = 8
# `auto` leaves the CPU only for a device that is this many times as fast, so that noise does not decide.
WORTH_MOVING = 1.15


@cache
def trial_pictures() -> list[Pixels]:
    """Drawn figures, which give a network's activations about the range that people do."""
    random = np.random.default_rng(0)
    figures = (invent(number, random) for number in range(TRIAL_PICTURES))
    return [np.asarray(photograph(figure, number % 4 + 1, random)) for number, figure in enumerate(figures)]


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
        if next(openers(device), None) is None:
            continue
        try:
            runtime = checked_runtime(device, cpu, info, openers)
            if _is_faster(runtime, cpu, info):
                return runtime
        except ResightError as error:
            log.info("The device %s is not used. %s", device, error)
    return cpu


def _check_agreement(runtime: Runtime, cpu: Runtime, info: ModelInfo) -> None:
    found, wanted = (Model(each, info).embed(trial_pictures()) for each in (runtime, cpu))
    lengths = np.maximum(np.linalg.norm(wanted, axis=1), 1e-12)
    error, allowed = (np.linalg.norm(found - wanted, axis=1) / lengths).max(), TOLERANCES[info.precision]
    if not error <= allowed:
        raise DeviceUnavailable(
            f"On {runtime.device}, the model's vectors differ from the CPU's by {error:.1%} of their length, "
            f"past the {allowed:.0%} that lets them share a store. Choose another device, such as cpu."
        )


def _is_faster(runtime: Runtime, cpu: Runtime, info: ModelInfo) -> bool:
    """Compare each side's best round. They take turns, so that a busy machine slows them alike."""
    pictures = trial_pictures() * -(-4 * cpu.threads // TRIAL_PICTURES)
    seconds = np.empty((3, 2))
    for turn, side in np.ndindex(*seconds.shape):
        began = time.perf_counter()
        Model((runtime, cpu)[side], info).embed(pictures)
        seconds[turn, side] = time.perf_counter() - began
    there, here = seconds.min(axis=0)
    return bool(there * WORTH_MOVING < here)
