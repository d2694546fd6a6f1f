"""A private Ray instance, which listens on loopback only and reports to nobody.

A process of its own keeps the instance, so that it is shut down in order even when the driver is killed.
"""

import logging
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from unittest.mock import patch

import ray
from ray._private import ray_constants
from ray._private.node import Node

from resight.embedding.devices import thread_count
from resight.errors import ResightError

STARTED = "Ray has started at "
CONFIG = {
    "enable_metrics_collection": False,
    # People's crops are never written to Ray's folder.
    "automatic_object_spilling_enabled": False,
    # At Ray's usual low priority, the workers get next to no time on a busy machine.
    "worker_niceness": 0,
}
# Enough for the models and a batch from each worker. Ray's default is almost a third of the memory.
OBJECT_STORE_BYTES = 1 << 30


@contextmanager
def private_instance() -> Iterator[str]:
    """Yield the address of a new instance. When the block ends, none of its processes or files is left."""
    keeper = subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
        start_new_session=True,  # Ctrl-C is for the driver alone, which then ends the block.
    )
    try:
        assert keeper.stdout
        said = []
        for line in keeper.stdout:
            if line.startswith(STARTED):
                break
            said.append(line.strip())
        else:
            cause = " ".join(said) or "its process ended."
            raise ResightError(f"Ray could not start: {cause} Leave out --ray to work in one process.")
        yield line.removeprefix(STARTED).strip()
    finally:
        keeper.communicate("\n")


@contextmanager
def without_contacts() -> Iterator[None]:
    """Within this block Ray sends no usage report, and takes loopback for this machine's address.

    Otherwise it looks for the route to a public name server, and listens on the address that leads there.
    The switch for that works on Linux too, whatever its name.
    """
    with (
        patch.dict(os.environ, RAY_USAGE_STATS_ENABLED="0", RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0"),
        patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),
    ):
        yield


@contextmanager
def without_dashboard() -> Iterator[None]:
    """A node that starts within this block has no dashboard process, nor monitors, which only cost time.

    Ray starts that process even when the dashboard and usage reports are off, and it then asks the clouds'
    metadata addresses where it is running. No public switch prevents that.
    """
    with patch.multiple(Node, start_api_server=omit, start_monitor=omit, start_log_monitor=omit):
        yield


def omit(*arguments: object, **options: object) -> None:
    """Stands in for a part of Ray that is not to run."""


def _start(folder: str) -> str:
    with without_contacts(), without_dashboard():
        context = ray.init(
            "local",
            # Every core that this process may use. Ray's own count ignores `taskset`.
            num_cpus=thread_count(sys.maxsize),
            # Ray asks Google's metadata address about any TPU that it finds.
            resources={"TPU": 0},
            include_dashboard=False,
            object_store_memory=OBJECT_STORE_BYTES,
            log_to_driver=False,
            logging_level=logging.ERROR,
            _temp_dir=folder,
            _system_config=CONFIG,
        )
    return str(context.address_info["gcs_address"])


def _keep() -> None:
    """Run an instance until standard input gives a line, or ends because the driver has died."""
    # The paths of Ray's sockets must be short, and a Mac's temporary folder is too deep for them.
    parent = os.environ.get("RAY_TMPDIR", "/tmp" if os.name == "posix" else None)
    with tempfile.TemporaryDirectory(prefix="resight-", dir=parent, ignore_cleanup_errors=True) as folder:
        try:
            print(STARTED + _start(folder), flush=True)
            sys.stdin.readline()
        finally:
            ray.shutdown(wait_for_processes=True)


if __name__ == "__main__":
    try:
        _keep()
    except Exception as error:  # Ray raises even the base class.
        with suppress(BrokenPipeError):
            print(error)
