import hashlib

import numpy as np
import pytest
from generated import put

from resight import Gallery
from resight.ranking.distances import unit
from resight.search.store import StoreSearch
from resight.store import index
from resight.store.writer import open_or_create, writing

VECTORS = np.random.default_rng(0).normal(size=(1000, 24)).astype(np.float32)


@pytest.fixture
def large(toy, tmp_path, monkeypatch):
    monkeypatch.setattr(index, "EXACT_UP_TO", 400)
    put(open_or_create(tmp_path / "store", toy), VECTORS)
    return StoreSearch(tmp_path / "store")


def found(store, vector, **options):
    return [int(hit.item.id) for hit in store.search("", vector[None], **options)]


def index_files(store):
    return {path.name: path.read_bytes() for path in store.data.glob("index-*")}


@pytest.mark.parametrize("shift", [0, 1, 10])
def test_a_shortlist_is_short_and_holds_the_nearest_however_alike_the_vectors_are(tmp_path, shift):
    random = np.random.default_rng(0)
    vectors = unit(random.normal(size=(6020, 16)) @ random.normal(size=(16, 96)) / 4 + shift)
    stored, codes, slots = vectors[:6000], index.Index(tmp_path), np.arange(1, 6000, 2)
    codes.write(0, stored)
    recalls, lengths = [], []
    for query in vectors[6000:]:
        distances = 1 - stored @ query
        shortlist = codes.shortlist(query, slots, 10, distances.__getitem__)
        recalls.append(np.isin(slots[np.argsort(distances[slots])[:10]], shortlist).mean())
        lengths.append(len(shortlist))
    assert np.mean(recalls) >= 0.99
    assert np.median(lengths) < len(slots) / 5


@pytest.mark.parametrize("bits", index.PART_BITS)
def test_different_bits_are_counted_across_chunks(monkeypatch, bits):
    monkeypatch.setattr(index, "COMPARED_WORDS", 64)
    codes = np.random.default_rng(0).integers(1 << 64, size=(101, bits // 64), dtype=np.uint64)
    codes[0], slots = ~codes[7], np.arange(0, 101, 2)
    wanted = np.unpackbits((codes ^ codes[7]).view(np.uint8), axis=1).sum(axis=1)
    assert (index._different_bits(codes, codes[7]) == wanted).all()
    assert (index._different_bits(codes, codes[7], slots) == wanted[slots]).all()


def test_a_query_that_is_near_to_nothing_keeps_only_the_likeliest_items(tmp_path, monkeypatch):
    monkeypatch.setattr(index, "MOST_KEPT", (2000, 500, 40))
    query, *others = unit(np.random.default_rng(0).normal(size=(3000, 512)))
    stored, codes = np.array([*others, unit(query + others[0])]), index.Index(tmp_path)
    codes.write(0, stored)
    shortlist = codes.shortlist(query, np.arange(3000), 10, (1 - stored @ query).__getitem__)
    assert (len(shortlist) < 100, shortlist[-1]) == (True, 2999)


def test_the_planes_are_those_of_stored_indexes(tmp_path):
    index.Index(tmp_path).write(0, np.arange(-9.0, 15.0)[None] ** 3)
    code = b"".join(path.read_bytes() for path in sorted(tmp_path.iterdir()))
    assert hashlib.sha256(code).hexdigest()[:16] == "50c1624a097a0792"


def test_an_index_follows_additions_and_erasures_and_goes_when_the_store_is_small(large):
    gallery = Gallery(large.folder)
    assert [found(large, VECTORS[n], camera="ab"[n % 2])[0] for n in range(20)] == list(range(20))
    assert len(found(large, VECTORS[0], top=999)) == 999
    put(large.folder, -VECTORS[:1], 1000)
    assert found(large, -VECTORS[0])[0] == 1000
    gallery.remove(["7", "8"])
    assert (7 in found(large, VECTORS[7]), found(large, VECTORS[999])[0]) == (False, 999)
    assert gallery.info()["indexed"]
    gallery.remove(list(map(str, range(100, 1000))))
    assert (index_files(large), found(large, VECTORS[9])[0]) == ({}, 9)
    put(large.folder, -VECTORS[100:], 2000)
    assert (found(large, -VECTORS[500])[0], gallery.info()["indexed"]) == (2400, True)


def test_an_erased_item_leaves_nothing_in_the_index(large, toy, tmp_path):
    Gallery(large.folder).remove(["7"])
    without = open_or_create(tmp_path / "without", toy)
    put(without, large.vectors(large.slots()))
    assert index_files(large) == index_files(without) != {}


def test_a_half_built_index_is_not_used_and_is_built_again(large):
    whole = index_files(large)
    (large.data / "index-128.bits").unlink()
    assert (large.index, found(large, VECTORS[5])[0]) == (None, 5)
    put(large.folder, VECTORS[:1], 1000)
    Gallery(large.folder).remove("1000")
    assert index_files(large) == whole


def test_an_index_of_release_0_4_0_is_searched_until_a_change_replaces_it(large):
    todays, mean, axes = index_files(large), unit(VECTORS).mean(axis=0), np.eye(24, dtype=np.float32)[:16]
    with writing(large.folder) as writer:
        writer.state.index = 77
        for name in todays:
            (large.data / name).unlink()
        np.save(large.data / "index-77.npy", np.vstack([mean, axes]))
        heads, tails = np.split(unit((unit(large.vectors(large.slots())) - mean) @ axes.T), 2, axis=1)
        heads.tofile(large.data / "index-77.head")
        tails.tofile(large.data / "index-77.tail")
    assert isinstance(large.index, index.AxesIndex)
    assert [found(large, VECTORS[n])[0] for n in range(0, 1000, 99)] == list(range(0, 1000, 99))
    Gallery(large.folder).relabel("3", camera="c")
    assert (index_files(large), found(large, VECTORS[5])[0]) == (todays, 5)
