"""The `[network]` table of a recipe, from which a network can be built again."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

Side = Annotated[int, Field(ge=32, le=1024)]
# The keys that apply to a joined network as a whole.
JOINED_KEYS = frozenset({"kind", "members", "size", "frozen_stages", "mirror"})


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class NetworkSettings(Settings):
    kind: Literal["groups", "mgn", "joined", "custom"] = "groups"
    backbone: str = "resnet18.tv_in1k"
    weights: str = "pretrained"
    size: tuple[Side, Side] = (128, 64)
    fine_stage: Literal["conv4", "conv5"] = "conv5"
    conv5_blocks: int = Field(default=0, ge=0)
    conv5_width: int = Field(default=0, ge=0)
    frozen_stages: int = Field(default=0, ge=0, le=5)
    bottleneck: Literal["plain", "depthwise", "bilinear"] = "plain"
    inner_residual: bool = True
    pooling: Literal["average", "max", "gem"] = "average"
    width: int = Field(default=256, ge=0)
    groups: bool = True
    stripes: int = Field(default=0, ge=0, le=24)
    stripe_width: int = Field(default=96, ge=1)
    relu: bool = True
    gate: bool = False
    mirror: bool = False
    members: tuple[NetworkSettings, ...] | None = None

    @model_validator(mode="after")
    def _parts_fit_together(self) -> Self:
        if (self.kind == "joined") != bool(self.members):
            raise ValueError("kind = 'joined' goes with members, and `resight export --join` sets both")
        if self.members and (unused := self.model_dump(exclude_defaults=True).keys() - JOINED_KEYS):
            raise ValueError(f"each member of a joined network keeps its own {', '.join(sorted(unused))}")
        if self.gate and self.kind != "mgn":
            raise ValueError("the gate weighs MGN's eight parts, so it needs kind = 'mgn'")
        if self.kind == "mgn" and self.fine_stage != "conv5":
            raise ValueError("MGN sets its branches' strides itself, so fine_stage must be 'conv5'")
        if self.kind == "mgn" and not self.width:
            raise ValueError("MGN reduces each part, so width must be above 0")
        if self.stripes and self.kind == "mgn":
            raise ValueError("MGN has stripes of its own, so stripes must be 0")
        return self
