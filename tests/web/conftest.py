"""One Chromium and one server for all the page's tests. Each test gives the server a store of its own.

The fixtures import what they need themselves, so that this file also loads in an install without the extras.
"""

import os
import shutil
import socket
import threading
import uuid

import pytest

import resight

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")


@pytest.fixture(scope="session")
def original_site(toy, tmp_path_factory):
    from filmed import filmed_store

    return filmed_store(tmp_path_factory.mktemp("site"), toy)


@pytest.fixture
def site(original_site, tmp_path):
    """Three people, each seen by three cameras. The store is a copy, and the videos are shared."""
    return resight.Gallery(shutil.copytree(original_site.path, tmp_path / "site"))


@pytest.fixture(scope="module")
def server(original_site):
    """The application, and the link to it."""
    import uvicorn

    from resight.web.app import create_app

    guard = create_app(original_site.path, "key", "127.0.0.1")
    running = uvicorn.Server(uvicorn.Config(guard, log_config=None, access_log=False, ws="none"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=running.run, args=([listener],))
        thread.start()
        yield guard.app, f"http://127.0.0.1:{listener.getsockname()[1]}/?token=key"
        running.should_exit = True
        thread.join()


@pytest.fixture(scope="module")
def tab():
    from playwright.sync_api import sync_playwright

    if not CHROMIUM:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not on the PATH")
    with sync_playwright() as playwright:
        options = ["--disable-background-networking", "--disable-component-update", "--disable-gpu"]
        with playwright.chromium.launch(executable_path=CHROMIUM, args=options) as browser:
            window = {"width": 1280, "height": 600}
            yield browser.new_page(viewport=window, timezone_id="Europe/Paris", locale="en-GB")


@pytest.fixture
def visit(tab, server):
    """Serve a store and open the page. A script error, an alert or a request to another host fails."""
    from filmed import FixedDetector

    from resight.web.served import Served

    (app, link), faults = server, []

    def open_page(store, address="", read_only=False):
        app.state.served = Served(store.path, read_only, FixedDetector())
        # Another query makes the browser load the page afresh, which a change after the # would not.
        tab.goto(f"{link}&visit={uuid.uuid4()}#{address}")
        tab.locator("#heading").wait_for()
        return tab

    def check_request(request):
        if request.url.startswith("http") and not request.url.startswith(link.partition("?")[0]):
            faults.append(request.url)

    def check_message(message):
        if "Content Security Policy" in message.text:
            faults.append(message.text)

    def note(fault):
        faults.append(fault)

    listeners = {"pageerror": note, "dialog": note, "request": check_request, "console": check_message}
    for event, listener in listeners.items():
        tab.on(event, listener)
    yield open_page
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    tab.unroute_all()
    assert not faults
