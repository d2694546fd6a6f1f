"""Searches of stores: beside NumPy and FAISS, beside an embeddings file, over HTTP and under change."""

import itertools
import shutil
import subprocess
import time
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

import resight
from benchmarks.generated import people
from benchmarks.inputs import Inputs
from benchmarks.measuring import RESIGHT, agree, job, race, run
from resight.arrays import FloatArray
from resight.ranking.distances import unit
from resight.search.store import StoreSearch
from resight.store.items import Entry, Item
from resight.store.recordings import Recording
from resight.store.store import Store
from resight.store.writer import Writer, open_or_create, writing

MILLION, SMALL, QUERIES, TOP = 1_000_000, 20_000, 100, 10
GENERATED_AT_ONCE, CAMERAS = 40_000, 6
FIRST_MOMENT = datetime(2026, 5, 4, tzinfo=UTC)
# FAISS is timed with each of these: how many of its lists it probes, and how many vectors it measures.
LISTS, SETTINGS = 512, ((64, 40), (128, 40), (256, 1000), (512, 1000))


def _put(writer: Writer, vectors: FloatArray, first: int) -> None:
    """Store items with no crop, whose ids count from `first`. Six cameras take turns, a second apart."""
    entries, now = [], datetime.now(UTC)
    for number, vector in enumerate(vectors, first):
        file, camera, start = (
            f"/{number}.jpg",
            str(number % CAMERAS),
            FIRST_MOMENT + timedelta(seconds=number),
        )
        recording = writer.recordings.save(Recording("picture", file, number, number))
        item = Item(str(number), file, camera, start, now, [0, 0, 64, 128], recording=recording)
        entries.append(Entry(item, vector[None], [b""]))
    writer.put(entries)


def fill(folder: Path, batches: Iterable[FloatArray]) -> None:
    """Make a store for the bundled model whose items have these vectors, and ids counted from 0."""
    shutil.rmtree(folder, ignore_errors=True)
    with writing(open_or_create(folder)) as writer:
        for vectors in batches:
            _put(writer, vectors, writer.state.slots)


def generated_store(inputs: Inputs, count: int) -> tuple[Path, Path]:
    """A store of generated people, and a file of further vectors of theirs. Both are made once and kept."""
    source = inputs.embedded(None)
    folder, asked = (inputs.work / f"{source.stem}-{count}{ending}" for ending in ("", "-queries.npy"))
    if not asked.exists():
        drawn = people(resight.Embeddings.load(source), count + GENERATED_AT_ONCE, SMALL)
        batches = (unit(vectors) for vectors, _ in drawn)
        fill(folder, itertools.islice(batches, count // SMALL))
        np.save(asked, next(batches)[:QUERIES])
    return folder, asked


def _timed(
    search: Callable[[Any], Any], queries: Sequence[Any], before: Callable[[], None] = lambda: None
) -> dict[str, Any]:
    """The median time of one query at a time, none asked twice, after a first one that opens the files."""
    found, seconds = [], []
    for query in queries:
        before()
        began = time.perf_counter()
        found.append(search(query))
        seconds.append(time.perf_counter() - began)
    return {"milliseconds": 1000 * float(np.median(seconds[1:])), "found": found}


def search_store(folder: str, queries: str) -> dict[str, Any]:
    store = StoreSearch(Path(folder))
    return _timed(
        lambda query: [int(hit.item.id) for hit in store.search("", query[None], top=TOP)], np.load(queries)
    )


def _faiss(stored: FloatArray, kept: Path) -> Any:
    """IVF with one bit a value (RaBitQ), whose best candidates are measured in full, in memory."""
    import faiss

    if not kept.exists():
        codes = faiss.index_factory(stored.shape[1], f"IVF{LISTS},RaBitQfs", faiss.METRIC_INNER_PRODUCT)
        codes.train(stored[: 64 * LISTS])
        for some in np.array_split(stored, 20):
            codes.add(some)
        faiss.write_index(codes, str(kept))
    return faiss.IndexRefineFlat(faiss.read_index(str(kept)), faiss.swig_ptr(stored))


def million(inputs: Inputs) -> dict[str, Any]:
    """Queries are pictures of stored people, and then real pictures of people who are not in the store."""
    import faiss

    folder, present = generated_store(inputs, MILLION)
    absent, real = inputs.work / "absent.npy", resight.Embeddings.load(inputs.embedded(None)).vectors
    np.save(absent, unit(real[:: len(real) // QUERIES][:QUERIES]))
    store = Store(folder)
    columns, stored = store.query("SELECT id FROM items ORDER BY slot"), store.vector_file.matrix(MILLION)
    ids, peer = np.array([int(row[0]) for row in columns]), _faiss(stored, Path(f"{folder}.faiss"))
    results = {}
    for kind, asked in {"present": present, "absent": absent}.items():
        queries, ours = np.load(asked), job("store", "search_store", folder, asked)
        sides = {"resight": ours.answer}
        for probed, measured in SETTINGS:
            faiss.extract_index_ivf(peer).nprobe, peer.k_factor = probed, measured // TOP
            sides[f"faiss, {probed} lists"] = _timed(lambda q: ids[peer.search(q[None], TOP)[1][0]], queries)
        exact = ids[np.argpartition(-queries @ stored.T, TOP, axis=1)[:, :TOP]]
        sides["numpy"] = _timed(lambda q: ids[np.argpartition(stored @ -q, TOP)[:TOP]], queries[:6])
        for side in sides.values():
            shared = [len(set(a) & set(b)) for a, b in zip(side.pop("found"), exact, strict=False)]
            side["recall"] = float(np.mean(shared)) / TOP
        results[kind] = sides | {"gigabytes": ours.gigabytes}
    return results


def many_queries(inputs: Inputs) -> dict[str, Any]:
    """One command searches for 1,000 pictures among Market-1501's test split, as a store and as a file."""
    file, folder, queries = inputs.embedded(None), inputs.work / "market-store", inputs.crops(1000)
    fill(folder, [resight.Embeddings.load(file).vectors])
    galleries = {"store": folder, "file": file}
    whole, answers = race(
        {
            name: lambda at=at: run(*RESIGHT, "search", *queries, at, "--json")
            for name, at in galleries.items()
        }
    )
    ours, theirs = ([each["results"][5] for each in answers[name].answer["searches"]] for name in galleries)
    agree(
        {"gap": max(abs(a["distance"] - b["distance"]) for a, b in zip(ours, theirs, strict=True))},
        {"gap": 0},
        1e-4,
    )
    return {"seconds": whole, "ratio": whole["store"] / whole["file"]}


def large_queries(inputs: Inputs) -> dict[str, Any]:
    """One command searches a store for the person in a box, in each of 200 full-HD JPEG files."""
    (frames := inputs.work / "frames").mkdir(exist_ok=True)
    for number, crop in enumerate(inputs.crops(200)):
        if not (target := frames / f"{number}.jpg").exists():
            Image.open(crop).resize((1920, 1080)).save(target, quality=90)
    store, _ = generated_store(inputs, SMALL)
    process = min(
        run(*RESIGHT, "search", frames, store, "--box", "800,300,200,500", "--json") for _ in range(3)
    )
    return {"seconds": process.seconds, "gigabytes": process.gigabytes}


def start_up(inputs: Inputs) -> dict[str, Any]:
    """The seconds of whole commands that have almost nothing to do, on a store of 100 crops."""
    folder, (query, *crops) = inputs.work / "hundred", inputs.crops(101)
    resight.Gallery(folder).add(crops)
    commands = {
        "gallery list": ("gallery", "list", folder),
        "gallery info": ("gallery", "info", folder),
        "gallery add": ("gallery", "add", folder, crops[0]),
        "gallery remove": ("gallery", "remove", folder, "--older-than", "9000d"),
        "search": ("search", query, folder),
    }
    return {
        name: min(run(*RESIGHT, *line, "--json").seconds for _ in range(3)) for name, line in commands.items()
    }


def _search_while_changing(folder: Path, queries: FloatArray, **settings: Any) -> dict[str, float]:
    """Milliseconds in a quiet store, and in one that gains two items and loses one before each search."""
    store, gallery, added = StoreSearch(folder), resight.Gallery(folder), []

    def change() -> None:
        first = MILLION + store.query("SELECT max(id) FROM recordings")[0][0]
        with writing(folder) as writer:
            _put(writer, -queries[:2], first)
        added.extend([str(first), str(first + 1)])
        gallery.remove(added.pop(0))

    def search(query: FloatArray) -> None:
        store.search("", query[None], **settings)

    quiet, changing = np.array_split(queries, 2)
    times = {"quiet": _timed(search, quiet), "changing": _timed(search, changing, before=change)}
    gallery.remove(added)
    return {name: timed["milliseconds"] for name, timed in times.items()}


def _search_over_http(folder: Path, pictures: Sequence[Path]) -> float:
    """Milliseconds from sending a picture to having the results, on one connection."""
    import httpx

    with subprocess.Popen([*RESIGHT, "serve", folder, "--port", "0"], stdout=subprocess.PIPE) as server:
        try:
            address, token = server.stdout.readline().decode().strip().split("?token=")
            with httpx.Client(base_url=address, params={"token": token}, trust_env=False) as client:

                def search(picture: Path) -> None:
                    client.post("api/search", files={"pictures": picture.read_bytes()}).raise_for_status()

                return _timed(search, pictures)["milliseconds"]
        finally:
            server.terminate()


def search_costs(inputs: Inputs) -> dict[str, Any]:
    """The milliseconds of one search, by each way of asking and with each kind of option."""
    results, pictures = {}, inputs.crops(30)
    for count in (SMALL, MILLION):
        folder, asked = generated_store(inputs, count)
        last_hour = FIRST_MOMENT + timedelta(seconds=count - 3600)
        kinds = {
            "plain": {},
            "camera": {"camera": "1"},
            "last hour": {"after": last_hour},
            "query camera": {"query_camera": "1"},
        }
        command = _timed(lambda query, at=folder: run(*RESIGHT, "search", query, at, "--json"), pictures[:4])
        results[count] = {
            "command": command["milliseconds"],
            "python": _timed(lambda query, at=folder: resight.search(query, at), pictures)["milliseconds"],
            "http": _search_over_http(folder, pictures),
        } | {name: _search_while_changing(folder, np.load(asked)[:30], **own) for name, own in kinds.items()}
    return results
