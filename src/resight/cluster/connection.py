"""Connect to a Ray cluster, or start a private one, with nothing else contacted.

Ray has no public switch for several things that must stay off, so this module patches them while Ray starts.
It is the only one that reaches into `ray._private`.
"""

import logging
import os
import signal
import socket
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest.mock import patch
from urllib.parse import urlsplit

import ray
from ray._private import ray_constants, services, worker
from ray._private.node import Node
from ray.exceptions import AuthenticationError
from ray.job_config import JobConfig

from resight.embedding.devices import thread_count
from resight.errors import ResightError

SECONDS_TO_ANSWER = 5
ENVIRONMENT = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # Whatever its name, this makes Ray take loopback for its own address, on Linux too. Otherwise Ray looks
    # for the route to a public name server, and listens on the address that leads there.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    # One attempt to connect, in place of twenty.
    "RAY_gcs_server_port_wait_time_s": "10",
}
PRIVATE_CONFIG = {
    "enable_metrics_collection": False,
    # People's crops are never written to Ray's folder, which outlives a driver that is killed.
    "automatic_object_spilling_enabled": False,
    # At Ray's usual low priority, the workers get next to no time on a busy machine.
    "worker_niceness": 0,
}
# Enough for the models and a few batches from each worker. Ray's default is a third of the memory.
OBJECT_STORE_BYTES = 1 << 30


@contextmanager
def connected(address: str) -> Iterator[None]:
    """Stay connected within the block. A private instance ends with it, and leaves no file.

    Args:
        address: `local` for a private instance, a head node's `HOST:PORT`, or `auto` for the cluster that
            this program is connected to or this machine belongs to.
    """
    if ray.is_initialized():
        if address != "auto":
            raise ResightError(
                f"This program is connected to Ray already, so it cannot use {address}. Give ray='auto'."
            )
        yield
        return
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():  # Ray sets a handler of its own.
            stack.callback(signal.signal, signal.SIGTERM, signal.getsignal(signal.SIGTERM) or signal.SIG_DFL)
        # The paths of Ray's sockets must be short, and a Mac's temporary folder is too deep for them.
        parent = os.environ.get("RAY_TMPDIR", "/tmp" if os.name == "posix" else None)
        folder = stack.enter_context(tempfile.TemporaryDirectory("", "resight-", parent, True))
        stack.callback(ray.shutdown, wait_for_processes=True)
        with kept_private():
            if address == "local":
                _start(folder)
            else:
                _join(address)
        yield


@contextmanager
def kept_private() -> Iterator[None]:
    """A node that starts within this block listens on loopback only, and reports to nobody."""
    with (
        patch.dict(os.environ, ENVIRONMENT),
        patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),
        # Even with the dashboard and usage reports off, Ray would start the dashboard's process, which asks
        # the clouds' metadata addresses where it is running. The two monitors only cost time.
        patch.multiple(Node, start_api_server=_omit, start_monitor=_omit, start_log_monitor=_omit),
        # Ray would print its notices on standard output, in the midst of a JSON document.
        patch.object(worker, "listen_error_messages", _omit),
    ):
        yield


def _omit(*arguments: object, **options: object) -> None:
    pass


# If the driver is killed, Ray's agents would go on for a minute, trying to report that.
@patch.dict(os.environ, RAY_gcs_rpc_server_reconnect_timeout_s="3")
def _start(folder: str) -> None:
    try:
        _init(
            "local",
            # Every core that this process may use. Ray's own count ignores `taskset`.
            num_cpus=thread_count(sys.maxsize),
            # Ray asks Google's metadata address about any TPU that it finds.
            resources={"TPU": 0},
            include_dashboard=False,
            object_store_memory=OBJECT_STORE_BYTES,
            _temp_dir=folder,
            _system_config=PRIVATE_CONFIG,
        )
    except Exception as error:  # Ray raises even the base class.
        raise ResightError(f"Ray could not start: {error} Leave out --ray to work in one process.") from error


def _join(address: str) -> None:
    if address == "auto":
        try:
            address = services.canonicalize_bootstrap_address_or_die(address)
        except (ConnectionError, ValueError) as error:
            raise ResightError(
                "--ray auto finds no Ray cluster on this machine. Give the head node's HOST:PORT, or `local`."
            ) from error
    _check_answers(address)
    try:
        _init(address)
    except AuthenticationError as error:
        raise ResightError(
            f"The Ray cluster at {address} did not let this machine in. Copy the head node's "
            "~/.ray/auth_token here, or set RAY_AUTH_MODE as it is set there."
        ) from error
    except (ConnectionError, RuntimeError, ValueError) as error:
        raise ResightError(
            f"{address} cannot be used as a Ray cluster: {error.__cause__ or error} Give the port that `ray "
            f"start --head` printed, and join this machine with `ray start --address {address}` first."
        ) from error


def _check_answers(address: str) -> None:
    """Ray would keep trying a dead address for minutes."""
    try:
        parts = urlsplit(f"//{address}")
        host, port = parts.hostname, parts.port
    except ValueError:
        host = port = None
    if not host or not port:
        raise ResightError(
            f"'{address}' is not an address for --ray. Give the head node's HOST:PORT, such as "
            "10.0.0.5:6379, on a machine of the cluster; or `local` for a private instance."
        )
    try:
        socket.create_connection((host, port), SECONDS_TO_ANSWER).close()
    except (OSError, UnicodeError) as error:
        raise ResightError(
            f"No Ray cluster answers at {address} ({error}). Check the address, or give --ray local."
        ) from error


def _init(address: str, **options: Any) -> None:
    ray.init(
        address,
        log_to_driver=False,
        logging_level=logging.ERROR,
        # Otherwise the workers would import Python files from the folder in which the command was run.
        job_config=JobConfig(_client_job=True),
        **options,
    )
