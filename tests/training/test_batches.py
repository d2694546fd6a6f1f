import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st

from resight.recipes.schema import AugmentSettings, BatchSettings
from resight.training.data.augmentation import augment
from resight.training.data.sampling import IdentitySampler


def sampler_of(sizes, **settings):
    labels = np.repeat(np.arange(len(sizes)), sizes)
    return labels, IdentitySampler(
        labels, (np.arange(len(labels)) % 4).astype(str), BatchSettings(**settings), 0
    )


@given(
    sizes=st.lists(st.integers(1, 30), min_size=2, max_size=30),
    epoch=st.sampled_from(["images", "identities"]),
    step=st.integers(0, 99),
)
def test_every_batch_is_full_whatever_the_dataset(sizes, epoch, step):
    labels, sampler = sampler_of(sizes, epoch=epoch)
    sets = labels[sampler.batch(step)].reshape(min(16, len(sizes)), 4)
    assert (sets == sets[:, :1]).all()


def test_the_papers_epoch_is_125_steps_with_each_identity_once():
    labels, sampler = sampler_of([17] * 751, identities=6, epoch="identities")
    assert sampler.steps_per_epoch == 125
    assert len({label for step in range(125) for label in labels[sampler.batch(step)]}) == 750


def test_an_epoch_of_images_sees_each_once_and_mixes_cameras():
    _, sampler = sampler_of([8] * 8, identities=4)
    first, second = (
        np.concatenate([sampler.batch(step) for step in steps]) for steps in (range(4), range(4, 8))
    )
    assert sorted(first) == sorted(second) == list(range(64))
    assert list(first) != list(second)
    assert (np.sort(first.reshape(-1, 4) % 4) == np.arange(4)).all()


def test_unaugmented_training_input_is_the_inference_input(bundled):
    pixels = np.random.default_rng(0).integers(256, size=(2, 32, 16, 3), dtype=np.uint8)
    for flip, seen in ((0, pixels), (1, pixels[:, :, ::-1])):
        images = augment(torch.from_numpy(pixels), AugmentSettings(flip=flip, erase=0))
        np.testing.assert_allclose(images, bundled.normalise(seen), atol=1e-5)


def test_erasing_hits_half_the_pictures_with_up_to_two_fifths_of_their_area():
    torch.manual_seed(0)
    images = augment(torch.full((400, 64, 32, 3), 255, dtype=torch.uint8), AugmentSettings(erase=0.5))
    erased = (images == 0).float().mean(dim=(1, 2, 3))
    assert 160 < erased.count_nonzero() < 240
    assert 0.35 < erased.max() < 0.44


def test_tone_changes_every_other_picture_and_keeps_red_red():
    torch.manual_seed(0)
    pixels = torch.tensor([200, 40, 40], dtype=torch.uint8).repeat(40, 8, 4, 1)
    plain, toned = (augment(pixels, AugmentSettings(erase=0, tone=tone)) for tone in (0, 0.25))
    assert (plain != toned).flatten(1).any(dim=1).tolist() == [True, False] * 20
    assert (toned.argmax(dim=1) == 0).all()


def test_blur_takes_the_detail_from_its_share_of_pictures():
    torch.manual_seed(0)
    pixels = torch.randint(256, (100, 192, 16, 3), dtype=torch.uint8)
    plain, blurred = (augment(pixels, AugmentSettings(flip=0, erase=0, blur=blur)) for blur in (0, 0.3))
    changed = (plain != blurred).flatten(1).any(dim=1)
    assert 15 < changed.sum() < 45
    assert blurred[changed].diff(dim=2).std() < plain.diff(dim=2).std() / 4


def test_blending_leaves_each_picture_mostly_itself():
    torch.manual_seed(0)
    pixels = (torch.arange(200) % 2 * 255).byte()[:, None, None, None].expand(-1, 4, 2, 3)
    plain, blended = (augment(pixels, AugmentSettings(erase=0, blend=blend)) for blend in (0, 0.5))
    moved = ((blended - plain) / (plain[1] - plain[0])).abs().amax(dim=(1, 2, 3))
    assert 30 < moved.count_nonzero() < 70  # Half of those blended meet their own colour.
    assert 0.4 < moved.max() <= 0.5


def test_a_dataset_a_sixteenth_the_size_gets_a_quarter_of_the_others_share():
    labels = np.repeat(np.arange(68), 4)
    sampler = IdentitySampler(labels, labels.astype(str), BatchSettings(identities=4), 0, (labels >= 64) * 1)
    seen = labels[np.concatenate([sampler.batch(step) for step in range(sampler.steps_per_epoch)])]
    assert ((seen < 64).sum(), (seen >= 64).sum()) == (256, 64)


def test_an_occluder_hides_a_band_at_the_top_or_the_bottom():
    torch.manual_seed(0)
    pixels = torch.randint(256, (40, 40, 20, 3), dtype=torch.uint8)
    clean, occluded = (
        augment(pixels, AugmentSettings(flip=0, erase=0, occlude=chance)) for chance in (0, 0.5)
    )
    hidden = (clean != occluded).any(dim=1).any(dim=2)
    touched = hidden[hidden.any(dim=1)]
    assert 10 < len(touched) < 30
    assert set(touched.sum(dim=1).tolist()) <= set(range(10, 23))
    assert (touched[:, 0] != touched[:, -1]).all() and 0 < touched[:, 0].sum() < len(touched)
