import numpy as np
import onnx
import onnx.parser
import pytest

import resight
from resight import ResightError

RED = np.tile(np.uint8([255, 51, 0]), (30, 10, 1))


def peer(folder, batch="N"):
    """A model whose vector is the mean of each input channel, which shows how its input was prepared."""
    graph = f"peer (float[{batch}, 3, 16, 8] x) => (float[{batch}, 3, 1, 1] y) {{ y = GlobalAveragePool(x) }}"
    onnx.save(
        onnx.parser.parse_model('<ir_version: 8, opset_import: ["" : 17]>' + graph), folder / "peer.onnx"
    )
    return folder / "peer.onnx"


@pytest.mark.parametrize("batch", ["N", 1, 4])
def test_an_imported_model_gets_its_own_preprocessing_at_any_batch_size(cli, tmp_path, batch):
    options = ["--size", "16x8", "--mean", "0,0.1,0.5", "--std", "1,0.5,0.25", "--color", "bgr", "--json"]
    assert cli("import", peer(tmp_path, batch), "-o", tmp_path / "m.onnx", *options).json["width"] == 3
    vectors = resight.load(tmp_path / "m.onnx").embed([RED] * 4 + [RED[..., ::-1]])
    np.testing.assert_allclose(vectors, [[0, 0.2, 2]] * 4 + [[1, 0.2, -2]], atol=1e-5)


def test_preprocessing_is_part_of_the_fingerprint(tmp_path):
    rgb, bgr = (
        resight.import_model(peer(tmp_path), tmp_path / "m.onnx", size=(16, 8), color=c)
        for c in ("rgb", "bgr")
    )
    assert rgb.fingerprint != bgr.fingerprint


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"size": (8, 16)}, "height x width"),
        ({"std": (1, 0, 1)}, "above 0"),
        ({"color": "grb"}, "colour order"),
    ],
)
def test_settings_that_cannot_be_right_are_refused(tmp_path, options, cause):
    with pytest.raises(ResightError, match=cause):
        resight.import_model(peer(tmp_path), tmp_path / "m.onnx", **{"size": (16, 8)} | options)
    assert not (tmp_path / "m.onnx").exists()


def peer_with(folder, outputs, nodes):
    """A model whose `nodes` make the `outputs` from `means`, the mean of each input channel."""
    declared = ", ".join(f"float[N, 3] {name}" for name in outputs)
    graph = f"""<ir_version: 8, opset_import: ["" : 17]> peer (float[N, 3, 16, 8] x) => ({declared})
    <float[3] ones = {{1, 1, 1}}> {{ pooled = GlobalAveragePool(x) means = Flatten(pooled) {nodes} }}"""
    onnx.save(onnx.parser.parse_model(graph), folder / "peer.onnx")
    return folder / "peer.onnx"


def imported(source, **options):
    out = source.with_name("m.onnx")
    resight.import_model(source, out, size=(16, 8), mean=(0, 0, 0), std=(1, 1, 1), **options)
    return resight.load(out)


@pytest.mark.parametrize(
    ("nodes", "cause"),
    [
        ("y, m, v = BatchNormalization<training_mode = 1>(means, ones, ones, ones, ones)", "training mode"),
        ("centre = ReduceMean<axes = [0]>(means) y = Sub(means, centre)", "from one batch to the next"),
        ("noise = RandomUniformLike(means) y = Mul(means, noise)", "from one batch to the next"),
        ("y = Sub(means, means)", "the same vector"),
    ],
)
def test_a_model_whose_vector_is_not_its_pictures_own_is_refused(tmp_path, nodes, cause):
    with pytest.raises(ResightError, match=cause):
        imported(peer_with(tmp_path, ["y"], nodes))
    assert not (tmp_path / "m.onnx").exists()


@pytest.mark.parametrize(
    ("first", "second", "options"),
    [("logits", "features", {}), ("class_scores", "y", {}), ("a", "b", {"output": "b"})],
)
def test_the_features_are_taken_and_not_the_class_scores(tmp_path, first, second, options):
    source = peer_with(tmp_path, [first, second], f"{first} = Neg(means) {second} = Identity(means)")
    np.testing.assert_allclose(imported(source, **options).embed([RED]), [[1, 0.2, 0]], atol=1e-5)


@pytest.mark.parametrize("outputs", [["a", "b"], ["logits"]])
def test_unclear_outputs_need_a_choice(tmp_path, outputs):
    source = peer_with(tmp_path, outputs, " ".join(f"{name} = Neg(means)" for name in outputs))
    with pytest.raises(ResightError, match=f"{', '.join(outputs)}.*--output"):
        imported(source)


@pytest.mark.parametrize("start", [b"PK\x03\x04", b"\x80\x02"], ids=["zip", "pickle"])
def test_a_pytorch_checkpoint_gets_the_way_to_import_it(tmp_path, start):
    (checkpoint := tmp_path / "osnet.pth").write_bytes(start + bytes(60))
    for use in (resight.load, imported):
        with pytest.raises(ResightError, match=r"PyTorch checkpoint.*resight import"):
            use(checkpoint)
