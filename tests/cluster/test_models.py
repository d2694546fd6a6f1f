import shutil

from resight.cluster.models import SentFile


def test_a_host_that_has_another_file_at_the_path_uses_what_was_sent(toy, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    model, settings = tmp_path / "model.onnx", tmp_path / "config.json"
    shutil.copy(toy, model)
    settings.write_text("{}")
    sent = SentFile.read(model, settings)
    assert sent.on_this_host() == model

    model.write_bytes(b"another model")
    copy = sent.on_this_host()
    assert copy.is_relative_to(tmp_path / "cache")
    assert (copy.read_bytes(), copy.with_name("config.json").read_text()) == (toy.read_bytes(), "{}")
