"""Small slips in the input that would otherwise give a wrong result without a word."""

import shutil

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageOps

import resight
from resight import ResightError
from resight.data.images import decode


@pytest.fixture
def people(gallery, tmp_path):
    for picture in gallery.iterdir():
        (folder := tmp_path / "download" / "people" / picture.name[:4]).mkdir(parents=True, exist_ok=True)
        shutil.copy(picture, folder)
    return tmp_path / "download" / "people"


def test_the_folder_above_a_dataset_is_not_scored_as_one_person(people, toy):
    with pytest.raises(ResightError, match="one person to score, 'people'"):
        resight.evaluate(people.parent, model=toy)


def test_embedding_nested_folders_keeps_every_readable_picture(people, query, toy):
    (people / "0009" / "gallery").mkdir()
    shutil.copy(query, people / "0009" / "gallery")
    (people / "0010" / "cut.jpg").write_bytes(query.read_bytes()[:900])
    embeddings = resight.embed(people, model=toy)
    assert (len(embeddings.vectors), len(embeddings.skipped)) == (41, 1)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('path,identity\n{0},"ann\n{0},bo\n', "unclosed quote"),
        ('path,identity\n{0},"ann\n{0},bo"\n', "unclosed quote"),
        ("path,identity,camera_id\n{0},ann,1\n", "'camera_id' but no 'camera'"),
        ("path,identity,camera\n{0},ann,#N/A\n", "marks a missing value"),
    ],
)
def test_a_table_that_would_be_misread_is_refused(query, tmp_path, text, cause):
    (tmp_path / "t.csv").write_text(text.format(query))
    with pytest.raises(ResightError, match=cause):
        resight.inspect(tmp_path / "t.csv")


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"split": ["train"] * 4}, "'split' but no 'splits'"),
        ({"identities": [1, 1, np.nan, np.nan]}, "row 2 has no identity"),
        ({"parts": "head"}, "cannot be read"),
    ],
)
def test_an_embeddings_file_that_would_be_misread_is_refused(tmp_path, arrays, cause):
    np.savez(tmp_path / "e.npz", **{"embeddings": np.eye(4), "identities": [1, 1, 2, 2]} | arrays)
    with pytest.raises(ResightError, match=cause):
        resight.evaluate(tmp_path / "e.npz")


@pytest.mark.parametrize("kind", ["jpg", "png", "tiff"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_exif_orientation_is_undone_once(query, tmp_path, orientation, kind):
    exif, path = Image.Exif(), tmp_path / f"a.{kind}"
    exif[ExifTags.Base.Orientation] = orientation
    Image.open(query).save(path, exif=exif)
    np.testing.assert_array_equal(decode(decode(path)), ImageOps.exif_transpose(Image.open(path)))


def test_a_model_is_not_trained_over_once_its_checkpoint_is_gone(figures, mgac_run, tmp_path):
    run = shutil.copytree(mgac_run, tmp_path / "run", ignore=shutil.ignore_patterns("checkpoint.pt"))
    with pytest.raises(ResightError, match="would overwrite it"):
        resight.train(figures, out=run, steps=1)


def test_fine_tuning_never_passes_over_what_was_asked_for(figures, mgac_run, tmp_path):
    (tmp_path / "r.toml").write_text("network.mirror = false")
    resight.train(figures, tmp_path / "r.toml", out=tmp_path / "run", from_model=mgac_run, stop_after=0)
    assert {"mirror = false", "gate = true"} < set(
        (tmp_path / "run" / "recipe.toml").read_text().splitlines()
    )
