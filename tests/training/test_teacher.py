import numpy as np
import pytest
import torch
from tiny import TINY

import resight
from resight import ResightError
from resight.data.images import load_pixels
from resight.embedding.files import weights_file
from resight.ranking.distances import unit
from resight.recipes.schema import AugmentSettings, LossSettings
from resight.training.data.augmentation import IMAGENET, Normalisation, augment
from resight.training.losses.metric import SimilarityLoss
from resight.training.losses.teacher import Teacher

# Four parts of 32 values make a vector as long as the teacher's eight of 16.
STUDENT = TINY | {"network.width": 32, "optimizer.rate": 5e-3}
BY_SIMILARITY = STUDENT | {"loss.teacher": 0, "loss.similarity": 10, "loss.memory_size": 64}


def distil(figures, out, overrides=STUDENT, **options):
    return resight.train(figures, "distilled", out=out, overrides=overrides, **options)


def test_a_student_learns_the_vectors_of_a_teacher_of_another_size(figures, gallery, mgac_run, tmp_path):
    distil(figures, tmp_path, teacher=mgac_run, steps=60)
    taught, wanted = (resight.embed(gallery, model=run).vectors for run in (tmp_path, mgac_run))
    taught, wanted = (unit(vectors - vectors.mean(axis=0)) for vectors in (taught, wanted))
    assert np.vecdot(taught, wanted).mean() > 0.25
    record, source = (resight.load(run).info.training for run in (tmp_path, mgac_run))
    assert record["taught_by"]["steps"] == source["steps"]
    assert sorted(record["one_picture_each"]) == sorted(source["one_picture_each"])


def test_a_mirroring_teacher_answers_for_either_view(mgac_run):
    teacher = Teacher(mgac_run / "model.safetensors")
    teacher.prepare(IMAGENET, torch.device("cpu"), False)
    torch.manual_seed(0)
    picture = torch.randn(1, 3, *teacher.info.size)
    vectors = teacher(picture.expand(40, -1, -1, -1))
    like_first = (vectors - vectors[0]).norm(dim=1) < 1e-4 * vectors[0].norm()
    assert 10 < like_first.sum() < 30


def test_a_missing_unfit_or_changed_teacher_is_refused(figures, mgac_run, tmp_path):
    with pytest.raises(ResightError, match="Give --teacher"):
        distil(figures, tmp_path)
    with pytest.raises(ResightError, match="no trainable weights"):
        distil(figures, tmp_path, teacher=mgac_run / "model.onnx")
    with pytest.raises(ResightError, match="gives 1024 values and the network 128"):
        distil(figures, tmp_path, teacher="bundled")
    distil(figures, tmp_path, teacher=mgac_run, stop_after=0)
    with pytest.raises(ResightError, match=r"teacher: \w+ → \w+"):
        distil(figures, tmp_path, teacher="bundled")


def test_a_teacher_sees_its_own_normalisation_whatever_the_students(query):
    teacher, model = Teacher(weights_file("bundled")), resight.load(weights_file("bundled"))
    halves = Normalisation((0.5,) * 3, (0.5,) * 3)
    teacher.prepare(halves, torch.device("cpu"), False)
    pixels = torch.tensor(load_pixels(query, teacher.info.size))[None]
    found = teacher(augment(pixels, AugmentSettings(flip=0, erase=0), halves))
    np.testing.assert_allclose(found, model.embed([query]), atol=2e-2)


def test_a_student_learns_the_similarities_of_a_teacher_with_longer_vectors(figures, gallery, tmp_path):
    def similarities(model):
        vectors = unit(resight.embed(gallery, model=model).vectors)
        return (vectors @ vectors.T)[np.triu_indices(len(vectors), 1)]

    wanted, agreement = similarities("bundled"), {}
    for steps in (1, 40):
        distil(figures, tmp_path / str(steps), BY_SIMILARITY, teacher="bundled", steps=steps)
        agreement[steps] = np.corrcoef(similarities(tmp_path / str(steps)), wanted)[0, 1]
    assert agreement[40] > agreement[1] + 0.1


def test_the_similarity_loss_compares_each_picture_with_the_others_that_are_remembered():
    torch.manual_seed(0)
    vectors, targets = torch.randn(12, 5), torch.randn(12, 7)
    loss = SimilarityLoss(5, 7, LossSettings(memory_size=10, similarity_scale=3))
    for stop, oldest in ((4, 0), (8, 0), (12, 2)):
        expected = 0
        for row in range(stop - 4, stop):
            others = [other for other in range(oldest, stop) if other != row]
            found, wanted = (
                (3 * torch.cosine_similarity(each[[row]], each[others])).softmax(0)
                for each in (vectors, targets)
            )
            expected += (wanted * (wanted / found).log()).sum() / 4
        torch.testing.assert_close(loss(vectors[stop - 4 : stop], targets[stop - 4 : stop]), expected)


def test_a_recipe_and_a_teacher_that_do_not_go_together_are_refused(figures, mgac_run, tmp_path):
    with pytest.raises(ResightError, match="learns from a teacher"):
        distil(figures, tmp_path, BY_SIMILARITY | {"loss.identity": 1})
    with pytest.raises(ResightError, match="no effect"):
        distil(figures, tmp_path, STUDENT | {"loss.teacher": 0, "loss.identity": 1}, teacher=mgac_run)
