import pytest

from resight.errors import ResightError
from resight.recipes.files import as_tables, flatten, resolve_recipe
from resight.training.optim.schedule import stage_and_rate


def test_mgac_holds_the_papers_settings_and_mgn_differs_by_the_gate_alone():
    mgac = resolve_recipe("mgac")
    assert (mgac.network.backbone, mgac.network.size) == ("resnet50.tv_in1k", (384, 128))
    assert (mgac.batch.identities, mgac.batch.images, mgac.schedule.epochs, mgac.validation.on) == (
        6,
        4,
        600,
        "none",
    )
    rates = [mgac.optimizer.rate * stage_and_rate(mgac, epoch / 600)[1] for epoch in (0, 299, 300, 499, 500)]
    assert rates == pytest.approx([2e-4, 2e-4, 2e-5, 2e-5, 2e-6])
    assert resolve_recipe("mgn", {"network.gate": True}) == mgac


def test_the_second_stage_takes_its_share_at_a_tenth_of_the_rate():
    recipe = resolve_recipe("mgn", {"p2g.share": 0.25})
    assert [stage_and_rate(recipe, at) for at in (0, 0.75)] == [(1, 1), (2, 0.1)]


def test_a_length_replaces_the_recipes_own():
    values = flatten(as_tables(resolve_recipe("quick", {"schedule.minutes": 3})))
    assert values["schedule.minutes"] == 3
    assert "schedule.epochs" not in values


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[optimizer]\nrtae = 0.1", "'optimizer.rtae' is unknown. Did you mean 'optimizer.rate'"),
        ("[batch]\nimages = 1", "batch.images: Input should be greater"),
        ("[optimizer]\nrate = nan", "optimizer.rate"),
        ("[network]\ngate = true", "needs kind = 'mgn'"),
        ("[schedule]\nsteps = 1\nepochs = 2", "exactly one"),
        ("[loss]\nmemory = 1\nmemory_size = 63", "memory_size must be at least"),
        ("[augment]\nsplice = 0.5\n[p2g]\nshare = 0.5", "Set augment.splice = 0"),
        ("[batch", "not valid UTF-8 TOML"),
    ],
)
def test_a_faulty_recipe_is_refused(tmp_path, text, cause):
    (tmp_path / "mine.toml").write_text(text, encoding="utf-8-sig")
    with pytest.raises(ResightError, match=f"(?s)mine.toml.*{cause}"):
        resolve_recipe(tmp_path / "mine.toml")
