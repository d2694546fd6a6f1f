"""The serve command."""

from typing import Annotated

from typer import Option

from resight.cli.options import DetectorOption, DeviceOption, StoreArgument
from resight.errors import needs_extra


def serve(
    store: StoreArgument,
    host: Annotated[
        str, Option(help="The address to listen on. The default is this machine only.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any free port.")] = 8000,
    read_only: Annotated[bool, Option("--read-only", help="Store no decisions.")] = False,
    detector: DetectorOption = None,
    device: DeviceOption = "auto",
) -> None:
    """Search a store, review the results and export cases, in a browser or through an HTTP API."""
    with needs_extra("web", "The page"):
        from resight.web.server import serve as run

    run(store, host, port, read_only, detector, device)
