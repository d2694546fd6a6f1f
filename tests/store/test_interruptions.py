import shutil
import subprocess
import sys

import pytest
from tiny import toy_model

import resight
from resight import Gallery, ResightError
from resight.ingest import pictures
from resight.store.writer import Writer, writing

ADD = """
import os, resource, signal, sys
from resight.cli import main
from resight.ingest import pictures
from resight.store import writer
pictures.BATCH, put, calls = 8, writer.Writer.put, []
def failing(*arguments, **options):
    calls.append(1)
    if len(calls) == 3:
        {fault}
    put(*arguments, **options)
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
    tally = store.add(gallery, model=toy)
    assert (tally.added, tally.unchanged, store.info()["items"]) == (24, 16, 40)


def test_searches_work_while_it_fills(gallery, query, toy, tmp_path, monkeypatch):
    store, put, sizes = Gallery(tmp_path / "store"), Writer.put, []

    def put_and_search(*arguments, **options):
        put(*arguments, **options)
        sizes.append(resight.search(query, store).searched)

    monkeypatch.setattr(pictures, "BATCH", 16)
    monkeypatch.setattr(Writer, "put", put_and_search)
    store.add(gallery, model=toy)
    assert sizes == [16, 32, 40]


def test_a_second_writer_is_refused(store, query):
    with writing(store.path), pytest.raises(ResightError, match="Another process is changing"):
        store.add(query)
    assert store.add(query).added == 1


def test_an_interrupted_reindex_changes_nothing_and_is_swept_away(store, query, tmp_path, monkeypatch):
    before = resight.search(query, store)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(type(tmp_path), "rename", lambda *_: (_ for _ in ()).throw(KeyboardInterrupt))
        store.reindex(toy_model(tmp_path, 4))
    assert resight.search(query, store) == before
    shutil.copytree(store.path / "data-1", store.path / ".building")  # As a kill would have left it.
    store.remove(before[0].item.id)
    assert len(list(store.path.rglob("*/items.lance"))) == 1
