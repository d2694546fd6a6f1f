import os
import socket
import socketserver
import subprocess
import sys
import tempfile
import threading
import time
from ipaddress import ip_address
from pathlib import Path

import pytest
from nodes import TOKEN

from resight import Gallery

# Ray brings its own copy, and puts it on the path.
psutil = pytest.importorskip("psutil")

# It prints a line after its first commit, and waits there.
PAUSING_ADD = """
import sys
from resight import Gallery
from resight.ingest import adding

def commit_and_pause(self, commit=adding.Adding._commit_pictures):
    commit(self)
    print("committed", flush=True)
    input()

adding.PICTURES_PER_COMMIT, adding.Adding._commit_pictures = 32, commit_and_pause
Gallery(sys.argv[1]).add(sys.argv[2], model=sys.argv[3], ray="local")
"""


@pytest.fixture
def short_folder():
    """The paths of Ray's sockets must be short."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        yield folder


def is_loopback(address):
    parsed = ip_address(address)
    return (getattr(parsed, "ipv4_mapped", None) or parsed).is_loopback


def is_running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.skipif(sys.platform != "linux", reason="it lists other processes' sockets")
def test_a_private_instance_stays_on_loopback_and_dies_with_its_driver(gallery, toy, tmp_path, short_folder):
    store = Gallery(tmp_path / "store")
    (tmp_path / "numpy.py").write_text("raise SystemExit('imported from the working folder')")
    command = [sys.executable, "-P", "-c", PAUSING_ADD, store.path, gallery, toy]
    environment = os.environ | TOKEN | {"RAY_TMPDIR": short_folder}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, cwd=tmp_path, env=environment, text=True, **pipes) as driver:
        try:
            assert driver.stdout.readline() == "committed\n"
            processes = [psutil.Process(driver.pid), *psutil.Process(driver.pid).children(recursive=True)]
            sockets = [each for process in processes for each in process.net_connections()]
            scripts = [word for process in processes for word in process.cmdline()]
        finally:
            driver.kill()
    assert sum(each.status == psutil.CONN_LISTEN for each in sockets) >= 4
    assert all(is_loopback(end.ip) for each in sockets for end in (each.laddr, each.raddr) if end)
    assert not any(word.endswith("dashboard.py") for word in scripts)

    deadline = time.monotonic() + 45
    while any(map(is_running, processes)) and time.monotonic() < deadline:
        time.sleep(0.1)
    assert not any(map(is_running, processes))
    assert not any(Path(short_folder).iterdir())
    resumed = store.add(gallery)
    assert (resumed.unchanged, resumed.added, len(store.items())) == (32, 8, 40)


def test_a_dead_address_is_refused_before_a_store_is_made(cli, query, tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        outcome = cli("gallery", "add", tmp_path / "store", query, "--ray", address)
    assert (outcome.status, (tmp_path / "store").exists()) == (2, False)
    assert f"No Ray cluster answers at {address}" in outcome.err


def test_another_kind_of_server_is_refused(cli, query, tmp_path):
    class Refusing(socketserver.BaseRequestHandler):
        def handle(self):
            self.request.recv(100)
            self.request.sendall(b"HTTP/1.1 400 Bad Request\r\n\r\n")

    with socketserver.TCPServer(("127.0.0.1", 0), Refusing) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        outcome = cli(
            "embed", query, "-o", tmp_path / "out.npz", "--ray", f"127.0.0.1:{server.server_address[1]}"
        )
    assert outcome.status == 2
    assert "another kind of server" in outcome.err


@pytest.mark.parametrize("address", ["", "head", ":6379", "head:port", "head:99999", "ray://head:10001"])
def test_a_malformed_address_is_refused(cli, query, tmp_path, address):
    outcome = cli("embed", query, "-o", tmp_path / "out.npz", "--ray", address)
    assert outcome.status == 2
    assert "HOST:PORT" in outcome.err
