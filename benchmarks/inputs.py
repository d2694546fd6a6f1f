"""What the benchmarks are given, and what they derive from it once and keep."""

from dataclasses import dataclass
from pathlib import Path

import resight
from benchmarks.measuring import job
from resight.data.layouts import read_dataset
from resight.data.samples import SCORED_SPLITS
from resight.data.splits import spread_sample
from resight.workflows.evaluate import embed_for_scoring

UNSEEN_SETS = ("viper", "grid", "prid2011")


@dataclass(frozen=True)
class Inputs:
    """The paths and settings from the command line. Derived files are kept in `work`."""

    work: Path
    market: Path
    osnet: Path
    video: Path | None
    boxes: Path | None
    minutes: float
    unseen: Path | None = None
    mot15: Path | None = None
    detector: Path | None = None
    vectors: int = 190_000

    def crops(self, count: int) -> list[Path]:
        return [
            sample.path for sample in spread_sample(read_dataset(self.market).split(*SCORED_SPLITS), count)
        ]

    def imported_osnet(self) -> Path:
        if not (target := self.work / "osnet.onnx").exists():
            job("peers", "export_osnet", self.osnet, self.work / "osnet-plain.onnx")
            resight.import_model(self.work / "osnet-plain.onnx", target, size=(256, 128))
        return target

    def unseen_sets(self, model: str | Path | None) -> dict[str, resight.Embeddings]:
        """A model's embeddings of each site that it was not trained on, training rows included."""
        if self.unseen is None:
            raise SystemExit(f"Give --unseen, a folder with {'/list.csv, '.join(UNSEEN_SETS)}/list.csv.")
        opened, sets = resight.load(model), {}
        for name in UNSEEN_SETS:
            if not (target := self.work / f"{opened.info.fingerprint}-{name}.npz").exists():
                resight.embed(self.unseen.resolve() / name / "list.csv", target, model=opened)
            sets[name] = resight.Embeddings.load(target)
        return sets

    def embedded(self, model: Path | None) -> Path:
        """The embeddings file of Market-1501's test split under a model, by default the bundled one."""
        opened = resight.load(model)
        if not (target := self.work / f"{opened.info.fingerprint}.npz").exists():
            embed_for_scoring(self.market, opened, with_training=False).save(target)
        return target
