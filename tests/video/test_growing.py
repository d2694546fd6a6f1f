"""A followed file is read on from where it ended, with the same result as reading it whole."""

import av
import numpy as np
import pytest
from footage import counter, shown_number

from resight.video import decoding, growing, packets
from resight.video.frames import read_frames
from resight.video.identity import hash_packets
from resight.video.timeline import read_timeline

LIVE = {"ts": {}, "mkv": {"live": "1"}, "mp4": {"movflags": "frag_keyframe+empty_moov"}}


def recording(folder, suffix, first=1):
    """The bytes of 24 seconds with B-frames and sound, as a recorder writes them."""
    take, path = counter(folder / "take.mp4", 240, "bframes=2", first=first), folder / f"whole.{suffix}"
    with av.open(take) as source, av.open(path, "w", options=LIVE[suffix]) as container:
        video = container.add_stream_from_template(source.streams.video[0])
        sound = container.add_stream("aac", rate=8000, layout="mono")
        for number, packet in enumerate(each for each in source.demux() if each.size):
            packet.stream = video
            container.mux(packet)
            silence = av.AudioFrame.from_ndarray(np.zeros((1, 800), np.float32), "fltp", "mono")
            silence.sample_rate, silence.pts = 8000, 800 * number
            container.mux(sound.encode(silence))
    return path.read_bytes()


@pytest.fixture(params=LIVE)
def file(request, tmp_path):
    growing.follow(path := tmp_path / f"growing.{request.param}")
    yield path
    growing.unfollow(path)


def known(path):
    timeline = read_timeline(path)
    return (
        hash_packets(path),
        timeline.numbers.tolist(),
        timeline.seconds.tolist(),
        timeline.keyframes.tolist(),
    )


def test_only_the_end_of_a_grown_file_is_read(file, tmp_path, monkeypatch):
    def counting(container, *streams, demux=packets.demux):
        for packet in demux(container, *streams):
            read.append(packet.stream.type)
            yield packet

    whole, copy, read = recording(tmp_path, file.suffix[1:]), file.with_stem("copy"), []
    for module in (packets, decoding):
        monkeypatch.setattr(module, "demux", counting)
    file.write_bytes(whole[: len(whole) // 2])
    known(file)
    for length in np.linspace(len(whole) // 2, len(whole), 14, dtype=int)[1:]:
        with file.open("ab") as opened:
            opened.write(whole[opened.tell() : length])
        read.clear()
        found = known(file)
        frame = next(read_frames(file, start=found[2][-1] - 1, quiet=True))
        assert read.count("video") < 80
        assert shown_number(frame.image()) == frame.number
        copy.write_bytes(whole[:length])
        assert found == known(copy)


@pytest.mark.parametrize("kept_share", [0, 0.3, 0.46])
def test_a_file_that_is_overwritten_by_a_longer_one_is_read_whole(file, tmp_path, kept_share):
    old, new = (recording(tmp_path, file.suffix[1:], first) for first in (1, 2))
    file.write_bytes(old[: len(old) // 2])
    known(file)
    # An MP4 file opens only if it is spliced between two fragments.
    boundary = b"moof" if kept_share and file.suffix == ".mp4" else b""
    kept, rest = (content.index(boundary, int(kept_share * len(old))) for content in (old, new))
    for path in (file, copy := file.with_stem("copy")):
        path.write_bytes(old[:kept] + new[rest:])
    assert known(file) == known(copy)
    assert not growing.was_continued(file)
