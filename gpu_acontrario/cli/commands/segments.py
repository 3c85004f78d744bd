"""``acontrario segments``."""

from typing import TYPE_CHECKING, Annotated

import typer

import gpu_acontrario as ac
from gpu_acontrario.cli.console import count
from gpu_acontrario.cli.options import Detector, Files, Reading, Running
from gpu_acontrario.cli.plan import Formats, make_plan
from gpu_acontrario.cli.run import Outcome, run
from gpu_acontrario.io.suffixes import COLOR_IMAGES, RESULTS

if TYPE_CHECKING:
    import numpy as np


def segments(
    files: Files,
    reading: Reading,
    detector: Detector,
    running: Running,
    top: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Keep the N most meaningful segments.")
    ] = None,
    background: Annotated[
        bool, typer.Option(help="Show the image behind the segments of a drawing.")
    ] = True,
) -> None:
    """Find the line segments of images.

    Writes a table (.csv, .json) or a drawing (.svg, .png, .jpg and other images). Without -o it
    prints CSV.

    `acontrario segments photo.jpg -o lines.csv -o lines.png`

    `acontrario segments photos/ -o results/ --format json`
    """
    plan = make_plan(files, Formats(RESULTS + COLOR_IMAGES, prints=RESULTS), reading.mask)

    def compute(image: "np.ndarray") -> Outcome:
        from gpu_acontrario.core.image import as_image
        from gpu_acontrario.io.segments import encode_segments

        found = detector.detect(image, reading, running)[:top]
        seen = as_image(image, reading.usable, reading.value_range) if background else None

        def encode(suffix: str) -> bytes:
            if suffix in RESULTS:
                return encode_segments(found, suffix, seen)
            from gpu_acontrario.io.write import encode_image

            return encode_image(ac.draw_segments(found, seen), suffix)  # type: ignore[arg-type]

        return Outcome(encode, count(len(found), "segment"))

    run(plan, running, reading.read, compute)
