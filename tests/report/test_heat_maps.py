import numpy as np

import resight
from resight.report.heat_maps import occlusion_sensitivity


def test_the_heat_lies_where_the_model_looks(toy):
    """The toy model sees only the middle of a picture, and here the top is already the covering colour."""
    model = resight.load(toy)
    pixels = np.full((*model.info.size, 3), (250, 10, 10), np.uint8)
    pixels[:8] = 255 * np.array(model.info.mean)
    heat = occlusion_sensitivity(model, pixels)
    assert heat[2:, 1:3].min() > 0.05
    assert heat[:2].max() == heat[:, [0, 3]].max() == 0


def test_a_report_has_heat_maps_for_each_model(figures, toy, tmp_path):
    twin = tmp_path / "twin.onnx"
    twin.write_bytes(toy.read_bytes())
    resight.evaluate(figures, model=[toy, twin], report=tmp_path / "r.html")
    section = (tmp_path / "r.html").read_text(encoding="utf-8").partition("Where each model looks")[2]
    assert (section.count("<img"), section.count("<h3>"), "twin.onnx" in section) == (12, 2, True)
