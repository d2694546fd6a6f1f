"""`gallery add`, `embed` and the pool of workers, on a real cluster."""

import os
import shutil
import signal
import socket
import time
from pathlib import Path

import numpy as np
import pytest
from footage import film, person
from nodes import two_nodes
from scenes import outline_detector, record, scene

import resight
from resight import Gallery, ResightError
from resight.cluster import embedding, pool
from resight.cluster.connection import connected
from resight.cluster.pool import Task, TaskFailed, worker_pool
from resight.ingest import adding, ray_runner
from resight.store.store import Store


@pytest.fixture(scope="module")
def cluster():
    with two_nodes() as started:
        yield started


def contents(gallery):
    """Everything about the items but their ids and times of entry, which differ between any two adds."""
    entries = [entry for batch in Store(gallery.path).entries() for entry in batch]
    return sorted(
        (
            item.file,
            item.box,
            item.track,
            item.first,
            item.last,
            item.camera,
            item.start,
            crops,
            vectors.tolist(),
        )
        for item, vectors, crops, _ in entries
    )


def walk(path, frames):
    """Figures 1 and 2 cross the scene, the second from the fifth frame on."""
    places = [{1: (10 + 6 * n, 20)} | ({2: (230 - 6 * n, 100)} if n >= 4 else {}) for n in range(frames)]
    return record(path, [scene(each) for each in places])


def dying_once(marker):
    """Extraction that hands over a batch after every frame, and kills the first worker to reach its third."""

    def extract_video(boxes, models, jobs):
        from resight.ingest import extract, ray_runner

        extract.SECONDS_PER_BATCH = 0
        for number, step in enumerate(ray_runner._extract_video(boxes, models, jobs)):
            if number == 2 and not marker.exists():
                marker.touch()
                os.kill(os.getpid(), signal.SIGKILL)
            yield step

    return extract_video


def test_the_store_ends_as_one_process_leaves_it(cluster, cli, gallery, toy, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    footage, stores = Path("footage"), [Gallery("alone"), Gallery("shared")]
    shutil.copytree(gallery, footage / "crops")
    outline_detector("detector.onnx")
    walk(footage / "grows.ts", 6)
    for store in stores:
        store.add(footage / "grows.ts", detector="detector.onnx", model=toy)
        store.remove([item.id for item in store.items() if item.track == 1])

    walk(footage / "grows.ts", 10)
    shutil.copy(record(footage / "a.mp4", [scene({3: (9 * n, 30)}) for n in range(6)]), footage / "copy.mp4")
    scene({1: (20, 30), 2: (200, 30)}).save(footage / "scene.png")
    (footage / "cut.jpg").write_bytes(min(gallery.iterdir()).read_bytes()[:900])
    for camera in (1, 2):
        person(5, camera).save(f"{camera}.png")
    Path("list.csv").write_text("path,camera,track\n1.png,door,7\n2.png,door,7\n")
    arguments = [footage, "list.csv", "--detector", "detector.onnx", "--json"]

    alone = cli("gallery", "add", "alone", *arguments).json
    monkeypatch.setattr(ray_runner, "_extract_video", dying_once(tmp_path / "died"))
    shared = cli("gallery", "add", "shared", *arguments, "--ray", cluster.address)
    assert "died. Its task is redone." in shared.err
    assert shared.json == alone
    assert (alone["added"], alone["updated"], alone["kept_out"], len(alone["skipped"])) == (45, 1, 1, 1)
    assert contents(stores[1]) == contents(stores[0])


def test_an_add_that_stopped_within_a_video_resumes(cluster, toy, tmp_path, monkeypatch):
    def commit_and_stop(self, video, batch, commit=adding.Adding._commit_video):
        commit(self, video, batch)
        if video.outcome.added:
            assert not batch.finished
            raise KeyboardInterrupt

    video, detector = walk(tmp_path / "door.ts", 10), tmp_path / "detector.onnx"
    alone, shared = Gallery(tmp_path / "alone"), Gallery(tmp_path / "shared")
    outline_detector(detector)
    alone.add(video, detector=detector, model=toy)
    (tmp_path / "died").touch()
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(ray_runner, "_extract_video", dying_once(tmp_path / "died"))
        patch.setattr(adding.Adding, "_commit_video", commit_and_stop)
        shared.add(video, detector=detector, model=toy, ray=cluster.address)
    begun = {item.id for item in shared.items()}
    shared.add(video, detector=detector, ray=cluster.address)
    assert begun <= {item.id for item in shared.items()}
    assert [each[:5] for each in contents(shared)] == [each[:5] for each in contents(alone)]


def test_a_boxes_file_replaces_tracks_with_no_detector(cluster, toy, tmp_path):
    video, stores = tmp_path / "door.mp4", [Gallery(tmp_path / "alone"), Gallery(tmp_path / "shared")]
    boxes = film(video, {1: (1, 9), 2: (4, 13)})
    fewer = tmp_path / "fewer.txt"
    fewer.write_text(
        "".join(line for line in boxes.read_text().splitlines(True) if line.split(",")[1] == "2")
    )
    for store, ray in zip(stores, (None, cluster.address), strict=True):
        store.add(video, boxes=boxes, model=toy)
        assert store.add(video, boxes=fewer, ray=ray).replaced == 1
    assert contents(stores[1]) == contents(stores[0])


def test_embed_gives_the_same_file(cluster, cli, own_figures, toy, monkeypatch):
    monkeypatch.chdir(own_figures)
    monkeypatch.setattr(embedding, "PICTURES_PER_TASK", 16)
    Path("bounding_box_test/empty.jpg").touch()
    alone = resight.embed("bounding_box_test", model=toy)
    outcome = cli(
        "embed", "bounding_box_test", "-o", "out.npz", "--model", toy, "--ray", cluster.address, "--json"
    )
    shared = resight.Embeddings.load("out.npz")
    assert outcome.json["skipped"] == list(alone.skipped) != []
    assert np.array_equal(shared.vectors, alone.vectors)
    assert np.array_equal(shared.paths, alone.paths)


def test_embed_skips_a_picture_that_the_workers_see_otherwise(cluster, gallery, toy, tmp_path, monkeypatch):
    pictures = [Path(shutil.copy(path, tmp_path)) for path in sorted(gallery.iterdir())[:3]]
    stale = str(pictures[1].resolve())
    monkeypatch.setattr(pool, "file_sizes", lambda files: {stale: 10} if stale in files else {})
    shared = resight.embed(pictures, model=toy, ray=cluster.address)
    alone = resight.embed(pictures[::2], model=toy)
    (skipped,) = shared.skipped
    assert skipped.startswith(f"{pictures[1]} is missing, unreadable or different on the workers")
    assert np.allclose(shared.vectors, alone.vectors, atol=1e-5)
    assert (shared.paths.tolist(), shared.digests.tolist()) == (alone.paths.tolist(), alone.digests.tolist())


def test_each_bad_file_fails_alone(cluster, tmp_path, monkeypatch):
    def read(models, files):
        if any("crashes" in file for file in files):
            os.kill(os.getpid(), signal.SIGKILL)
        yield [int(Path(file).read_text()) for file in files], True

    def sizes_on_driver(files):
        """The workers see `stale` shorter than it is, and the first to be asked sees `remote` so."""
        shorter = [file for file in files if "stale" in file or ("remote" in file and not asked)]
        asked.extend(file for file in files if "remote" in file)
        return dict.fromkeys(shorter, 100)

    texts, asked = {"one": "1", "crashes": "0", "raises": "x", "stale": "0", "two": "2", "remote": "3"}, []
    for name, text in texts.items():
        (tmp_path / name).write_text(text)
    files = [str(tmp_path / name) for name in texts]
    monkeypatch.setattr(pool, "file_sizes", sizes_on_driver)
    monkeypatch.setattr(pool, "ATTEMPTS", 2)
    with connected(cluster.address), worker_pool(2, {}, "cpu") as workers:
        tasks = [Task(read, some, lambda file: [file]) for some in (files[:5], files[5:])]
        one, crashes, raises, stale, two, remote = (result for _, result in workers.map(tasks))
    assert (one, two, remote, len(tasks[1].unseen_on)) == ([1], [2], [3], 1)
    assert all(isinstance(each, TaskFailed) for each in (crashes, raises, stale))
    assert str(crashes).startswith(f"{files[1]} crashed its worker 2 times")
    assert str(raises).startswith(f"{files[2]} failed on") and "ValueError" in str(raises)
    assert str(stale).startswith(f"{files[3]} is missing, unreadable or different on the workers")


def test_a_hung_worker_is_named_and_another_node_takes_its_task(cluster, tmp_path, monkeypatch, caplog):
    def hang_once(models, files):
        """The second worker is slow too, but no node is left to take its place."""
        time.sleep(3 if Path(files[0]).exists() else 3600)
        yield "finished", True

    monkeypatch.setattr(pool, "SILENT_SECONDS", 0.5)
    monkeypatch.setattr(pool, "HUNG_SECONDS", 2.0)
    file = str(tmp_path / "door.ts")
    with connected(cluster.address), worker_pool(2, {}, "cpu") as workers:
        kill = pool.ray.kill
        monkeypatch.setattr(pool.ray, "kill", lambda actor: (Path(file).touch(), kill(actor)))
        ((task, result),) = workers.map([Task(hang_once, [file], lambda name: [name])])
    assert (result, len(task.unseen_on)) == ("finished", 1)
    assert caplog.text.count(f"on {socket.gethostname()} has made no progress with {file}") == 2
    assert caplog.text.count("Gave up the worker") == 1


def test_a_worker_with_another_resight_is_refused(cluster, query, toy, tmp_path, monkeypatch):
    monkeypatch.setattr(pool, "installation_hash", lambda: "newer")
    store = Gallery(tmp_path / "store")
    with pytest.raises(ResightError, match="has another version of Resight"):
        store.add(query, model=toy, ray=cluster.address)
    assert store.items() == []


def test_workers_get_their_gpus_and_outlive_a_lost_node(cluster):
    """It ends the second node, and so comes last."""

    def report_gpus(models, names):
        gpus = os.environ.get("CUDA_VISIBLE_DEVICES")
        yield gpus, False
        while gpus:
            time.sleep(1)
        yield "finished", True

    with connected(cluster.address), worker_pool(2, {}, "cpu") as workers:
        task = Task(report_gpus, ["video"], lambda name: [name])
        workers.submit(task)
        assert workers.next_result() == (task, "0")
        cluster.remove_node(*cluster.worker_nodes, allow_graceful=False)
        assert [workers.next_result()[1] or None for _ in range(2)] == [None, "finished"]
