"""Draw a small cast of figures, search it, and write a report."""

from pathlib import Path

from resight.data.figures import draw_dataset
from resight.data.layouts import read_dataset
from resight.embedding.files import ModelSource
from resight.formats.atomic import check_output_folder
from resight.search.hits import Hits
from resight.workflows.search import search_each

FOLDER, REPORT = "resight-demo", "search.html"


def demo(out: str | Path = FOLDER, *, model: ModelSource = None) -> list[Hits]:
    """Writes the dataset `figures` and the report `search.html` into the folder `out`."""
    root = Path(out) / "figures"
    check_output_folder(Path(out), "a demo", lambda _: root.is_dir())
    dataset = read_dataset(draw_dataset(root))
    return search_each(
        [sample.path for sample in dataset.split("query")[:4]],
        root / "bounding_box_test",
        model=model,
        report=Path(out) / REPORT,
        identities={str(sample.path): sample.identity for sample in dataset.samples},
    )
