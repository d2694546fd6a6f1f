"""The command demo."""

from pathlib import Path
from typing import Annotated

from typer import Option

from resight.cli.options import DeviceOption, JsonOption, ModelOption
from resight.cli.searching import show_searches
from resight.progress import log


def demo(
    out: Annotated[Path, Option(help="The folder for all that the demo makes.")] = Path("resight-demo"),
    model: ModelOption = None,
    device: DeviceOption = "auto",
    as_json: JsonOption = False,
) -> None:
    """Search a cast of drawn figures. With the extra gallery or web, also film them and export a case."""
    from resight.workflows.demo import REPORT, SCREENSHOT, STORE, can_film, demo, demo_case

    searches = demo(out, model=model, device=device)
    show_searches(searches if as_json else searches[:1], as_json)
    log.info(
        "\nA file's name starts with its person. To see %d searches, open %s", len(searches), out / REPORT
    )
    if not can_film():
        log.info('To follow a figure through video as well, run: pip install ".[web]"')
        return
    log.info("\nFilming figures with three cameras, and following one of them.")
    case = demo_case(out, model=model, device=device)
    for sighting in case.sightings:
        log.info("  %d. %-10s %s", sighting.number, sighting.item.camera, sighting.item.when)
    log.info("To watch its clips, open %s", case.path / "index.html")
    log.info("To search for yourself, run `resight serve %s` and drop in %s", out / STORE, out / SCREENSHOT)
