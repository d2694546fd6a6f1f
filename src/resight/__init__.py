"""Resight finds the same person across cameras by appearance."""

import sys
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from resight.embedding.files import load as load
    from resight.embedding.model import Model as Model
    from resight.embedding.trackers import BoxMotEmbedder as BoxMotEmbedder
    from resight.embedding.trackers import appearance_cost as appearance_cost
    from resight.errors import ResightError as ResightError
    from resight.formats.embeddings import Embeddings as Embeddings
    from resight.video.detector import load_detector as load_detector
    from resight.workflows.adapt import adapt as adapt
    from resight.workflows.calibrate import calibrate as calibrate
    from resight.workflows.case import export_case as export_case
    from resight.workflows.embed import embed as embed
    from resight.workflows.evaluate import evaluate as evaluate
    from resight.workflows.export import export as export
    from resight.workflows.gallery import Gallery as Gallery
    from resight.workflows.import_model import import_model as import_model
    from resight.workflows.inspect import inspect as inspect
    from resight.workflows.people import People as People
    from resight.workflows.search import search as search
    from resight.workflows.search import search_each as search_each
    from resight.workflows.study import study as study
    from resight.workflows.train import train as train

__version__ = "0.6.0"

# Each name is imported at its first use, so that a search does not wait for what training needs.
_HOMES = {
    "load": "embedding.files",
    "load_detector": "video.detector",
    "Model": "embedding.model",
    "BoxMotEmbedder": "embedding.trackers",
    "appearance_cost": "embedding.trackers",
    "ResightError": "errors",
    "Embeddings": "formats.embeddings",
    "People": "workflows.people",
    "export_case": "workflows.case",
    "Gallery": "workflows.gallery",
    "search_each": "workflows.search",
} | {
    name: f"workflows.{name}"
    for name in (
        "adapt",
        "calibrate",
        "embed",
        "evaluate",
        "export",
        "import_model",
        "inspect",
        "search",
        "study",
        "train",
    )
}
# `import *` must work in the base install too.
__all__ = sorted(set(_HOMES) - {"Gallery", "People", "calibrate", "export_case"})


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'resight' has no attribute '{name}'")
    return getattr(import_module(f"resight.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*_HOMES, "__version__"]


class _Package(ModuleType):
    """This package, in which `resight.search` stays the function although a subpackage has the same name."""

    def __setattr__(self, name: str, value: object) -> None:
        # Python binds each subpackage to its parent as it is imported.
        if not (name in _HOMES and isinstance(value, ModuleType)):
            super().__setattr__(name, value)


sys.modules[__name__].__class__ = _Package
