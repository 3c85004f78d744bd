"""``acontrario generate``."""

import dataclasses
import secrets
from typing import TYPE_CHECKING, Annotated, Literal

import typer

import gpu_acontrario as ac
from gpu_acontrario.cli.console import UsageError, count
from gpu_acontrario.cli.options import Detector, Files, Reading, Running, Seed
from gpu_acontrario.cli.plan import Formats, make_plan
from gpu_acontrario.cli.run import Outcome, run
from gpu_acontrario.io.suffixes import WRITTEN_IMAGES

if TYPE_CHECKING:
    import numpy as np


def generate(
    files: Files,
    reading: Reading,
    detector: Detector,
    running: Running,
    law: Annotated[
        Literal["Q0", "P0", "Q", "P"],
        typer.Option(help="Law of the orientations. Q0 keeps the segments best."),
    ] = "Q0",
    amplitude: Annotated[
        Literal["segments", "constant", "random"], typer.Option(help="Strength of the gradient.")
    ] = "segments",
    boundary: Annotated[
        Literal["mirror", "periodic"], typer.Option(help="How the image goes on past its edges.")
    ] = "mirror",
    seed: Seed = None,
    depth: Annotated[
        int | None,
        typer.Option(metavar="8|16|32", help="Bits a sample. By default 8, or 32 (float) in TIFF."),
    ] = None,
    check: Annotated[
        bool, typer.Option("--check", help="Print how well the new image keeps the segments.")
    ] = False,
) -> None:
    """Generate new images that have the segments of the originals.

    Detects segments, samples an orientation field that keeps them, and reconstructs an image.

    `acontrario generate photo.jpg -o new.png --seed 1 --check`

    `acontrario generate photos/ -o generated/`
    """
    from gpu_acontrario.io.write import check_image_path, encode_image

    default = ".tif" if depth == 32 else ".png"
    plan = make_plan(files, Formats(list(dict.fromkeys([default, *WRITTEN_IMAGES]))), reading.mask)
    try:
        for target in plan.tasks[0].targets:
            check_image_path(target, depth)
    except ValueError as error:
        raise UsageError(str(error)) from error
    # Drawn here and shown, so that a sample worth keeping can be had again.
    seed = secrets.randbits(32) if seed is None else seed
    as_bytes = dataclasses.replace(reading, value_range=None)

    def compute(image: "np.ndarray") -> Outcome:
        found = detector.detect(image, reading, running)
        new = ac.orientation_law(found, kind=law).image(
            amplitude=amplitude, boundary=boundary, rng=seed, device=running.device
        )
        report = None
        if check:
            again = detector.detect((new * 255).round().astype("uint8"), as_bytes, running)
            precision, recall, f = ac.compare_segments(again, found)
            report = f"precision {precision:.3f}, recall {recall:.3f}, F {f:.3f}"
        summary = count(len(found), "segment")
        return Outcome(lambda suffix: encode_image(new, suffix, depth), summary, report)

    run(plan, running, reading.read, compute, note=f"The seed is {seed}.")
