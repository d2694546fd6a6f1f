"""The child process of `store/test_kills.py`, which has to be importable by name."""

import os

from resight.cli import main
from resight.ingest import adding, extract
from resight.store import erasure, packs


def run_command(folder, arguments, pipe):
    """Say when the command starts, and then its exit status. It works in small steps, as a long one does."""
    os.chdir(folder)
    adding.EXTRACTED_AT_ONCE = adding.PICTURES_PER_COMMIT = erasure.ERASED_AT_ONCE = 8
    extract.SECONDS_PER_BATCH, packs.PACK_BYTES = 0.002, 20_000
    pipe.send("starting")
    try:
        main(arguments)
    except SystemExit as end:
        pipe.send(end.code)
