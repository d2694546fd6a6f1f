"""Progress bars and notes, always on standard error."""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

# Under torchrun, the first process speaks for all.
SPEAKS = os.environ.get("RANK", "0") == "0" or "LOCAL_RANK" not in os.environ

log = logging.getLogger("resight")
console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


@contextmanager
def progress_bar(label: str, total: float, shown: bool = True) -> Iterator[Callable[[float, str], None]]:
    """Yield a function that takes the amount done so far and a short status. Drawn only on a terminal."""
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
        disable=not (shown and SPEAKS and console.is_terminal),
    )
    task = bar.add_task(label, total=total, status="")
    with bar:
        yield lambda done, status: bar.update(task, completed=done, status=status)
