import pytest


@pytest.fixture(scope="session")
def models(toy, tmp_path_factory):
    """The options of an `add` that finds drawn figures quickly."""
    from scenes import outline_detector  # It needs PyAV.

    return {"model": toy, "detector": outline_detector(tmp_path_factory.mktemp("outlines") / "outlines.onnx")}
