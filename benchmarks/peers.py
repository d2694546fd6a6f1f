"""The peers' side of each benchmark, through their own functions."""

import sys
import tempfile
import time
from importlib import import_module
from importlib.util import find_spec
from itertools import chain, repeat
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torchreid

from resight.formats.embeddings import Embeddings


def _sides(embeddings: Embeddings) -> tuple[Any, Any, list[Any]]:
    """The queries' and the gallery's vectors, and their labels in the order that the peers' scorers take."""
    masks = [embeddings.splits == split for split in ("query", "gallery")]
    codes = [
        np.unique(column, return_inverse=True)[1] for column in (embeddings.identities, embeddings.cameras)
    ]
    queries, gallery = (torch.from_numpy(embeddings.vectors[mask]) for mask in masks)
    return queries, gallery, [code[mask] for code in codes for mask in masks]


def _distances(first: Any, second: Any) -> Any:
    return torchreid.metrics.compute_distance_matrix(first, second, "cosine").numpy()


def cython_scorer() -> Any:
    """Torchreid's wheel lacks its Cython source. FastReID's ships a descendant of it, compiled here."""
    import pyximport

    sys.path.append(str(Path(find_spec("fastreid").origin).parent / "evaluation" / "rank_cylib"))
    pyximport.install(setup_args={"include_dirs": np.get_include()}, language_level=3)
    return import_module("rank_cy").evaluate_cy


def score(embeddings: Embeddings, scorer: Any, distances: Any = None) -> dict[str, float]:
    queries, gallery, labels = _sides(embeddings)
    cmc, precisions, inp = scorer(
        _distances(queries, gallery) if distances is None else distances, *labels, 50
    )
    return {"rank1": float(cmc[0]), "mAP": float(np.mean(precisions)), "mINP": float(np.mean(inp))}


def rerank(path: str) -> dict[str, Any]:
    embeddings = Embeddings.load(path)
    queries, gallery, _ = _sides(embeddings)
    began = time.perf_counter()
    # Torchreid squares its input, so roots make it re-rank the same distance as Resight does.
    pairs = ((queries, gallery), (queries, queries), (gallery, gallery))
    distances = torchreid.utils.re_ranking(*(np.sqrt(_distances(*pair).clip(0)) for pair in pairs))
    return {"seconds": time.perf_counter() - began, "scores": score(embeddings, cython_scorer(), distances)}


def osnet(weights: str) -> Any:
    """Torchreid's extractor. It unpickles the file it is given, so it gets a copy that holds only tensors."""
    with tempfile.TemporaryDirectory() as folder:
        torch.save(torch.load(weights, map_location="cpu", weights_only=True), f"{folder}/osnet.pth")
        return torchreid.utils.FeatureExtractor(
            "osnet_x0_25", f"{folder}/osnet.pth", device="cpu", verbose=False
        )


def extract(extractor: Any, paths: list[Path]) -> Any:
    return np.vstack([extractor(list(map(str, paths[n : n + 16]))).numpy() for n in range(0, len(paths), 16)])


def search(weights: str, query: str, folder: str) -> list[str]:
    paths = sorted(Path(folder).iterdir())
    vectors = torch.from_numpy(extract(osnet(weights), [Path(query), *paths]))
    return [str(paths[n]) for n in _distances(vectors[:1], vectors[1:])[0].argsort()[:10]]


def _export(model: Any, size: tuple[int, int], out: str) -> None:
    batch = ({0: torch.export.Dim("batch")},)
    torch.onnx.export(
        model.eval(),
        (torch.zeros(2, 3, *size),),
        out,
        dynamic_shapes=batch,
        external_data=False,
        verbose=False,
    )


def export_osnet(weights: str, out: str) -> None:
    _export(osnet(weights).model, (256, 128), out)


def train(market: str, minutes: str, out: str) -> int:
    """ResNet-18 at 128×64 with Torchreid's defaults, its rate cut to a tenth for the last quarter."""
    import timm

    with tempfile.TemporaryDirectory() as root:
        (Path(root) / "market1501").mkdir()
        (Path(root) / "market1501" / "Market-1501-v15.09.15").symlink_to(Path(market).resolve())
        data = torchreid.data.ImageDataManager(
            root, "market1501", height=128, width=64, workers=0, use_gpu=False
        )
        model = torchreid.models.build_model("resnet18", data.num_train_pids, pretrained=False, use_gpu=False)
        model.load_state_dict(
            timm.create_model("resnet18.tv_in1k", pretrained=True, num_classes=0).state_dict(), False
        )
        optimizer = torchreid.optim.build_optimizer(model)
        engine = torchreid.engine.ImageSoftmaxEngine(data, model, optimizer, use_gpu=False)
        began, rate, images = time.perf_counter(), optimizer.param_groups[0]["lr"], 0
        for batch in chain.from_iterable(repeat(data.train_loader)):
            if (progress := (time.perf_counter() - began) / (60 * float(minutes))) >= 1:
                break
            optimizer.param_groups[0]["lr"] = rate if progress < 0.75 else rate / 10
            engine.forward_backward(batch)
            images += len(batch["img"])
    _export(model, (128, 64), out)
    return images
