import os
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from tiny import toy_model

import resight
from resight import Gallery, ResightError
from resight.ingest import adding, runner
from resight.store import catalog, writer
from resight.store.store import Store
from resight.store.writer import writing

ADD = """
import os, resource, signal, sys
from resight.cli import main
from resight.ingest import adding, runner
from resight.store import writer
adding.EXTRACTED_AT_ONCE = adding.PICTURES_PER_COMMIT = 8
put, calls = writer.Writer.put, []
def failing(*arguments):
    calls.append(put(*arguments))
    if len(calls) == 3:
        {fault}
writer.Writer.put = failing
main()
"""


@pytest.mark.parametrize(
    ("fault", "status"),
    [
        ("os.kill(os.getpid(), signal.SIGKILL)", -9),
        ("resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000))", 2),
    ],
    ids=["killed", "no room"],
)
def test_the_store_opens_and_the_same_command_finishes(gallery, query, toy, tmp_path, fault, status):
    store = Gallery(tmp_path / "store")
    command = [
        sys.executable,
        "-c",
        ADD.format(fault=fault),
        "gallery",
        "add",
        store,
        gallery,
        "--model",
        toy,
    ]
    stopped = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (stopped.returncode, "Traceback" in stopped.stderr) == (status, False), stopped.stderr
    assert resight.search(query, store).searched == 16
    result = store.add(gallery, model=toy)
    assert (result.added, result.unchanged, store.info()["items"]) == (24, 16, 40)


def test_searches_and_removals_work_while_it_fills(gallery, query, toy, tmp_path, monkeypatch):
    store, extract, sizes = Gallery(tmp_path / "store"), runner.extract_pictures, []

    def search_remove_and_extract(*arguments):
        hits = resight.search(query, store)
        sizes.append(hits.searched)
        if hits:
            store.remove(hits[0].item.id)
        return extract(*arguments)

    monkeypatch.setattr(adding, "EXTRACTED_AT_ONCE", 16)
    monkeypatch.setattr(adding, "PICTURES_PER_COMMIT", 16)
    monkeypatch.setattr(runner, "extract_pictures", search_remove_and_extract)
    store.add(gallery, model=toy)
    assert (sizes, store.info()["items"]) == ([0, 16, 31], 38)


def test_two_adds_at_once_store_everything_once(gallery, toy, tmp_path):
    store = Gallery(tmp_path / "store")
    with ThreadPoolExecutor(2) as threads:
        results = list(threads.map(lambda _: store.add(gallery, model=toy), range(2)))
    assert (sum(result.added for result in results), store.info()["items"]) == (40, 40)


def test_a_writer_gives_up_waiting_in_the_end(store, query, monkeypatch):
    monkeypatch.setattr(catalog, "WAIT_SECONDS", 0.05)
    with writing(store.path), pytest.raises(ResightError, match="Another process is changing"):
        store.add(query)
    assert store.add(query).added == 1


def test_an_interrupted_reindex_changes_nothing_and_is_swept_away(store, query, tmp_path, monkeypatch):
    before = resight.search(query, store)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(writer, "build_index_if_due", lambda *_: (_ for _ in ()).throw(KeyboardInterrupt))
        store.reindex(toy_model(tmp_path, 4))
    assert resight.search(query, store) == before
    shutil.copytree(store.path / "data-1", store.path / "data-2")  # As a kill would have left it.
    store.remove(before[0].item.id)
    assert [path.name for path in store.path.glob("data-*")] == ["data-1"]


def test_info_answers_throughout_a_reindex(store, toy, tmp_path):
    models, done = [toy_model(tmp_path, 4), toy], threading.Event()

    def ask():
        answers = set()
        while not done.is_set():
            facts = store.info()
            answers.add((facts["items"], facts["width"]))
        return answers

    with ThreadPoolExecutor(1) as threads:
        asking = threads.submit(ask)
        try:
            for model in models * 3:
                store.reindex(model)
        finally:
            done.set()
    assert {(40, 24)} <= asking.result() <= {(40, 24), (40, 12)}


def test_info_starts_again_if_a_reindex_ends_just_as_it_opens_the_store(store, tmp_path, monkeypatch):
    reading = Store.reading

    def reindex_first(opened):
        monkeypatch.setattr(Store, "reading", reading)
        store.reindex(toy_model(tmp_path, 4))
        return reading(opened)

    monkeypatch.setattr(Store, "reading", reindex_first)
    assert store.info()["width"] == 12


def test_a_disk_without_links_or_permissions_holds_a_store(gallery, toy, tmp_path, monkeypatch):
    def refuse(*_, **__):
        raise PermissionError("Operation not permitted")

    for name in ("link", "symlink", "chmod"):
        monkeypatch.setattr(os, name, refuse)
    store = Gallery(tmp_path / "store")
    assert store.add(gallery, model=toy).added == 40
    assert store.remove(store.items()[0].id) + store.reindex(toy) == 40
