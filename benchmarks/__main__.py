"""Run the benchmarks that are named, or all of them, and print a line of JSON for each."""

import argparse
import json
from pathlib import Path

from benchmarks import (
    adaptation,
    calibration,
    cluster,
    embedding,
    frames,
    live,
    people,
    pets,
    ranking,
    steps,
    store,
    store_costs,
    training,
    unseen,
    video,
)
from benchmarks.inputs import Inputs
from benchmarks.papers import shrinkage
from benchmarks.pipelines import trackers

BENCHMARKS = {
    function.__name__.replace("_", "-"): function
    for function in (
        ranking.scoring,
        ranking.reranking,
        ranking.reranking_at_scale,
        ranking.rerankers,
        ranking.search_rerank,
        shrinkage.mahalanobis_shrinkage,
        unseen.unseen,
        adaptation.adaptation,
        unseen.camera_norm_cost,
        embedding.cold_search,
        embedding.bundled_speed,
        embedding.int8_loss,
        embedding.mgac_int8,
        embedding.mixed_devices,
        trackers.trackers,
        trackers.box_latency,
        training.training,
        steps.cpu_steps,
        steps.gpu_steps,
        calibration.verdicts,
        calibration.calibration,
        people.grouping,
        people.grouping_at_scale,
        store.million,
        store.many_queries,
        store.large_queries,
        store.search_costs,
        store.start_up,
        store_costs.store_costs,
        pets.pets_search,
        frames.reading,
        video.tracking,
        video.video_speed,
        live.live_cameras,
        live.live_soak,
        cluster.ray_overhead,
        cluster.commit_rate,
    )
}

parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(BENCHMARKS))
parser.add_argument("--market", type=Path, required=True, help="the folder Market-1501-v15.09.15")
parser.add_argument("--osnet", type=Path, required=True, help="Torchreid's osnet_x0_25_market1501.pth")
parser.add_argument(
    "--unseen", type=Path, help="a folder with cuhk03-np, viper, grid and prid2011, each with a list.csv"
)
parser.add_argument("--video", type=Path, help="PETS 2009 S2L1, as OpenCV's vtest.avi")
parser.add_argument("--boxes", type=Path, help="its true boxes, PETS2009-S2L1.xml")
parser.add_argument("--mot15", type=Path, help="a folder with TUD-Campus, TUD-Stadtmitte and ETH-Sunnyday")
parser.add_argument("--detector", type=Path, help="YOLOX-nano as an ONNX file")
parser.add_argument("--vectors", type=int, default=Inputs.vectors, help="for reranking-at-scale")
parser.add_argument("--minutes", type=float, default=10, help="of training, for each side")
parser.add_argument(
    "--work", type=Path, default=Path("runs/benchmarks"), help="where models and vectors are kept"
)
options = vars(parser.parse_args())
NEEDS = {
    "adaptation": "unseen",
    "unseen": "unseen",
    "search-rerank": "unseen",
    "mahalanobis-shrinkage": "unseen",
    "pets-search": "video",
    "reading": "video",
    "ray-overhead": "video",
    "commit-rate": "video",
    "tracking": "mot15",
    "mixed-devices": "unseen",
    "trackers": "detector",
    "video-speed": "detector",
    "live-cameras": "detector",
    "live-soak": "detector",
}
names = options.pop("names") or [name for name in BENCHMARKS if options[NEEDS.get(name, "market")]]
if unknown := set(names) - set(BENCHMARKS):
    parser.error(f"unknown benchmarks: {', '.join(unknown)}")
options["work"].mkdir(parents=True, exist_ok=True)
for name in names:
    print(json.dumps({name: BENCHMARKS[name](Inputs(**options))}), flush=True)
