"""Timing of whole processes and of calls, and the check that two answers agree."""

import json
import math
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

RESIGHT = (sys.executable, "-m", "resight")
# A child inherits its parent's peak memory, so a small process stands between this one and the command.
WATCHER = """
import resource, subprocess, sys, time
began = time.perf_counter()
subprocess.run(sys.argv[2:], check=True)
with open(sys.argv[1], "w") as file:
    print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=file)
"""


class Process(NamedTuple):
    seconds: float
    gigabytes: float
    answer: Any


def run(*command: object) -> Process:
    """Wall time, peak resident memory, and the JSON document that the command printed."""
    with tempfile.TemporaryDirectory() as folder:
        usage = Path(folder) / "usage"
        printed = subprocess.check_output([sys.executable, "-c", WATCHER, usage, *map(str, command)])
        seconds, peak = map(float, usage.read_text().split())
    return Process(seconds, peak * (1 if sys.platform == "darwin" else 1024) / 1e9, json.loads(printed))


def job(module: str, function: str, *arguments: object) -> Process:
    """Run one of the benchmarks' own functions in a new process. Its arguments arrive as text."""
    script = (
        f"import contextlib, json, sys\nwith contextlib.redirect_stdout(sys.stderr):\n"
        f"    from benchmarks.{module} import {function} as call\n    answer = call(*sys.argv[1:])\n"
        "print(json.dumps(answer))"
    )
    return run(sys.executable, "-c", script, *arguments)


def race(work: Mapping[str, Callable[[], Any]], rounds: int = 3) -> tuple[dict[str, float], dict[str, Any]]:
    """Each call's best time, and its answer. They take turns, so that a busy machine slows them alike."""
    seconds, answers = dict.fromkeys(work, math.inf), {}
    for _ in range(rounds):
        for name, call in work.items():
            began = time.perf_counter()
            answers[name] = call()
            seconds[name] = min(seconds[name], time.perf_counter() - began)
    return seconds, answers


def agree(ours: Mapping[str, float], theirs: Mapping[str, float], within: float) -> None:
    if any(not abs(ours[key] - value) <= within for key, value in theirs.items()):
        raise SystemExit(f"The answers differ by more than {within}: {ours} against {theirs}")


def headline(scores: Any) -> dict[str, float]:
    return {"rank1": scores["rank1"], "mAP": scores["mAP"]}
