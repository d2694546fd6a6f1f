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
from ray._private import ray_constants, services, worker
from ray.exceptions import AuthenticationError
from ray.job_config import JobConfig

from resight.cluster.instance import omit, private_instance, without_contacts
from resight.errors import ResightError

SECONDS_TO_ANSWER = 5
# Ray's head speaks HTTP/2, in which both sides begin with a frame of settings. Its type is the fourth byte.
SETTINGS = b"\0\0\0\4\0\0\0\0\0"
GREETING = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + SETTINGS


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
    join = f"Join this machine to the cluster with `ray start --address {address}`."
    if not services.find_node_ids():
        raise ResightError(f"No Ray node runs on this machine, and the command needs one. {join}")
    try:
        _init(address)
    except AuthenticationError as error:
        raise ResightError(
            f"The Ray cluster at {address} did not let this machine in. Copy the head node's "
            "~/.ray/auth_token here, or set RAY_AUTH_MODE as it is set there."
        ) from error
    except (ConnectionError, RuntimeError, ValueError) as error:
        cause = " ".join(str(error.__cause__ or error).partition("Traceback")[0].split())
        raise ResightError(f"The Ray cluster at {address} cannot be used: {cause} {join}") from error


def _check_answers(address: str) -> None:
    """Ray would keep trying a wrong address for minutes."""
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
        with socket.create_connection((host, port), SECONDS_TO_ANSWER) as connection:
            if not ray_constants.env_bool("RAY_USE_TLS", False):
                connection.sendall(GREETING)
                if connection.recv(len(SETTINGS))[3:4] != SETTINGS[3:4]:
                    raise ConnectionError("another kind of server does")
    except (OSError, UnicodeError) as error:
        raise ResightError(
            f"No Ray cluster answers at {address} ({error}). Give the address that `ray start --head` "
            "printed, or --ray local."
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
