"""Find a model's file and open it by what it holds, whatever its name."""

from pathlib import Path

from resight.embedding.model import Model
from resight.errors import ResightError, needs_extra
from resight.formats.model_info import ModelInfo, refuse_checkpoint

BUNDLED = Path(__file__).parent / "bundled"
ONNX_NAME, WEIGHTS_NAME = "model.onnx", "model.safetensors"

ModelSource = Model | str | Path | None


def model_file(source: str | Path | None, name: str) -> Path:
    """`source` itself, or the file `name` in a run folder. None and `bundled` mean the bundled model."""
    path = BUNDLED if source is None or source == "bundled" else Path(source)
    if path.is_dir() and not (path / name).is_file():
        raise ResightError(
            f"{path} holds no {name}. If it is a paused run, repeat its `resight train` command to finish it."
        )
    if not path.exists():
        raise ResightError(
            f"The model {path} does not exist. Give a run folder, or a .onnx or .safetensors file."
        )
    if path.is_dir():
        return path / name
    refuse_checkpoint(path)
    return path


def is_safetensors(path: Path) -> bool:
    """Such a file starts with the length of its header, in eight bytes, and then the header's JSON."""
    with path.open("rb") as file:
        return file.read(10)[8:] == b'{"'


def weights_file(source: str | Path) -> Path:
    """The file of a model's trainable weights."""
    path = model_file(source, WEIGHTS_NAME)
    if not is_safetensors(path):
        raise ResightError(
            f"{path} holds no trainable weights. Give a run folder, a .safetensors file or 'bundled'."
        )
    return path


def load(source: ModelSource = None) -> Model:
    """Open a run folder, a `.onnx` or a `.safetensors` file; by default, the bundled model."""
    if isinstance(source, Model):
        return source
    path = model_file(source, ONNX_NAME)
    if is_safetensors(path):
        with needs_extra("train", f"Running {path}"):
            from resight.embedding.torch_backend import open_safetensors
        return open_safetensors(path)
    return open_onnx(path)


def open_onnx(path: Path, shares_cores: bool = False) -> Model:
    """Open an ONNX model. `shares_cores` says that it will run while another network does."""
    from resight.embedding.onnx_backend import OnnxBackend

    backend = OnnxBackend(path, shares_cores)
    return Model(backend, ModelInfo.from_metadata(backend.metadata, path))
