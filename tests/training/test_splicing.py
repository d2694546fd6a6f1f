import numpy as np
import pytest
import torch
from tiny import TINY

import resight
from resight.formats.model_info import Part
from resight.networks.groups import GROUPS
from resight.networks.mgn import PARTS
from resight.networks.network import Features
from resight.recipes.files import resolve_recipe
from resight.training.data import splicing
from resight.training.losses.objective import Objective
from resight.training.step import TrainStep


@pytest.mark.parametrize(
    ("share", "wanted"),
    [
        (0, [0, 1, 2, 3, 4, 5, 6, 7]),
        (0.25, [2, 3, 2, 3, 4, 5, 6, 7]),
        (0.5, [4, 5, 6, 7, 4, 5, 6, 7]),
        (0.99, [6, 7, 0, 1, 2, 3, 6, 7]),
    ],
)
def test_a_share_of_the_people_take_the_legs_of_others(share, wanted):
    recipe = resolve_recipe("quick", {"batch.images": 2, "augment.splice": share})
    assert splicing.legs_for(np.arange(8), recipe).tolist() == wanted


def test_pictures_are_joined_near_the_waist():
    above, below = np.full((2, 100, 4, 3), 9, np.uint8), np.zeros((2, 100, 4, 3), np.uint8)
    rows = splicing.splice(above, below, np.random.default_rng(0))[1, :, 0, 0]
    assert rows[:45].all()
    assert rows[60:].tolist() == [0] * 40


def test_each_pair_has_its_own_label_and_real_people_keep_theirs():
    above, below = np.divmod(np.arange(25), 5)
    labels = splicing.spliced_labels(above, below, 5)
    assert len(set(labels)) == 25
    assert labels[above == below].tolist() == [0, 1, 2, 3, 4]
    np.testing.assert_array_equal(splicing.sources(torch.from_numpy(labels), 5), [above, below])


def test_the_parts_named_are_real():
    assert splicing.ABOVE.keys() <= {*GROUPS, *PARTS}


def test_the_upper_part_must_name_the_torso_and_the_lower_the_legs():
    recipe = resolve_recipe("compact", {"loss.smoothing": 0})
    objective = Objective(recipe, [Part("upper", 0, 2), Part("lower", 2, 4)], 2)
    for each in objective.classifiers:
        torch.nn.init.eye_(each.classifier.weight)
    first, second = torch.eye(2).split(1)
    label = torch.from_numpy(splicing.spliced_labels(np.array([0]), np.array([1]), 2))
    assert objective(Features([first, second]), label, 1)["identity"] < 0.01
    assert objective(Features([second, first]), label, 1)["identity"] > 20


def test_a_run_labels_what_it_splices_and_shows_a_custom_loss_only_real_people(
    figures, tmp_path, monkeypatch
):
    batches, shown, step = [], [], TrainStep.__call__

    def watched(own, batch, *rest):
        batches.append((*batch, own.objective.classifiers[0].classifier.out_features))
        return step(own, batch, *rest)

    def custom(vectors, labels):
        shown.append(labels.cpu())
        return vectors.mean()

    monkeypatch.setattr(TrainStep, "__call__", watched)
    resight.train(figures, out=tmp_path, steps=1, loss=custom, overrides=TINY | {"augment.splice": 0.5})

    [(pixels, labels, people)] = batches
    (spliced, real), (new_labels, real_labels) = pixels.chunk(2), labels.chunk(2)
    waist = pixels.shape[1] * 2 // 3
    assert spliced[:, waist:].equal(real[:, waist:])
    assert not spliced.equal(real)
    assert (new_labels >= people).all()
    assert splicing.sources(new_labels, people)[1].equal(real_labels)
    assert shown[0].equal(real_labels)
