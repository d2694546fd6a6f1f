"""Every value that decides a training run. `docs/recipes.md` explains each."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from resight.networks.settings import NetworkSettings, Settings

Share = Annotated[float, Field(ge=0, le=1)]
Weight = Annotated[float, Field(ge=0)]
Positive = Annotated[float, Field(gt=0)]
Count = Annotated[int, Field(ge=1)]

LENGTHS = ("epochs", "steps", "minutes")


class BatchSettings(Settings):
    identities: int = Field(default=16, ge=2)
    images: int = Field(default=4, ge=2)
    epoch: Literal["images", "identities"] = "images"
    across_cameras: bool = True
    balance: bool = True


class AugmentSettings(Settings):
    flip: Share = 0.5
    shift: Share = 0.0
    zoom: float = Field(default=0.0, ge=0, lt=1)
    colour: Share = 0.0
    tone: Share = 0.0
    blur: Share = 0.0
    blend: Share = 0.0
    occlude: Share = 0.0
    erase: Share = 0.5
    mix_style: Share = 0.0
    splice: float = Field(default=0.0, ge=0, lt=1)


class LossSettings(Settings):
    identity: Weight = 1.0
    identity_parts: Literal["all", "global"] = "all"
    classifier: Literal["linear", "biased", "cosine"] = "linear"
    smoothing: Share = 0.0
    scale: Positive = 20.0
    margin: Weight = 0.1
    triplet: Weight = 0.0
    triplet_margin: Weight = 0.3
    contrastive: Weight = 0.0
    contrastive_margin: Weight = 1.0
    pairwise: Weight = 0.0
    pairwise_scale: Positive = 16.0
    gate: Weight = 1.0
    memory: Weight = 0.0
    memory_size: Count = 8192
    teacher: Weight = 10.0
    similarity: Weight = 0.0
    similarity_scale: Positive = 8.0


class OptimizerSettings(Settings):
    kind: Literal["adam", "amsgrad", "adamw", "muon"] = "adam"
    rate: Positive = 3.5e-4
    weight_decay: Weight = 5e-4
    classifier_factor: Positive = 1.0
    conv5_factor: Positive = 1.0
    mixed_precision: bool = True
    winograd: bool | None = None
    compile: bool = False
    cuda_graph: bool = True


class ScheduleSettings(Settings):
    epochs: Positive | None = None
    steps: Count | None = None
    minutes: Positive | None = None
    warmup: Share = 0.0
    decay: Literal["drops", "linear", "cosine"] = "cosine"
    hold: float = Field(default=0.0, ge=0, lt=1)
    drops: tuple[Share, ...] = ()
    keep_start: float = Field(default=0.0, ge=0, lt=1)

    @model_validator(mode="after")
    def _one_length(self) -> Self:
        if sum(getattr(self, length) is not None for length in LENGTHS) != 1:
            raise ValueError("give exactly one of epochs, steps and minutes")
        return self


class ValidationSettings(Settings):
    on: Literal["held-out", "test", "none"] = "held-out"
    share: float = Field(default=0.05, gt=0, le=0.5)
    times: Count = 5


class P2GSettings(Settings):
    share: Share = 0.0
    rate_factor: Positive = 0.1
    scorer_factor: Positive = 10.0
    freeze_trunk: bool = False
    groups: bool = True
    hard_samples: bool = True
    hard_positives: int = Field(default=2, ge=1)
    hard_negatives: int = Field(default=9, ge=1)
    dropout: float = Field(default=0.5, ge=0, lt=1)
    walk_weight: float = Field(default=0.9, ge=0, lt=1)
    shortlist: int = Field(default=75, ge=2, le=1000)


class Recipe(Settings):
    seed: int = Field(default=0, ge=0, lt=2**63)
    network: NetworkSettings = NetworkSettings()
    batch: BatchSettings = BatchSettings()
    augment: AugmentSettings = AugmentSettings()
    loss: LossSettings = LossSettings()
    optimizer: OptimizerSettings = OptimizerSettings()
    schedule: ScheduleSettings = ScheduleSettings(epochs=20)
    validation: ValidationSettings = ValidationSettings()
    p2g: P2GSettings = P2GSettings()

    @model_validator(mode="after")
    def _memory_holds_a_batch(self) -> Self:
        remembers = self.loss.memory or self.loss.similarity
        if remembers and self.loss.memory_size < self.batch.identities * self.batch.images:
            raise ValueError("loss.memory_size must be at least batch.identities × batch.images")
        return self

    @model_validator(mode="after")
    def _pairs_are_of_real_people(self) -> Self:
        if self.augment.splice and self.p2g.share:
            raise ValueError("P2G cannot score people who share their legs. Set augment.splice = 0")
        return self

    @model_validator(mode="after")
    def _the_scorer_fits_the_last_weights(self) -> Self:
        if self.schedule.keep_start and self.p2g.share:
            raise ValueError("P2G's scorer would not fit the averaged network. Set schedule.keep_start = 0")
        return self
