import numpy as np
import pytest

from resight import Embeddings, ResightError
from resight.formats.atomic import atomic_path, output_path
from resight.formats.model_info import Part


def test_a_failed_write_leaves_the_old_file_and_no_litter(tmp_path):
    target = tmp_path / "kept.txt"
    target.write_text("old")
    with pytest.raises(OSError, match="disk full"), atomic_path(target) as scratch:
        scratch.write_text("half of the n")
        raise OSError("disk full")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("kept.txt", "old")]


@pytest.mark.parametrize(
    ("name", "cause"), [("photo.jpg", "must end in"), (".", "is a folder"), ("file/a.npz", "writable")]
)
def test_an_output_is_checked_before_the_work(tmp_path, name, cause):
    (tmp_path / "file").touch()
    with pytest.raises(ResightError, match=cause):
        output_path(tmp_path / name, ".npz")


def test_embeddings_come_back_whole_without_pickles(tmp_path):
    vectors, gate = np.eye(2, dtype=np.float32), np.full((2, 1), 0.5, np.float32)
    parts = (Part("global", 0, 2),)
    Embeddings(
        vectors, identities=np.array(["Zoë", "007"]), fingerprint="abc", parts=parts, outputs={"gate": gate}
    ).save(tmp_path / "e.npz")
    with np.load(tmp_path / "e.npz", allow_pickle=False) as archive:
        assert (dict(archive)["embeddings"] == vectors).all()
    loaded = Embeddings.load(tmp_path / "e.npz")
    assert (list(loaded.identities), loaded.fingerprint, loaded.parts, loaded.paths) == (
        ["Zoë", "007"],
        "abc",
        parts,
        None,
    )
    assert (loaded.outputs["gate"] == gate).all()


def test_numeric_and_byte_labels_are_read_as_text(tmp_path):
    np.savez(
        tmp_path / "e.npz",
        embeddings=np.eye(2),
        identities=[-1.0, 7.0],
        cameras=[1, 2],
        splits=[b"query", b"test"],
    )
    loaded = Embeddings.load(tmp_path / "e.npz")
    assert [*loaded.identities, *loaded.cameras, *loaded.splits] == ["-1", "7", "1", "2", "query", "test"]


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"embeddings": [[1, 2], [np.nan, 0]], "paths": ["a.jpg", "b.jpg"]}, r"row 1 \(b.jpg\) holds NaN"),
        ({"embeddings": [[1e30, 2]]}, "row 0 holds"),
        ({"embeddings": np.eye(2), "format_version": 2}, "format version 2"),
        ({"embeddings": np.eye(2), "identities": ["a"]}, "'identities' has shape"),
        ({"embeddings": np.eye(2), "identities": np.array(["a", None])}, "pickled"),
        ({"embeddings": np.ones(3)}, "one row per picture"),
        ({"features": np.eye(2)}, "it holds: features"),
    ],
)
def test_a_bad_embeddings_file_is_refused_by_name(tmp_path, arrays, cause):
    np.savez(tmp_path / "bad.npz", **arrays)
    with pytest.raises(ResightError, match=f"bad.npz.*{cause}"):
        Embeddings.load(tmp_path / "bad.npz")


def test_a_truncated_embeddings_file_is_refused(tmp_path):
    path = tmp_path / "cut.npz"
    np.savez(path, embeddings=np.eye(50))
    path.write_bytes(path.read_bytes()[:999])
    with pytest.raises(ResightError, match="is not a readable embeddings file"):
        Embeddings.load(path)
