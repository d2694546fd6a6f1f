import shutil

import numpy as np
import pytest
from PIL import Image
from scipy.spatial.distance import cdist

import resight
from resight import ResightError


@pytest.fixture(scope="module")
def stored(gallery, tmp_path_factory):
    path = tmp_path_factory.mktemp("stored") / "gallery.npz"
    resight.embed(gallery, path)
    return path


@pytest.mark.parametrize("rerank", [None, "k-reciprocal", "camera-aware", "query-expansion"])
def test_the_right_person_comes_first(query, gallery, rerank):
    hits = resight.search(query, gallery, top=3, rerank=rerank)
    assert [hit.rank for hit in hits] == [1, 2, 3]
    assert query.name[:5] in hits[0].path


def test_several_pictures_of_a_person_search_by_their_mean(figures, bundled, stored):
    pictures, embeddings = sorted((figures / "query").iterdir())[:2], resight.Embeddings.load(stored)
    wanted = cdist([bundled.embed(pictures).mean(axis=0)], embeddings.vectors, "cosine")[0]
    hits = resight.search(pictures, stored, top=999)
    assert [hit.path for hit in hits] == list(embeddings.paths[np.argsort(wanted)])
    np.testing.assert_allclose([hit.distance for hit in hits], np.sort(wanted), atol=1e-5)


@pytest.mark.parametrize("options", [{"rerank": "k-reciprocal"}, {"metric": "mahalanobis"}])
def test_a_query_is_not_swayed_by_the_others(figures, query, stored, options):
    together, alone = (
        resight.search_each([figures / "query"], stored, **options),
        resight.search(query, stored, **options),
    )
    assert len(together) == 8
    assert [hit.distance for hit in together[0]] == pytest.approx([hit.distance for hit in alone], abs=1e-3)


def test_a_box_picks_the_person_out_of_a_frame(query, stored):
    frame = Image.new("RGB", (300, 200))
    frame.paste(Image.open(query), (100, 40))
    assert (
        resight.search(frame, stored, box=(100, 40, 64, 128)).results == resight.search(query, stored).results
    )
    with pytest.raises(ResightError, match="holds no pixel of the 300×200"):
        resight.search(frame, stored, box=(400, 0, 10, 10))


def test_a_bad_file_is_skipped_and_listed_and_ties_keep_their_order(query, tmp_path):
    for name in ("c.jpg", "a.jpg"):
        shutil.copy(query, tmp_path / name)
    (tmp_path / "b.jpg").write_bytes(query.read_bytes()[:900])
    hits = resight.search(query, tmp_path)
    assert [hit.path for hit in hits] == [str(tmp_path / "a.jpg"), str(tmp_path / "c.jpg")]
    assert [message.split()[0] for message in hits.skipped] == [str(tmp_path / "b.jpg")]


def test_vectors_of_another_model_are_never_compared(query, stored, mgac_run):
    with pytest.raises(ResightError, match="made by another model"):
        resight.search(query, stored, model=mgac_run)
