import json
import os
import shutil
from pathlib import Path
from typing import NamedTuple

import pytest
from extras import (  # noqa: F401
    pytest_addoption,
    pytest_make_collect_report,
    pytest_runtest_makereport,
    skip_reason,
)
from hypothesis import settings
from tiny import TINY, toy_model

import resight
from resight.cli import main
from resight.data.figures import draw_dataset

os.environ["HF_HUB_OFFLINE"] = "1"
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def cli(capsys, pytestconfig):
    def run(*arguments):
        with pytest.raises(SystemExit) as stopped:
            main([str(argument) for argument in arguments])
        outcome = Outcome(stopped.value.code, *capsys.readouterr())
        if reason := skip_reason(pytestconfig, outcome.err):
            pytest.skip(reason)
        return outcome

    return run


@pytest.fixture(scope="session")
def figures(tmp_path_factory):
    """8 people to train on and 8 to score, each seen twice by 3 cameras."""
    return draw_dataset(tmp_path_factory.mktemp("figures"), identities=16, cameras=3)


@pytest.fixture
def own_figures(figures, tmp_path):
    return shutil.copytree(figures, tmp_path / "figures")


@pytest.fixture(scope="session")
def query(figures):
    return min((figures / "query").iterdir())


@pytest.fixture(scope="session")
def gallery(figures):
    return figures / "bounding_box_test"


@pytest.fixture(scope="session")
def bundled():
    return resight.load(device="cpu")


@pytest.fixture(scope="session")
def toy(tmp_path_factory):
    """An instant model: the mean colours of the middle of a picture, in eight bands."""
    return toy_model(tmp_path_factory.mktemp("toy"), bands=8)


@pytest.fixture
def store(gallery, toy, tmp_path):
    made = resight.Gallery(tmp_path / "store")
    made.add(gallery, model=toy)
    return made


@pytest.fixture(scope="session")
def mgac_run(figures, tmp_path_factory):
    """MGA on a tiny backbone, at a size whose feature map does not divide into its stripes."""
    overrides = TINY | {"network.size": [112, 40], "validation.on": "test", "validation.times": 2}
    overrides |= {"optimizer.rate": 2e-3}
    return resight.train(
        figures, "mgac", out=tmp_path_factory.mktemp("mgac"), overrides=overrides, steps=30
    ).run


@pytest.fixture(scope="session")
def reference():
    if not (folder := os.environ.get("RESIGHT_REFERENCE")):
        pytest.skip("RESIGHT_REFERENCE does not name a folder with embeddings.npz and expected.json")
    return Path(folder)
