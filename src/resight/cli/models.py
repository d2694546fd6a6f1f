"""The commands export and import."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import resight
from resight.cli.options import JsonOption
from resight.cli.output import print_json
from resight.formats.numbers import parse_numbers
from resight.progress import log


def export(
    run: Annotated[str, Argument(help="A run folder, a model file or 'bundled'.")],
    out: Annotated[Path, Option("--out", "-o", help="The .onnx or .safetensors file to write.")],
    data: Annotated[
        Path | None, Option(help="The dataset to calibrate and check on. Default: the run's own.")
    ] = None,
    int8: Annotated[bool, Option("--int8", help="Run in 8 bits: several times faster on a CPU.")] = False,
    half: Annotated[bool, Option("--half", help="Store the weights as fp16, at half the size.")] = False,
    steady: Annotated[
        bool, Option("--steady", help="Make the vectors move less with a camera's colour.")
    ] = False,
    stripes: Annotated[
        bool, Option("--stripes", help="Add stripes to the vector, which help on unfamiliar cameras.")
    ] = False,
    normalise: Annotated[
        bool, Option("--normalise", help="Make the graph take RGB pixels in 0-1, as Ultralytics gives them.")
    ] = False,
    join: Annotated[
        str | None, Option(metavar="MODEL", help="Run this model too, and join the two vectors.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Write a trained model as one file, and check it against the original."""
    result = resight.export(
        run,
        out,
        data=data,
        half=half,
        int8=int8,
        steady=steady,
        stripes=stripes,
        normalise=normalise,
        join=join,
    )
    if as_json:
        print_json(asdict(result))
    else:
        print(
            f"Wrote {out} ({result.precision}, {result.megabytes:.1f} MB). "
            f"Its vectors differ by at most {result.error:.3%}."
        )
        if out.suffix.lower() == ".onnx" and not normalise:
            log.info("A program that feeds it pixels in 0-1, as Ultralytics does, needs --normalise.")


def import_model(
    peer: Annotated[
        Path, Argument(metavar="PEER.onnx", help="Another toolkit's model, from images to vectors.")
    ],
    out: Annotated[Path, Option("--out", "-o", help="The .onnx file to write.")],
    size: Annotated[str, Option(metavar="HxW", help="Its input's height and width, as in 256x128.")],
    mean: Annotated[
        str, Option(help="Subtracted from pixels in 0-1, for each channel.")
    ] = "0.485,0.456,0.406",
    std: Annotated[str, Option(help="What they are then divided by.")] = "0.229,0.224,0.225",
    color: Annotated[str, Option(help="The order of channels that it takes: rgb or bgr.")] = "rgb",
    resize: Annotated[
        str, Option(help="bilinear, as in Torchreid, or bicubic, as in FastReID.")
    ] = "bilinear",
    output: Annotated[
        str | None,
        Option(metavar="NAME", help="The model's output that holds the vectors, if it has several."),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Give another toolkit's ONNX model its size and normalisation."""
    height, width = parse_numbers("--size", size, "256x128", int)
    info = resight.import_model(
        peer,
        out,
        size=(height, width),
        mean=parse_numbers("--mean", mean, "0.5,0.5,0.5", float),
        std=parse_numbers("--std", std, "0.5,0.5,0.5", float),
        color=color,
        resize=resize,
        output=output,
    )
    if as_json:
        print_json({"path": str(out), "width": info.width, "fingerprint": info.fingerprint})
    else:
        print(f"Wrote {out}, which gives vectors of {info.width:,} values. Use it with --model {out}")
