"""Live cameras behind a real RTSP server. These need Linux, and the programs `mediamtx` and `ffmpeg`."""

import json
import os
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from statistics import median
from typing import Any

import resight
from benchmarks.inputs import Inputs
from benchmarks.measuring import RESIGHT
from benchmarks.quiet_video import join, pieces
from resight.store.store import Store
from resight.video.detectors.default import default_file

SOAK_MINUTES, SOAK_KEEP, PERIOD_MINUTES = 30, "0.1h", 6
TRIAL_SECONDS = 40
# Cameras are kept up with if no more than this share of their looks is skipped.
MOST_SKIPPED = 0.02


@contextmanager
def _running(*command: object, **options: Any) -> Iterator[subprocess.Popen[bytes]]:
    with subprocess.Popen(list(map(str, command)), **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def _server(folder: Path, port: int, videos: Sequence[Path]) -> Iterator[None]:
    """MediaMTX on loopback, with each video in a loop under its own name. It is killed at the end."""
    settings = {
        **dict.fromkeys(("rtmp", "hls", "webrtc", "srt"), False),
        **{"rtspAddress": f"127.0.0.1:{port}", "rtspTransports": ["tcp"], "paths": {"all_others": {}}},
    }
    (folder / "mediamtx.yml").write_text(json.dumps(settings))
    with ExitStack() as processes:
        processes.enter_context(_running("mediamtx", cwd=folder, stdout=subprocess.DEVNULL))
        time.sleep(2)
        for video in set(videos):
            reading = ("ffmpeg", "-nostdin", "-v", "fatal", "-re", "-stream_loop", -1, "-i", video)
            sending = ("-c", "copy", "-rtsp_transport", "tcp", "-f", "rtsp", _url(port, video))
            processes.enter_context(_running(*reading, *sending))
        yield


def _url(port: int, video: Path) -> str:
    return f"rtsp://127.0.0.1:{port}/{video.stem}"


class _Site:
    """One `gallery add` of a camera for each video, which is watched from outside."""

    def __init__(self, inputs: Inputs, videos: Sequence[Path], stack: ExitStack, *options: str):
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=inputs.work))).resolve()
        with socket.create_server(("127.0.0.1", 0)) as listener:
            self.port = listener.getsockname()[1]
        self.store, cameras = self.folder / "store", self.folder / "cameras.toml"
        tables = (f'[cameras.c{n}]\nurl = "{_url(self.port, video)}"\n' for n, video in enumerate(videos))
        cameras.write_text("".join(tables))
        command = (*RESIGHT, "gallery", "add", self.store, cameras, "--detector", inputs.detector, "--json")
        self._process = stack.enter_context(_running(*command, *options, stdout=subprocess.PIPE))
        self._status = Path(f"/proc/{self._process.pid}")
        # For each item: when it could first be found, and when its person was last seen.
        self._items: dict[str, tuple[float, float]] = {}

    def watch(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            time.sleep(0.25)
            with suppress(resight.ResightError):
                recent = "SELECT id, ends / 1e6 FROM items ORDER BY position DESC LIMIT 100"
                for item, end in Store(self.store).query(recent):
                    self._items[item] = self._items.get(item, (time.time(),))[0], end

    def usage(self) -> dict[str, float]:
        fields = (self._status / "stat").read_text().rpartition(")")[2].split()
        return {
            "cpu_seconds": (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK"),
            "resident_mb": int(fields[21]) * os.sysconf("SC_PAGE_SIZE") / 1e6,
            "threads": int(fields[17]),
            "open_files": len(list((self._status / "fd").iterdir())),
        }

    def stop(self) -> dict[str, Any]:
        """The totals. A delay is from a person's last look until they could be found, at least 0."""
        self._process.send_signal(signal.SIGINT)
        result = json.loads(self._process.communicate()[0])
        counts = ("looks", "looks_skipped", "gaps")
        totals = {name: sum(stream[name] for stream in result["streams"]) for name in counts}
        delays = sorted(max(found - end, 0) for found, end in self._items.values())
        return totals | {
            "added": result["added"],
            "erased": result["erased"],
            "found_before_leaving": delays.count(0) / max(len(delays), 1),
            "longest_delay": max(delays, default=None),
        }


def live_soak(inputs: Inputs) -> dict[str, Any]:
    """Four 360p cameras, each with people for 15 s in every three minutes. The server is killed halfway."""
    empty, busy = pieces(inputs.video, inputs.work, (640, 360), "500k")
    videos = [inputs.work.resolve() / f"360p-loop-{number}.mp4" for number in range(4)]
    for number, video in enumerate(videos):
        join(video, [empty] * (2 + 9 * number) + [busy] + [empty] * (31 - 9 * number))
    (query,), samples = inputs.crops(1), []
    with ExitStack() as stack:
        site = _Site(inputs, videos, stack, "--keep", SOAK_KEEP)
        for half in range(2):
            with _server(site.folder, site.port, videos):
                for _ in range(SOAK_MINUTES):
                    site.watch(30)
                    samples.append(site.usage() | _search(query, site.store))
                if half:
                    totals = site.stop()
    periods = [samples[n : n + 2 * PERIOD_MINUTES] for n in range(0, len(samples), 2 * PERIOD_MINUTES)]
    medians = [{name: median(each[name] for each in period) for name in period[0]} for period in periods]
    return totals | {"periods": medians, "last": samples[-1]}


def _search(query: Path, store: Path) -> dict[str, float]:
    """A search that opens the store and its model anew, as a command does, and the store's size."""
    began, used = time.perf_counter(), time.process_time()
    hits = resight.search(query, store)
    times = {"search_seconds": time.perf_counter() - began, "search_cpu": time.process_time() - used}
    size = 0
    for file in store.rglob("*"):
        with suppress(FileNotFoundError):
            size += file.stat().st_size
    return times | {"hits": len(hits), "items": Store(store).count(), "store_mb": size / 1e6}


def trial(inputs: Inputs, busy_cameras: int, empty_cameras: int) -> dict[str, Any]:
    """Follow this many 720p cameras that always show people, and this many that show nobody."""
    empty, busy = pieces(inputs.video, inputs.work.resolve(), (1280, 720), "2M")
    videos = [busy] * busy_cameras + [empty] * empty_cameras
    with ExitStack() as stack:
        site = _Site(inputs, videos, stack, "--device", "cpu")
        with _server(site.folder, site.port, videos):
            site.watch(10)
            before = site.usage()
            site.watch(TRIAL_SECONDS)
            after, totals = site.usage(), site.stop()
    skipped = totals["looks_skipped"] / (totals["looks"] + totals["looks_skipped"])
    cores = (after["cpu_seconds"] - before["cpu_seconds"]) / TRIAL_SECONDS
    return totals | {"cameras": len(videos), "skipped": skipped, "cores": cores, "mb": after["resident_mb"]}


def live_cameras(inputs: Inputs) -> dict[str, Any]:
    """Trials with ever more cameras until they are too many: all busy, and one busy among empty ones."""
    series = {
        "all_busy": [(count, 0) for count in range(1, 65)],
        "one_busy": [(1, n) for n in range(3, 256, 4)],
    }
    trials: dict[str, list[dict[str, Any]]] = {name: [] for name in series}
    for name, counts in series.items():
        for busy, empty in counts:
            trials[name].append(trial(inputs, busy, empty))
            if trials[name][-1]["skipped"] > MOST_SKIPPED:
                break
    return trials | {"default_detector": [trial(replace(inputs, detector=default_file()), 1, 0)]}
