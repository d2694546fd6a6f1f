import pytest

import resight
from resight.workflows import demo


def test_the_demo_follows_a_figure_to_a_case_and_can_be_run_again(cli, toy, tmp_path):
    pytest.importorskip("av")
    for _ in range(2):
        outcome = cli("demo", "--out", tmp_path, "--model", toy)
        assert outcome.status == 0, outcome.err
    store = resight.Gallery(tmp_path / "store")
    assert store.info()["cameras"] == {"corridor": 9, "entrance": 9, "yard": 9}
    clips = sorted(path.name for path in (tmp_path / "case" / "clips").iterdir())
    assert clips == ["01-entrance.mp4", "02-corridor.mp4", "03-yard.mp4"]
    assert str(tmp_path / "case" / "index.html") in outcome.err


def test_without_the_extras_the_demo_ends_at_the_report(cli, toy, tmp_path, monkeypatch):
    monkeypatch.setattr(demo, "find_spec", lambda _: None)
    outcome = cli("demo", "--out", tmp_path, "--model", toy)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["figures", "search.html"]
    assert "pip install" in outcome.err
