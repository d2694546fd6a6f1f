import io

import av
import numpy as np
import pytest
from filmed import clip_frames, drawn_box
from footage import film

from resight.video import clips
from resight.video.frames import UnreadableVideo

BOXES = np.array([[1.0, 20, 16, 84, 144], [2.0, 120, 16, 184, 144]])


@pytest.mark.parametrize(("container", "codec", "rotation"), [("mp4", "h264", 0), ("webm", "vp8", 90)])
def test_a_clip_is_upright_and_its_box_follows_the_track(tmp_path, container, codec, rotation):
    film(tmp_path / "a.mp4", {1: (1, 40)}, rotation=rotation)
    clip = clips.make_clip(tmp_path / "a.mp4", (0.5, 2.5), BOXES, container)
    with av.open(io.BytesIO(clip)) as opened:
        stream = opened.streams.video[0]
        assert (stream.codec_context.name, stream.codec_context.format.name) == (codec, "yuv420p")
    frames = clip_frames(clip)
    assert [time for time, _ in frames] == pytest.approx(np.arange(21) / 10, abs=0.002)
    assert frames[0][1].shape == (160, 320, 3)
    drawn = [drawn_box(pixels) for _, pixels in frames]
    assert [box is not None for box in drawn] == [False] * 5 + [True] * 11 + [False] * 5
    assert drawn[10] == pytest.approx([68, 14, 136, 146], abs=2)


def test_a_large_video_is_scaled_down_with_its_box(tmp_path, monkeypatch):
    film(tmp_path / "a.mp4", {1: (1, 12)})
    monkeypatch.setattr(clips, "LONGEST_SIDE", 280)
    ((_, pixels),) = clip_frames(clips.make_clip(tmp_path / "a.mp4", (1.0, 1.05), BOXES))
    assert pixels.shape == (140, 280, 3)
    assert drawn_box(pixels) == pytest.approx([16, 12, 76, 128], abs=2)


def test_a_period_with_no_frames_is_an_error(tmp_path):
    film(tmp_path / "a.mp4", {1: (1, 5)})
    with pytest.raises(UnreadableVideo, match="no readable frame"):
        clips.make_clip(tmp_path / "a.mp4", (9, 10), BOXES)
