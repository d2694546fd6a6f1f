"""The devices that a network can run on, and the number of threads that it may use."""

import ctypes
import math
import os
import platform
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from importlib.util import find_spec
from numbers import Integral
from pathlib import Path

from resight.errors import ResightError, check_choice

# In the order in which `auto` tries them.
ACCELERATORS = ("cuda", "mps", "directml", "coreml", "openvino")
DEVICES = ("auto", "cpu", *ACCELERATORS)
TORCH_DEVICES = ("cuda", "mps")
REMEDIES = {
    "cuda": "It needs an NVIDIA GPU, and onnxruntime-gpu in place of onnxruntime, or PyTorch with CUDA",
    "directml": "It needs Windows, and onnxruntime-directml in place of onnxruntime",
    "coreml": "It needs macOS",
    "mps": "It needs Apple silicon and PyTorch",
    "openvino": 'In your clone of Resight, run: pip install ".[openvino]"',
}
# A container's CPU limit, as the microseconds that it may use in a period, and the length of that period.
CPU_QUOTA = Path("/sys/fs/cgroup/cpu.max")


class DeviceUnavailable(ResightError):
    """A network cannot run on a device, or gives other vectors there."""


def not_available(device: str) -> DeviceUnavailable:
    """The error for a device that no installed library reaches, with what to install."""
    return DeviceUnavailable(f"The device {device} is not available. {REMEDIES[device_kind(device)]}")


@contextmanager
def blamed_on_device(network: object, device: str) -> Iterator[None]:
    """Explain a runtime's failure to start or run a network on a device."""
    try:
        yield
    except Exception as error:  # The runtimes' errors share no other base class.
        cause = " ".join(str(error).split())
        raise DeviceUnavailable(
            f"{network} cannot run on {device} ({cause}). Choose another device, such as cpu."
        ) from error


def check_device(device: str, threads: int | None = None) -> None:
    """Refuse a name that is no device's, or a count below one. A GPU may have a number, as in `cuda:1`."""
    if threads is not None and not (isinstance(threads, Integral) and threads >= 1):
        raise ResightError(f"threads is {threads!r}. Give a whole number from 1, or None for every CPU.")
    if not re.fullmatch(r"(cuda|directml):[0-9]+", str(device)):
        check_choice("device", device, DEVICES)


def device_kind(device: str) -> str:
    """A device's name without its number."""
    return device.partition(":")[0]


def thread_count(threads: int | None = None) -> int:
    """`threads`, or else `OMP_NUM_THREADS`, but no more than the CPUs that this process may use."""
    if threads is None:
        preset = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
        threads = (preset.isdecimal() and int(preset)) or sys.maxsize
    return min(int(threads), _allowed_cpus())


def _allowed_cpus() -> int:
    """How many CPUs the affinity mask, which `taskset` sets, and a container's quota leave."""
    count = os.process_cpu_count() or 1
    with suppress(OSError, ValueError):  # The file says "max" where there is no limit.
        quota, period = map(int, CPU_QUOTA.read_text().split())
        return min(count, math.ceil(quota / period))
    return count


def torch_may_reach(device: str) -> bool:
    """Whether PyTorch is installed and the device's driver is there. Importing PyTorch would take seconds."""
    if device_kind(device) not in TORCH_DEVICES or not find_spec("torch"):
        return False
    if "torch" in sys.modules:  # Another thread may still be importing it, and `import_module` waits.
        return bool(getattr(import_module("torch"), device_kind(device)).is_available())
    if device == "mps":
        return (sys.platform, platform.machine()) == ("darwin", "arm64")
    try:
        ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")
    except OSError:
        return False
    return True
