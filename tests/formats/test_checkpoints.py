import numpy as np
import pytest

from resight.formats.model_info import refuse_checkpoint


def test_safetensors_whose_first_byte_is_a_pickles_are_not_refused(tmp_path):
    """That byte is the lowest of the header's length, so one file in 32 has it."""
    save = pytest.importorskip("safetensors.numpy").save
    files = (save({"weight": np.zeros(1)}, {"note": "x" * length}) for length in range(256))
    (path := tmp_path / "model.safetensors").write_bytes(next(f for f in files if f[0] == 0x80))
    assert refuse_checkpoint(path) is None
