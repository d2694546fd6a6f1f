import av
import numpy as np
import pytest
from fields import field_coded
from footage import counter, film, person, sequence, shift_timestamps, shown_number, spoil

from resight import ResightError
from resight.video import decoding
from resight.video.frames import UnreadableVideo, read_frames
from resight.video.mot import BoxFile

B_FRAMES = "bframes=3"
OPEN_GROUPS = "bframes=3:open-gop=1:keyint=12"
TRUE = [(number, number, (number - 1) / 10) for number in range(1, 61)]


def read(path, **options):
    """Each frame's number, the number that its picture shows, and its time."""
    frames = read_frames(path, **options)
    return [(frame.number, shown_number(frame.image()), round(frame.seconds, 2)) for frame in frames]


@pytest.mark.parametrize("x264", ["", B_FRAMES, OPEN_GROUPS])
@pytest.mark.parametrize("format", ["mp4", "mpegts", "matroska", "avi", "flv", "asf", "h264"])
def test_numbers_and_times_are_right_wherever_reading_starts_and_whatever_it_skips(tmp_path, format, x264):
    video = counter(tmp_path / "video.bin", x264=x264, format=format)
    assert read(video) == TRUE
    assert read(video, start=4.65) == TRUE[47:]
    assert read(video, only=[3, 35, 36, 60]) == [TRUE[2], TRUE[34], TRUE[35], TRUE[59]]
    assert read(video, start=1.1, per_second=2) == TRUE[15::5]


@pytest.mark.parametrize("x264", ["", B_FRAMES, OPEN_GROUPS])
def test_a_program_stream_with_few_timestamps(tmp_path, x264):
    # The muxer may attach a timestamp to the frame after its own.
    assert np.allclose(read(counter(tmp_path / "v.mp4", x264=x264, format="vob")), TRUE, atol=0.11)


def test_two_fields_are_one_frame(tmp_path):
    frames = list(read_frames(field_coded(tmp_path / "v.h264"), start=1))
    assert [(frame.number, round(frame.seconds, 2)) for frame in frames] == [row[::2] for row in TRUE[10:20]]
    assert [frame.decoded.to_ndarray()[0, 0] for frame in frames] == list(range(70, 120, 5))


@pytest.mark.parametrize(
    ("name", "codec"), [("v.mpg", "mpeg2video"), ("v.flv", "flv"), ("v.mjpeg", "mjpeg"), ("v.gif", "gif")]
)
def test_other_codecs(tmp_path, name, codec):
    video = counter(tmp_path / name, codec=codec)
    assert [row[:2] for row in read(video)] == [row[:2] for row in TRUE]
    assert [row[:2] for row in read(video, only=[50])] == [(50, 50)]


@pytest.mark.parametrize("name", ["v.mp4", "v.ts"])
def test_keyframes_that_are_not_whole_pictures_are_not_jumped_to(tmp_path, name):
    video = counter(tmp_path / name, x264="intra-refresh=1")
    assert read(video, only=[2, 32, 52]) == [TRUE[1], TRUE[31], TRUE[51]]


def test_frames_that_nothing_needs_are_not_decoded(tmp_path, monkeypatch):
    video, decoded, placed = counter(tmp_path / "v.mp4", x264=B_FRAMES), [], decoding._placed
    monkeypatch.setattr(
        decoding, "_placed", lambda *given: (decoded.append(each.place) or each for each in placed(*given))
    )
    assert read(video, only=[1, 49]) == [TRUE[0], TRUE[48]]
    assert decoded == [0, 40, 42, 44, 48]  # One keyframe, then the references in the last group.


@pytest.mark.parametrize("x264", ["", B_FRAMES])
@pytest.mark.parametrize(
    ("name", "how"),
    [
        *[(f"v.{ending}", how) for ending in ("mp4", "ts", "mkv", "flv") for how in ("zeros", "noise")],
        ("v.ts", "cut"),
        ("v.avi", "zeros"),
    ],
)
def test_frames_after_damage_keep_their_numbers(tmp_path, name, how, x264, caplog):
    frames = read(spoil(counter(tmp_path / name, x264=x264), how))
    assert frames[:10] + frames[-20:] == TRUE[:10] + TRUE[-20:]
    assert len(frames) < 60
    assert "is damaged" in caplog.text


def test_a_long_stretch_of_damage_does_not_end_a_transport_stream(tmp_path):
    video = counter(tmp_path / "v.ts", x264="qp=1", scale=2)
    assert video.stat().st_size > 200_000
    assert read(spoil(video, start=0.3, end=0.7))[-10:] == TRUE[-10:]


@pytest.mark.parametrize("name", ["v.mkv", "v.avi", "v.flv"])
def test_a_video_whose_end_is_lost_still_takes_its_own_boxes(tmp_path, name):
    video = spoil(counter(tmp_path / name), "cut", 0.5, 1)
    (tmp_path / "b.txt").write_text("5,1,0,0,20,40\n60,1,0,0,20,40\n")
    assert read(video, only=BoxFile(tmp_path / "b.txt", video).frames) == [TRUE[4]]
    (tmp_path / "b.txt").write_text("70,1,0,0,20,40\n")
    with pytest.raises(ResightError, match="up to frame 70"):
        BoxFile(tmp_path / "b.txt", video)


def test_a_garbled_frame_is_marked_and_scores_low(tmp_path):
    video = spoil(counter(tmp_path / "v.ts"), "cut", 0.36, 0.42)
    (tmp_path / "b.txt").write_text("".join(f"{number},1,0,0,20,40\n" for number in range(1, 61)))
    boxes = BoxFile(tmp_path / "b.txt", video)
    low = [frame.number for frame in read_frames(video) if boxes.update(frame).scores[0] < 0.1]
    assert low[0] > 20
    assert low[-1] == 30


@pytest.mark.parametrize("x264", ["", B_FRAMES])
@pytest.mark.parametrize("name", ["v.mp4", "v.ts", "v.mkv"])
@pytest.mark.parametrize("pause", [3, 60])
def test_a_pause_costs_time_but_no_frame_numbers(tmp_path, name, x264, pause):
    times = [100 * place + 1000 * pause * (place >= 27) for place in range(60)]
    wanted = [(number, number, time / 1000) for number, time in enumerate(times, start=1)]
    assert read(counter(tmp_path / name, x264=x264, milliseconds=times)) == wanted


@pytest.mark.parametrize("name", ["v.ts", "v.flv"])
def test_sound_that_goes_on_through_a_pause_is_not_taken_for_damage(tmp_path, name):
    times = [100 * place + 5000 * (place >= 27) for place in range(60)]
    silent = counter(tmp_path / "silent.mkv", x264="qp=45", milliseconds=times)
    with av.open(silent) as source, av.open(tmp_path / name, "w") as container:
        video = container.add_stream_from_template(source.streams.video[0])
        sound = container.add_stream("libmp3lame", 44100, layout="mono")
        hum = av.AudioFrame.from_ndarray(np.ones((1, 11 * 44100), np.int16), layout="mono")
        hum.sample_rate, hum.pts = 44100, 0
        packets = [*sound.encode(hum), *sound.encode()]
        for packet in filter(lambda each: each.size, source.demux()):
            packet.stream = video
            packets.append(packet)
        container.mux(sorted(packets, key=lambda each: each.pts * each.time_base))
    assert [frame.number for frame in read_frames(tmp_path / name)] == list(range(1, 61))


def test_times_come_from_the_timestamps(tmp_path):
    film(tmp_path / "v.mkv", {1: (1, 4)}, milliseconds=[500, 600, 2500, 2540])
    assert [frame.seconds for frame in read_frames(tmp_path / "v.mkv")] == [0, 0.1, 2, 2.04]


@pytest.mark.parametrize("x264", ["", B_FRAMES])
@pytest.mark.parametrize("which", [("pts", "dts"), ("pts",)])
@pytest.mark.parametrize(
    ("packets", "seconds"), [([21], 60), ([21], -60), ([21], 3), ([21, 22, 23], 60), ([0], 60), ([57], 3600)]
)
def test_stray_timestamps_move_no_frame(tmp_path, x264, which, packets, seconds):
    assert read(shift_timestamps(counter(tmp_path / "v.ts", x264=x264), packets, seconds, which)) == TRUE


@pytest.mark.parametrize("x264", ["", B_FRAMES])
def test_time_goes_on_where_a_joined_recording_starts_again_at_another_size(tmp_path, x264):
    parts = [counter(tmp_path / f"{n}.ts", 30, x264, first=30 * n + 1, scale=n + 1) for n in range(2)]
    (video := tmp_path / "joined.ts").write_bytes(b"".join(part.read_bytes() for part in parts))
    assert read(video) == TRUE
    (tmp_path / "b.txt").write_text("".join(f"{number},1,70,50,20,40\n" for number in range(31, 61)))
    assert len(BoxFile(tmp_path / "b.txt", video).frames) == 30


def test_time_goes_on_where_the_clock_of_a_transport_stream_wraps(tmp_path):
    assert read(shift_timestamps(counter(tmp_path / "v.ts"), range(60), -3)) == TRUE


def test_a_recording_that_starts_between_keyframes_counts_from_its_first_picture(tmp_path):
    video = spoil(counter(tmp_path / "v.ts"), "cut", 0, 0.08)
    assert read(video)[:2] == [(1, 11, 0), (2, 12, 0.1)]


def test_frames_that_an_edit_list_cuts_off_are_not_counted(tmp_path):
    video = counter(tmp_path / "v.mp4", x264=B_FRAMES, milliseconds=range(-300, 5700, 100))
    assert read(video)[:2] == [(1, 4, 0), (2, 5, 0.1)]


@pytest.mark.parametrize("rotation", [0, 90, -90, 180])
def test_phone_video_comes_out_upright(tmp_path, rotation):
    film(tmp_path / "v.mp4", {1: (1, 2)}, rotation=rotation)
    frame = next(read_frames(tmp_path / "v.mp4"))
    assert frame.size == (320, 160)
    assert np.abs(frame.pixels()[16:144, :64] - np.asarray(person(1), float)).mean() < 6
    assert np.abs(frame.thumbnail(8) - np.asarray(frame.image().reduce(8), float)).mean() < 3


@pytest.mark.parametrize("name", ["v.avi", "v.mp4", "v.mkv"])
def test_tags_need_not_be_utf8(tmp_path, name):
    film(tmp_path / name, {1: (1, 3)})
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes().replace(b"Lavf", b"Cam\xe9"))
    assert [frame.number for frame in read_frames(tmp_path / name)] == [1, 2, 3]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("x.mp4", "ffconcat version 1.0\nfile other.ts\n"),
        ("x.m3u8", "#EXTM3U\n#EXT-X-TARGETDURATION:6\n#EXTINF:6,\nother.ts\n#EXT-X-ENDLIST\n"),
    ],
)
def test_a_playlist_does_not_open_its_neighbour(tmp_path, name, text):
    counter(tmp_path / "other.ts")
    (tmp_path / name).write_text(text)
    with av.open(tmp_path / name) as container:
        assert container.streams.video, "FFmpeg itself would read the neighbour"
    with pytest.raises(UnreadableVideo, match="is a playlist"):
        read(tmp_path / name)


def test_a_sequence_folder_is_a_video_numbered_by_its_file_names(tmp_path):
    folder = sequence(tmp_path / "campus", {1: (1, 5)})
    (folder / "img1" / "000002.jpg").unlink()
    (folder / "img1" / "000004.jpg").write_bytes(b"")
    for path in (folder, folder / "img1"):
        assert [(frame.number, frame.seconds) for frame in read_frames(path)] == [(1, 0), (3, 0.2), (5, 0.4)]
    assert BoxFile(folder, folder).frames.tolist() == [1, 2, 3, 4, 5]
