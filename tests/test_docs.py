"""The manual's examples run, and it keeps up with the code."""

import re
import shlex
import shutil
from itertools import takewhile
from pathlib import Path

import numpy as np
import pytest
from footage import person

from resight.data.figures import draw_dataset
from resight.recipes.files import recipe_keys

ROOT = Path(__file__).parents[1]
PAGES = {
    page: page.read_text(encoding="utf-8") for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
}


def examples(page):
    return re.findall(r"```(sh|python)\n(.*?)```", PAGES[page], re.DOTALL)


@pytest.mark.parametrize("page", [*filter(examples, PAGES)], ids=lambda page: page.name)
def test_examples_run(page, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    draw_dataset(tmp_path / "resight-demo" / "figures")
    for language, code in examples(page):
        if language == "python":
            if "torch" in code:
                pytest.importorskip("torch")
            exec(code, {})
        for line in code.splitlines() if language == "sh" else ():
            outcome = cli(*shlex.split(line, comments=True)[1:])
            assert outcome.status == 0, outcome.err


def test_the_tracker_example_follows_people_who_swap_places():
    names = {}
    exec(next(code for _, code in examples(ROOT / "docs" / "trackers.md") if "def link" in code), names)
    frame = np.hstack([person(2, camera=2), person(1, camera=2)])[..., ::-1]
    links = names["link"](
        names["model"].embed([person(1), person(2)]), frame, [[0, 0, 64, 128], [64, 0, 128, 128]]
    )
    assert [link[:2] for link in links] == [(0, 1), (1, 0)]


def test_every_recipe_key_is_explained():
    listed = set(re.findall(r"`(seed|\w+\.[a-z_0-9]+)`[, ]", PAGES[ROOT / "docs" / "recipes.md"]))
    assert listed - {"resnet18.tv_in1k", "recipe.toml", "torch.compile"} == recipe_keys()


def test_links_lead_somewhere():
    for page, text in PAGES.items():
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
            target = (page.parent / file).resolve() if file else page
            assert target.exists(), (page.name, file)
            headings = re.findall(r"^#+ (.*)", PAGES.get(target, ""), re.MULTILINE)
            anchors = [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
            assert not anchor or anchor in anchors, (page.name, file, anchor)


TRAIN_EXAMPLES = sorted(
    {line for text in PAGES.values() for line in re.findall(r"resight (train [^`\n]*--out.*)", text)}
)
# A backbone with bottlenecks, which every recipe can use and which needs no download.
SMALL_NETWORK = ("network.backbone=resnet14t", "network.weights=random", "network.size=[32,32]")


@pytest.mark.parametrize("line", TRAIN_EXAMPLES)
def test_training_examples_take_their_first_steps(line, cli, figures, tmp_path, monkeypatch):
    """Drawn figures stand in for each dataset, and the bundled model for each earlier run."""
    monkeypatch.chdir(tmp_path)
    line = re.sub(r"--(from|teacher) \S+", r"--\1 bundled", line.replace("loss.centre", "loss.triplet"))
    words = shlex.split(line)[1:]
    datasets = list(takewhile(lambda word: not word.startswith("--"), words))
    stand_ins = [shutil.copytree(figures, f"dataset{number}") for number in range(len(datasets))]
    settings = [
        "batch.identities=2",
        "optimizer.compile=false",
        *(() if "--from" in words else SMALL_NETWORK),
    ]
    options = [
        *words[len(datasets) :],
        *(f"--set={setting}" for setting in settings),
        "--stop-after=0",
        "--json",
    ]
    assert [cli("train", *stand_ins, *options).json["steps"] for _ in range(2)] == [1, 2]
