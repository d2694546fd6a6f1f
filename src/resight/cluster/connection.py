"""Connect to a Ray cluster, or say quickly why that cannot be done."""

import logging
import os
import signal
import socket
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from unittest.mock import patch
from urllib.parse import urlsplit

import ray
from ray._private import services, worker
from ray.exceptions import AuthenticationError
from ray.job_config import JobConfig

from resight.cluster.instance import omit, private_instance, without_contacts
from resight.errors import ResightError

SECONDS_TO_ANSWER = 5


@contextmanager
def connected(address: str) -> Iterator[None]:
    """Stay connected within the block. A private instance ends with it.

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
        if address == "local":
            address = stack.enter_context(private_instance())
        if threading.current_thread() is threading.main_thread():  # Ray sets a handler of its own.
            stack.callback(signal.signal, signal.SIGTERM, signal.getsignal(signal.SIGTERM) or signal.SIG_DFL)
        stack.callback(ray.shutdown)
        with without_contacts():
            _join(address)
        yield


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


def _init(address: str) -> None:
    with (
        # One attempt to connect, in place of twenty.
        patch.dict(os.environ, RAY_gcs_server_port_wait_time_s="1"),
        # Ray would print its notices on standard output, in the midst of a JSON document.
        patch.object(worker, "listen_error_messages", omit),
    ):
        # Unless the job passes for a client's, the workers import Python files from the working folder.
        config = JobConfig(_client_job=True)
        ray.init(address, job_config=config, log_to_driver=False, logging_level=logging.ERROR)
