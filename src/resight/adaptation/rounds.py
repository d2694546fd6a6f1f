"""An adaptation run: embed the tracks, then link and train in rounds, and check the result."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from resight.adaptation.check import Check, compare_models
from resight.adaptation.footage import Footage, group_means, members
from resight.adaptation.linking import cross_camera_scores, join_within_cameras, link_across_cameras
from resight.adaptation.proxies import ProxyLoss
from resight.arrays import BoolArray, FloatArray, IntArray, TextArray
from resight.embedding.torch_backend import best_device, place, torch_model
from resight.errors import ResightError
from resight.formats.atomic import atomic_path, write_text
from resight.networks.network import Network
from resight.progress import log
from resight.recipes.schema import Recipe
from resight.training.acceleration.precision import training_precision
from resight.training.acceleration.winograd import fast_convolutions
from resight.training.data.batches import BatchLoader, PixelCache
from resight.training.data.sampling import IdentitySampler
from resight.training.losses.objective import Objective
from resight.training.model_files import has_model, training_record, write_model_files
from resight.training.run import Position, Run, RunRecord
from resight.training.start import StartingModel, initial_network, initial_normalisation
from resight.training.step import TrainStep
from resight.training.trainer import Trainer

START_VECTORS, CHECK = "start-vectors.npy", "check.json"
CROPS_EMBEDDED = 3
STEPS_PER_ROUND = 20
HELD_OUT_SHARE, FEWEST_HELD_OUT = 0.08, 30
FEWEST_GROUPS, FEWEST_IN_TWO_CAMERAS = 100, 25
# A long run learns wrong links by heart. So it trains on the surest only, whose share grows with progress.
PROGRESS, TRUSTED_LINKS = (0.0, 0.75), (0.35, 0.9)
# With fewer crops, a run is too short for that. It trusts every link, and its recipe has these values.
SMALL_SITE_CROPS = 1000
SMALL_SITE_RECIPE = {
    "schedule.epochs": 6,
    "augment": {"shift": 0.06, "zoom": 0.06, "blur": 0.0, "occlude": 0.0, "erase": 0.3},
}


@dataclass(frozen=True, eq=False)
class Groups:
    """The G groups of tracks that are each taken for one person in one camera.

    Attributes:
        of_track: Each track's group, shape (T,).
        cameras, held_out: For each group, its camera, and whether it is kept out of training for the check.
    """

    of_track: IntArray
    cameras: TextArray
    held_out: BoolArray


def is_small_site(footage: Footage) -> bool:
    return len(footage.tracks) < SMALL_SITE_CROPS


def adapt_model(
    recipe: Recipe, footage: Footage, start: StartingModel, run: Run, deadline: float
) -> tuple[Check | None, Position]:
    """Returns the check, or None after a pause. The model's files are written unless it is found worse."""
    run.check_usable()
    _check_enough(footage.source, footage.cameras, "tracks")
    inputs = {"footage": footage.content_hash, "starting model": start.info.fingerprint}
    with run.claimed():
        record = run.begin(recipe, RunRecord([footage.source], inputs, initial_normalisation(recipe, start)))
        if not run.started:
            (run.folder / CHECK).unlink(missing_ok=True)
        torch.manual_seed(recipe.seed)
        network = place(initial_network(recipe, start, run.started), best_device())
        start_vectors = _start_vectors(run, recipe, footage, network, start)
        groups = _group(footage, start_vectors, recipe.seed)

        # From here on, the groups that are trained on are numbered among themselves.
        trained = ~groups.held_out
        label_of_track = np.where(trained, np.cumsum(trained) - 1, -1)[groups.of_track]
        cameras = groups.cameras[trained]
        crops = np.flatnonzero(label_of_track[footage.tracks] >= 0)
        labels = label_of_track[footage.tracks[crops]]
        confirmed = label_of_track[footage.same_person]
        confirmed = confirmed[cameras[confirmed[:, 0]] != cameras[confirmed[:, 1]]]

        loss = ProxyLoss(group_means(start_vectors, groups.of_track)[trained], cameras)
        objective = Objective(recipe, network.parts, len(cameras), loss)
        step = TrainStep(recipe, network, objective, normalisation=record.normalisation)
        sampler = IdentitySampler(labels, cameras[labels], recipe.batch, recipe.seed)
        pixels = PixelCache(lambda number: footage.picture(crops[number]), recipe.network.size)

        def link_when_due(position: Position) -> None:
            if position.step % STEPS_PER_ROUND == 0:
                scores = cross_camera_scores(loss.proxies.cpu().numpy(), cameras)
                links = link_across_cameras(scores, cameras)
                share = 1 if is_small_site(footage) else np.interp(trainer.progress, PROGRESS, TRUSTED_LINKS)
                loss.set_links(np.concatenate([confirmed, links[: round(share * len(links))]]))

        log.info(
            "Adapting on %d crops, in %d groups from %d cameras.", len(crops), len(cameras), len(set(cameras))
        )
        trainer = Trainer(step, BatchLoader(recipe, sampler, pixels), run, start, before_step=link_when_due)
        if not trainer.train(deadline):
            return None, trainer.position

        check = _check(run, recipe, footage, groups, start_vectors, network, start)
        if check.verdict != "worse" and not has_model(run.folder):
            data: dict[str, Any] = {
                "data": "unlabelled tracks",
                "terms": start.info.training.get("terms", ""),
            }
            data |= {"images": len(crops), "tracks": len(cameras), "check": asdict(check)}
            seen = footage.pixel_hashes(np.flatnonzero(label_of_track >= 0))
            training = training_record(data, seen, trainer.position, started_from=start.info)
            write_model_files(run.folder, step, training, [footage.picture(crop) for crop in crops[:7]])
    return check, trainer.position


def _check_enough(source: Path, cameras: TextArray, what: str) -> None:
    counts = np.sort(np.unique(cameras, return_counts=True)[1])
    if len(counts) < 2:
        raise ResightError(
            f"{source} has fewer than two known cameras, and adapting learns from people who pass two. "
            "Add another camera's footage, or name the cameras."
        )
    if len(cameras) < FEWEST_GROUPS or counts[-2] < FEWEST_IN_TWO_CAMERAS:
        raise ResightError(
            f"{source} is too little to adapt on: it has {len(cameras):,} {what}, with {counts[-2]:,} in its "
            f"second busiest camera. Adapting needs {FEWEST_GROUPS}, with {FEWEST_IN_TWO_CAMERAS} in each of "
            "two cameras, and gains most from a thousand or more. Add footage."
        )


def _embed(
    recipe: Recipe, footage: Footage, tracks: IntArray, network: Network, start: StartingModel
) -> FloatArray:
    precision = training_precision(recipe, best_device())
    with fast_convolutions(recipe, best_device()):
        return footage.embed(torch_model(network, start.info, precision), tracks, CROPS_EMBEDDED)


def _start_vectors(
    run: Run, recipe: Recipe, footage: Footage, network: Network, start: StartingModel
) -> FloatArray:
    """The starting model's vector of each track. They are kept, so a resumed run has the same groups."""
    path = run.folder / START_VECTORS
    if not (run.started and path.exists()):
        vectors = _embed(recipe, footage, np.arange(len(footage.cameras)), network, start)
        with atomic_path(path) as scratch, scratch.open("wb") as file:
            np.save(file, vectors.astype(np.float16))
    return np.asarray(np.load(path), np.float32)


def _group(footage: Footage, vectors: FloatArray, seed: int) -> Groups:
    sizes = np.bincount(footage.tracks)
    of_track = join_within_cameras(vectors, footage.cameras, sizes, footage.same_person)
    cameras = footage.cameras[[own[0] for own in members(of_track)]]
    _check_enough(footage.source, cameras, f"groups of {len(vectors):,} tracks that the model can tell apart")
    # A user's decisions are too valuable to hold out.
    free = np.setdiff1d(np.arange(len(cameras)), of_track[footage.same_person])
    count = min(max(round(HELD_OUT_SHARE * len(cameras)), FEWEST_HELD_OUT), len(cameras) // 5)
    chosen = np.random.default_rng(seed).permutation(free)[:count]
    return Groups(of_track, cameras, np.isin(np.arange(len(cameras)), chosen))


def _check(
    run: Run,
    recipe: Recipe,
    footage: Footage,
    groups: Groups,
    start_vectors: FloatArray,
    network: Network,
    start: StartingModel,
) -> Check:
    """Both models are judged on the same crops: those of each group's first tracks."""
    if not (path := run.folder / CHECK).exists():
        sizes = np.bincount(footage.tracks)
        tracks = np.concatenate(
            [own[np.cumsum(sizes[own]) - sizes[own] < 2] for own in members(groups.of_track)]
        )
        vectors = (start_vectors[tracks], _embed(recipe, footage, tracks, network, start))
        before, after = (group_means(each, groups.of_track[tracks]) for each in vectors)
        write_text(path, json.dumps(asdict(compare_models(before, after, groups.cameras, groups.held_out))))
    return Check(**json.loads(path.read_bytes()))
