"""Kill each command that writes at a random moment, and check that nothing is lost.

The environment variable RESIGHT_KILLS sets how often each command is killed, for a long run.
"""

import multiprocessing
import os
import random
import shutil
import time
from pathlib import Path

import pytest
from kills import run_command
from recorder import both, boxes, record
from tiny import toy_model

from resight import Gallery
from resight.store.items import open_crop
from resight.store.store import Store
from resight.store.writer import writing

# Imported once, so that the kills fall within the commands' own work.
PRELOADED = [
    "lancedb",
    "resight.cli",
    "resight.video.tracking",
    "resight.workflows.calibrate",
    "resight.workflows.gallery",
]
COMMANDS = {
    "add pictures": "gallery add store figures/bounding_box_train",
    "add a video": "gallery add store new.mp4 --boxes boxes.txt",
    "replace tracks": "gallery add store door.mp4 --boxes other.txt",
    "relabel": "gallery relabel store --source figures --camera gate",
    "remove": "gallery remove store --source figures/query",
    "reindex": "gallery reindex store --model toy4.onnx",
    "calibrate": "calibrate store figures",
    "create": "gallery add store figures/query --model toy4.onnx",
    "migrate": "gallery info store",
}


@pytest.fixture(scope="module")
def site(figures, toy, tmp_path_factory):
    """A folder of sources, with the store that most commands start from and a version 1 store."""
    root = tmp_path_factory.mktemp("kills")
    shutil.copytree(figures, root / "figures")
    shutil.unpack_archive(Path(__file__).parents[1] / "formats" / "version-1-site.zip", root / "released")
    toy_model(root, 4)
    record(root / "new.mp4", (3, 4))
    boxes(root / "other.txt", (7, 1, 5, 25))
    store = Gallery(root / "filled")
    store.add([root / "figures/query", root / "figures/bounding_box_test"], model=toy)
    store.add(record(root / "door.mp4"), boxes=both(root / "boxes.txt"))
    return root


def run(site, command, kill_after=None):
    """The seconds that the command took, or None if it was killed first."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(PRELOADED)
    ours, theirs = context.Pipe()
    process = context.Process(target=run_command, args=(site, command.split(), theirs))
    process.start()
    theirs.close()
    ours.recv()
    began = time.perf_counter()
    finished = ours.poll(kill_after) and ours.recv() == 0
    seconds = time.perf_counter() - began
    process.kill()
    process.join()
    assert finished or (kill_after is not None and seconds >= kill_after)
    return seconds if finished else None


def contents(folder):
    """Each item as far as it may not change, and whether there is a calibration."""
    if not (folder / "resight-store.json").exists():
        return {}, False
    store = Store(folder)
    entries = [entry for batch in store.entries() for entry in batch]
    assert store.count() == len(entries)
    for entry in entries:
        assert entry.vectors == pytest.approx(store.model.embed(map(open_crop, entry.crops)), abs=1e-5)
    facts = {
        e.item.id: (e.item.file, e.item.camera, e.item.first, e.item.last, e.vectors.shape[1])
        for e in entries
    }
    return facts, (store.data / "calibration.json").exists()


def set_up(site, name):
    shutil.rmtree(site / "store", ignore_errors=True)
    if name != "create":
        shutil.copytree(site / ("released/store" if name == "migrate" else "filled"), site / "store")
    return site / "store"


@pytest.mark.parametrize("name", COMMANDS)
def test_a_killed_command_loses_nothing_and_can_be_repeated(site, name):
    command, chance = COMMANDS[name], random.Random(name)
    before, _ = contents(set_up(site, name))
    folder = set_up(site, name)
    seconds = run(site, command)
    after = contents(folder)
    kills = 0
    while kills < int(os.environ.get("RESIGHT_KILLS", "1")):
        set_up(site, name)
        if took := run(site, command, kill_after=chance.uniform(0, seconds)):
            seconds = took
            continue
        kills += 1
        left, _ = contents(folder)
        assert before.keys() & after[0].keys() <= left.keys()
        if name in ("replace tracks", "relabel", "reindex"):
            assert left in (before, after[0])
        # Opening the store has already repeated a migration, and a finished removal would name nothing.
        if left != after[0] or name not in ("remove", "migrate"):
            run(site, command)
        # A removal that was killed after its last commit is tidied up by whoever writes next.
        with writing(folder):
            pass
        assert contents(folder) == after
        assert len([*folder.glob("data-*"), *folder.rglob("*.lance")]) == 1
        disk = b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())
        assert name != "remove" or b"figures/query" not in disk
