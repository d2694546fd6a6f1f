"""Progress bars and notes, always on standard error."""

import logging
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

# Under torchrun, the first process speaks for all.
SPEAKS = os.environ.get("RANK", "0") == "0" or "LOCAL_RANK" not in os.environ

# Seconds between two lines of progress in a log.
SHORTEST_SILENCE, LONGEST_SILENCE = 10.0, 300.0

log = logging.getLogger("resight")
console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def _line_writer(label: str, total: float) -> Callable[[float, str], None]:
    opened = last_line = time.monotonic()
    first: tuple[float, float] | None = None

    def show(done: float, status: str) -> None:
        nonlocal first, last_line
        now = time.monotonic()
        # Resumed work does not begin at nothing, so the pace is measured from the first report.
        began, done_before = first = first or (now, done)
        # Lines grow rarer as the work goes on, so that a night's log stays short.
        if now - last_line < min(max(SHORTEST_SILENCE, (now - opened) / 10), LONGEST_SILENCE):
            return
        last_line = now
        parts = [f"{min(done / total, 1):.0%}"] if total > 0 else []
        if done_before < done < total:
            left = (now - began) * (total - done) / (done - done_before)
            parts.append(f"{timedelta(seconds=round(left))} left")
        console.print(f"{label}: {', '.join([*parts, status] if status else parts)}")

    return show


@contextmanager
def progress_bar(label: str, total: float, shown: bool = True) -> Iterator[Callable[[float, str], None]]:
    """Yield a function that takes the amount done so far and a short status.

    A terminal shows a bar. A log gets a line now and then, once the work has lasted a while.
    """
    if not (shown and SPEAKS):
        yield lambda done, status: None
        return
    # Work in the background, such as following a folder, has no bar: several would draw over each other.
    is_background = threading.current_thread() is not threading.main_thread()
    if not console.is_terminal or console.is_dumb_terminal or is_background:
        yield _line_writer(label, total)
        return
    bar = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeRemainingColumn(),
        TextColumn("left  {task.fields[status]}", markup=False),
        console=console,
        transient=True,
        redirect_stdout=False,
        refresh_per_second=4,
        speed_estimate_period=120,
    )
    task = bar.add_task(label, total=total, status="")
    with bar:
        yield lambda done, status: bar.update(task, completed=done, status=status)
