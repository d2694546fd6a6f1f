import pytest
from footage import film

from resight.video.frames import read_frames


@pytest.mark.parametrize("name", ["v.avi", "v.mp4", "v.mkv"])
def test_tags_need_not_be_utf8(tmp_path, name):
    film(tmp_path / name, {1: (1, 3)})
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes().replace(b"Lavf", b"Cam\xe9"))
    assert [frame.number for frame in read_frames(tmp_path / name)] == [1, 2, 3]
