"""The time, memory and writes of a store's commands, at 10,000 and at 100,000 items. It needs Linux."""

import contextlib
import importlib
import io
import shutil
import time
from collections.abc import Sequence
from itertools import cycle
from pathlib import Path
from typing import Any

import onnx

import resight
from benchmarks.inputs import Inputs
from benchmarks.measuring import job
from resight.cli import main

SIZES, SINGLE_ADDS, WIDTH = (10_000, 100_000), 100, 1024


def _bytes_written() -> int:
    return int(dict(line.split(": ") for line in Path("/proc/self/io").read_text().splitlines())["wchar"])


def commands(*lines: str) -> dict[str, float]:
    """Run commands, each given as its arguments between tabs, once Python has loaded Resight."""
    for module in ("workflows.gallery", "workflows.search", "search.store", "embedding.onnx_backend"):
        importlib.import_module(f"resight.{module}")
    began, cpu, written = time.perf_counter(), time.process_time(), _bytes_written()
    for line in lines:
        try:
            with contextlib.redirect_stdout(io.StringIO()):
                main(line.split("\t"))
        except SystemExit as end:
            if end.code:
                raise
    return {
        "seconds": time.perf_counter() - began,
        "cpu_seconds": time.process_time() - cpu,
        "megabytes_written": (_bytes_written() - written) / 1e6,
    }


def _measure(*lines: Sequence[object]) -> dict[str, float]:
    process = job("store_costs", "commands", *("\t".join(map(str, line)) for line in lines))
    return process.answer | {"seconds_with_start_up": process.seconds, "gigabytes": process.gigabytes}


def _instant_model(folder: Path) -> Path:
    """Its vectors are as long as the bundled model's but are only pixels, so that the store is timed."""
    text = f"""<ir_version: 9, opset_import: ["": 18]>
    pixels (float[N, 3, 32, 16] images) => (float[N, {WIDTH}] vectors)
    <int64[1] start = {{0}}, int64[1] stop = {{{WIDTH}}}, int64[1] axis = {{1}}> {{
        flat = Flatten(images)
        vectors = Slice(flat, start, stop, axis)
    }}"""
    onnx.save(onnx.parser.parse_model(text), folder / "plain.onnx")
    resight.import_model(folder / "plain.onnx", folder / "instant.onnx", size=(32, 16))
    return folder / "instant.onnx"


def _size(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def costs_at(inputs: Inputs, size: int) -> dict[str, Any]:
    """With copies of Market-1501's crops, which are repeated where there are too few."""
    crops, store = inputs.work / f"crops-{size}", inputs.work / f"store-{size}"
    pictures = sorted(inputs.market.glob("bounding_box_*/*.jpg"))
    if not crops.exists():
        for number, picture in zip(range(size), cycle(pictures), strict=False):
            (crops / str(number // 1000)).mkdir(parents=True, exist_ok=True)
            shutil.copyfile(picture, crops / str(number // 1000) / f"{number}_{picture.name}")
    shutil.rmtree(store, ignore_errors=True)
    others = sorted(inputs.market.glob("query/*.jpg"))[:SINGLE_ADDS]
    add = ("gallery", "add", store)
    results: dict[str, Any] = {"add": _measure((*add, crops, "--model", _instant_model(inputs.work)))}
    results["bytes_an_item"] = {
        "file": _size(crops) / size,
        "vector": 4 * WIDTH,
        "store": _size(store) / size,
    }
    results["add again"] = _measure((*add, crops))
    results[f"{SINGLE_ADDS} single adds"] = _measure(*((*add, picture) for picture in others))
    (item,) = resight.Gallery(store).items(source=next((crops / "5").iterdir()))
    results["remove one"] = _measure(("gallery", "remove", store, item.id))
    results["list"] = _measure(("gallery", "list", store, "--json"))
    results["search"] = _measure(("search", others[0], store, "--json"))
    results["remove 1,000"] = _measure(("gallery", "remove", store, "--source", crops / "0"))
    return results


def store_costs(inputs: Inputs) -> dict[str, Any]:
    return {str(size): costs_at(inputs, size) for size in SIZES}
