import pytest
from recorder import record

from resight.video.identity import hash_packets, one_continues_the_other, packets_before


@pytest.mark.parametrize("suffix", ["ts", "mkv", "flv", "h264"])
def test_a_file_cut_at_any_byte_is_continued_by_the_whole_in_another_container(tmp_path, suffix):
    first_frame, checksums = hash_packets(record(tmp_path / "whole.mp4"))
    file, cut = record(tmp_path / f"whole.{suffix}").read_bytes(), tmp_path / f"cut.{suffix}"
    for length in range(len(file), len(file) // 2, -997):
        cut.write_bytes(file[:length])
        found = hash_packets(cut)
        assert (found[0], one_continues_the_other(found[1], checksums)) == (first_frame, True)


def test_other_footage_neither_continues_a_video_nor_lies_within_it(tmp_path):
    first, second = (hash_packets(record(tmp_path / f"{n}.mp4", (n, n + 1), black=20))[1] for n in (1, 3))
    assert first[:40] == second[:40]
    assert (one_continues_the_other(first, second), packets_before(second[20:], within=first)) == (False, 0)
