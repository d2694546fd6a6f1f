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
