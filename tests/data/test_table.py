import pytest

from resight.data.layouts import read_dataset
from resight.data.samples import Sample
from resight.errors import ResightError

CLEAN = "path,identity,camera,split\nin/a.jpg,007,door,query\nin/b.jpg,Zoë,2,gallery\n"


@pytest.fixture
def read(tmp_path):
    (tmp_path / "in").mkdir()
    for name in ("a.jpg", "b.jpg"):
        (tmp_path / "in" / name).touch()

    def read(text, encoding="utf-8"):
        (tmp_path / "people.csv").write_bytes(text.encode(encoding))
        return read_dataset(tmp_path / "people.csv").samples

    return read


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        "\ufeff" + CLEAN,
        CLEAN.replace("path,identity", "Path,IDENTITY").replace("query", "Query"),
        CLEAN.replace("\n", "\n\n,,,\n"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", ",,\n"),
        'People; "June, with a path\n\n' + CLEAN,
        CLEAN.replace("/", "\\"),
        CLEAN + CLEAN,
    ],
)
def test_a_table_as_people_save_it_is_the_same_dataset(read, tmp_path, text):
    assert read(text) == (
        Sample(tmp_path / "in/a.jpg", "007", "door", "query"),
        Sample(tmp_path / "in/b.jpg", "Zoë", "2", "gallery"),
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.replace("identity", "person"), "no header naming"),
        (CLEAN.replace("camera", "identity"), "two columns named 'identity'"),
        (CLEAN.replace("Zoë", ""), "line 3 has no identity"),
        (CLEAN.replace("b.jpg", "c.jpg"), r"line 3: .*c\.jpg does not exist"),
        (CLEAN.replace("gallery", "holdout"), "line 3: the split 'holdout'"),
        (CLEAN.replace("gallery", ""), "some rows have a split"),
        (CLEAN.replace("Zoë", "Doe, Zoë"), "line 3 has more cells"),
        (CLEAN + "in/a.jpg,7,door,query\n", "line 4: .* another identity"),
    ],
)
def test_an_unclear_table_is_refused_at_its_line(read, text, cause):
    with pytest.raises(ResightError, match=cause):
        read(text)


def test_another_encoding_is_named_as_the_cause(read):
    with pytest.raises(ResightError, match="not UTF-8"):
        read(CLEAN, "cp1252")


def test_a_track_column_is_optional_in_each_row(read):
    text = "path,identity,track\nin/a.jpg,ann,t1\nin/b.jpg,ann,\n"
    assert [sample.track for sample in read(text)] == ["t1", ""]
