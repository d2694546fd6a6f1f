"""Reading frames, against a plain PyAV loop that decodes every frame in as many threads."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import av
from PIL import Image

from benchmarks.inputs import Inputs
from benchmarks.measuring import race
from resight.video.frames import read_frames
from resight.video.timeline import _file_timeline

SIZE, RATE, SECONDS = (1920, 1080), 25, 20
# The frames that each job needs, by number, and the options with which Resight asks for them.
JOBS: dict[str, tuple[range, dict[str, object]]] = {
    "every frame": (range(1, RATE * SECONDS + 1), {}),
    "5 frames a second": (range(1, RATE * SECONDS + 1, 5), {"per_second": 5}),
    "boxes in 2 seconds": (range(226, 276), {"only": range(226, 276)}),
    "the last 2 seconds": (range(RATE * (SECONDS - 2) + 1, RATE * SECONDS + 1), {"start": SECONDS - 2}),
}


def reading(inputs: Inputs) -> dict[str, dict[str, float]]:
    """Seconds to get the frames of each job as RGB pictures."""
    video, results = _recording(inputs), {}
    for name, (numbers, options) in JOBS.items():
        work: dict[str, Callable[[], list[object]]] = {
            "resight": partial(_ours, video, options),
            "pyav": lambda numbers=numbers: list(_plain(video, numbers)),
        }
        results[name], answers = race(work, rounds=2)
        if answers["resight"] != answers["pyav"]:
            raise SystemExit(f"The frames differ in the job '{name}'.")
    return results


def _ours(video: Path, options: dict[str, object]) -> list[object]:
    _file_timeline.cache_clear()
    frames = read_frames(video, quiet=True, **options)
    return [(frame.number, frame.image().getpixel((900, 500))) for frame in frames]


def _plain(video: Path, numbers: range) -> Iterator[object]:
    with av.open(video) as container:
        container.streams.video[0].thread_type = "AUTO"
        for number, frame in zip(range(1, numbers[-1] + 1), container.decode(video=0), strict=False):
            if number in numbers:
                yield number, Image.fromarray(frame.to_ndarray(format="rgb24")).getpixel((900, 500))


def _recording(inputs: Inputs) -> Path:
    """The start of `--video` as 1080p H.264, with B-frames and a keyframe every two seconds."""
    if not (target := inputs.work / "reading.mp4").exists():
        with av.open(inputs.video) as source, av.open(target, "w") as container:
            stream = container.add_stream("libx264", RATE, {"preset": "veryfast", "g": str(2 * RATE)})
            stream.codec_context.width, stream.codec_context.height = SIZE
            for place, frame in zip(range(RATE * SECONDS), source.decode(video=0), strict=False):
                scaled = frame.reformat(*SIZE)
                scaled.pts, scaled.time_base, scaled.pict_type = place, 1 / stream.codec_context.rate, 0
                container.mux(stream.encode(scaled))
            container.mux(stream.encode())
    return target
