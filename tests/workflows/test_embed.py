import shutil

import resight


def test_a_flat_folder_keeps_its_labels_and_every_picture(gallery, query, toy, tmp_path):
    flat = shutil.copytree(gallery, tmp_path / "flat")
    shutil.copy(query, flat / "-1_c1s1_000001_00.jpg")
    embeddings = resight.embed(flat, model=toy)
    assert embeddings.identities.tolist() == [path.name.split("_")[0] for path in sorted(flat.iterdir())]
    assert resight.evaluate(embeddings).mAP == resight.evaluate(flat, model=toy).mAP


def test_split_folders_given_one_by_one_keep_their_splits(figures, gallery, toy):
    embeddings = resight.embed([figures / "query", gallery], model=toy)
    assert resight.evaluate(embeddings).mAP == resight.evaluate(figures, model=toy).mAP


def test_folders_of_cameras_are_embedded_but_not_taken_for_people(query, toy, tmp_path):
    for camera in ("cam1", "cam2"):
        (tmp_path / camera).mkdir()
        shutil.copy(query, tmp_path / camera / "crop.jpg")
    embeddings = resight.embed(tmp_path, model=toy)
    assert (len(embeddings.vectors), embeddings.identities) == (2, None)
