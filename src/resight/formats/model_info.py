"""Everything besides the weights that is needed to use a model. It travels inside the model file."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from resight.errors import ResightError
from resight.formats.versions import FORMAT_VERSIONS, check_version

METADATA_KEY = "resight"
IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)


class Part(NamedTuple):
    """A named slice of a vector."""

    name: str
    start: int
    stop: int


@dataclass(frozen=True)
class PairScorer:
    """A trained pair scorer with its batch norm folded in, one entry for each leading part of the vector.

    For part g, the logits (different, same) of two vectors are `weights[g] @ (a - b)² + biases[g]`.
    """

    weights: list[list[list[float]]]
    biases: list[list[float]]
    fusion: list[float]
    fusion_bias: float
    walk_weight: float
    shortlist: int


@dataclass(frozen=True)
class ModelInfo:
    """A model's description: its preprocessing, its outputs and its origin.

    Attributes:
        fingerprint: Names the weights. Vectors are comparable only where it is equal.
        size: Height and width of the input.
        mean, std: Normalisation of pixels scaled to 0–1.
        color, resize: The order of channels that the network takes, and the filter that scales pictures.
        mirror: Whether a picture's outputs are averaged with its mirror image's.
        outputs: The network's outputs. The first is the vector.
        training: The training data, its terms of use, and what the training cost.
    """

    fingerprint: str
    size: tuple[int, int]
    parts: tuple[Part, ...]
    mean: tuple[float, ...] = IMAGENET_MEAN
    std: tuple[float, ...] = IMAGENET_STD
    color: str = "rgb"
    resize: str = "bicubic"
    mirror: bool = False
    precision: str = "fp32"
    outputs: tuple[str, ...] = ("embedding",)
    scorer: PairScorer | None = field(default=None, repr=False)
    recipe: dict[str, Any] = field(default_factory=dict, repr=False)
    training: dict[str, Any] = field(default_factory=dict, repr=False)

    @property
    def width(self) -> int:
        """The length of a vector."""
        return self.parts[-1].stop

    def to_metadata(self) -> dict[str, str]:
        """The entry that a model file's metadata holds."""
        return {METADATA_KEY: json.dumps({"format_version": FORMAT_VERSIONS["model"], **asdict(self)})}

    @classmethod
    def from_metadata(cls, metadata: Mapping[str, str], path: Path) -> ModelInfo:
        """Read the description from the metadata of the model file at `path`."""
        if METADATA_KEY not in metadata:
            raise ResightError(
                f"{path} is not a Resight model: it does not state its input size and normalisation. "
                "Give it those with: resight import PEER.onnx --size HxW -o FILE.onnx"
            )
        try:
            values = json.loads(metadata[METADATA_KEY])
            check_version(path, "model", values.pop("format_version"))
            values |= {name: tuple(values[name]) for name in ("size", "mean", "std", "outputs")}
            values["parts"] = tuple(Part(*part) for part in values["parts"])
            values["scorer"] = values["scorer"] and PairScorer(**values["scorer"])
            return cls(**values)
        except (ValueError, KeyError, TypeError) as error:
            raise ResightError(f"{path} has a damaged description ({error}). Export it again.") from error


def with_sources(
    record: Mapping[str, Any], seen: Sequence[str], **sources: ModelInfo | None
) -> dict[str, Any]:
    """A model's `training` field, completed by what the model owes to others.

    Args:
        seen: The hash of one picture of each person. By these, `calibrate` leaves those people out.
        sources: The models that this one learned from or is made of, by role. Their records are kept inside.
    """
    earlier = {role: dict(source.training) if source else {} for role, source in sources.items()}
    seen_earlier = [each for own in earlier.values() for each in own.pop("one_picture_each", [])]
    return {
        **record,
        "one_picture_each": list(dict.fromkeys([*seen, *seen_earlier])),
        **{role: own or None for role, own in earlier.items()},
    }


def refuse_checkpoint(path: Path) -> None:
    """Explain what to do with a PyTorch checkpoint, which is a zip archive or, if older, a pickle."""
    with path.open("rb") as file:
        # A safetensors file starts with eight bytes of length, which may look like either, and then JSON.
        if (start := file.read(9)).startswith((b"PK\x03\x04", b"\x80")) and start[8:] != b"{":
            raise ResightError(
                f"{path} looks like a PyTorch checkpoint, which Resight cannot run. Export the network to "
                "ONNX with its own toolkit (torch.onnx.export, in evaluation mode), then run: "
                "resight import FILE.onnx --size 256x128 -o model.onnx"
            )
