"""``acontrario encode`` and ``acontrario decode``."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import gpu_acontrario as ac
from gpu_acontrario.cli.console import count
from gpu_acontrario.cli.options import Detector, Files, Reading, Running
from gpu_acontrario.cli.pictures import Depth, Grey, picture, plan_pictures, read_in_color, size_of
from gpu_acontrario.cli.plan import Formats, make_plan
from gpu_acontrario.cli.run import Outcome, run

if TYPE_CHECKING:
    import numpy as np

    from gpu_acontrario.generative.sketch import Sketch

SKETCHES = (".acs",)


def encode(
    files: Files,
    reading: Reading,
    detector: Detector,
    running: Running,
    quality: Annotated[int, typer.Option(help="From 1, the smallest file, to 9.")] = 5,
    grey: Grey = False,
) -> None:
    """Compress images to their segments and broad tones. All else is lost.

    `acontrario encode photo.jpg -o photo.acs`
    """
    plan = make_plan(files, Formats(SKETCHES), reading.mask)

    def compute(image: "np.ndarray") -> Outcome:
        data = detector.apply(ac.encode, image, reading, running, quality=quality)
        return Outcome(lambda suffix: data, count(len(data), "byte"))

    run(plan, running, lambda path: read_in_color(path, reading.page, grey), compute)


def decode(
    files: Files,
    running: Running,
    depth: Depth = None,
    max_pixels: Annotated[int, typer.Option(min=1, help="Refuse larger images.")] = 2**27,
) -> None:
    """Rebuild images from the files of `encode`.

    `acontrario decode photo.acs -o decoded.png`
    """
    plan = plan_pictures(files, depth, reads=SKETCHES)
    from gpu_acontrario.generative.codec import draw_sketch, read_sketch

    def read(path: Path) -> "Sketch":
        try:
            return read_sketch(path.read_bytes(), max_pixels)
        except ValueError as error:
            cause = str(error).replace("max_pixels", "--max-pixels")
            raise ValueError(f"Cannot read {str(path)!r}: {cause}") from error

    def compute(sketch: "Sketch") -> Outcome:
        image = draw_sketch(sketch, running.device)
        return picture(image, depth, size_of(image))

    run(plan, running, read, compute)
