"""The command line: parse a request, call a workflow, show the result."""

import atexit
import gc
import io
import logging
import sys
from typing import Annotated

import typer

import resight
from resight.cli import (
    adapt,
    calibrate,
    case,
    datasets,
    demo,
    gallery,
    models,
    people,
    searching,
    serve,
    studies,
    training,
)
from resight.errors import ResightError
from resight.progress import SPEAKS, console, log

app = typer.Typer(
    no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None
)
for command in (
    demo.demo,
    searching.search,
    searching.embed,
    datasets.inspect,
    training.train,
    adapt.adapt,
    people.people,
    datasets.evaluate,
    studies.study,
    models.export,
    calibrate.calibrate,
    serve.serve,
    case.case,
):
    app.command()(command)
app.command("import")(models.import_model)
app.add_typer(gallery.app, name="gallery")
app.add_typer(people.decide, name="decide")


def _show_version(asked: bool) -> None:
    if asked:
        print(f"resight {resight.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Find the same person across cameras by appearance."""


class _Notes(logging.Handler):
    """Prints through the console that draws progress bars, so that the two do not overwrite each other."""

    def emit(self, record: logging.LogRecord) -> None:
        console.print(record.getMessage())


def _end_quickly() -> None:
    """Spare Python the tenth of a second that it takes to collect every module as the process ends."""
    # Triton, which PyTorch loads, would print each of its uncollected objects as a leak.
    if "triton" not in sys.modules:
        gc.freeze()


def main(arguments: list[str] | None = None) -> None:
    atexit.register(_end_quickly)
    log.handlers, log.propagate = [_Notes()], False
    log.setLevel(logging.INFO if SPEAKS else logging.ERROR)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(arguments, prog_name="resight")
    except (ResightError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
