"""``acontrario declutter``."""

from typing import Annotated

import typer

import gpu_acontrario as ac
from gpu_acontrario.cli.cluster import Scheduling
from gpu_acontrario.cli.options import Detector, Files, Reading, Running
from gpu_acontrario.cli.pictures import Depth, Grey, picture, plan_pictures, size_of
from gpu_acontrario.cli.run import Outcome
from gpu_acontrario.cli.scenes import Scene, run_on_scenes


def declutter(
    files: Files,
    reading: Reading,
    detector: Detector,
    running: Running,
    scheduling: Scheduling,
    curves: Annotated[
        bool, typer.Option("--curves", help="Keep smooth boundaries too: round things stay round.")
    ] = False,
    cell: Annotated[int, typer.Option(help="Side of the squares whose mean tone is kept.")] = 16,
    grey: Grey = False,
    depth: Depth = None,
) -> None:
    """Keep the straight structure and the broad tones of images, and drop their texture.

    `acontrario declutter photo.jpg -o clean.png`
    """
    plan = plan_pictures(files, depth, reading.mask)

    def compute(scene: Scene) -> Outcome:
        new = detector.apply(
            ac.declutter, scene.image, scene.reading, running, curves=curves, cell=cell
        )
        return picture(new, depth, size_of(new), georeference=scene.georeference)

    run_on_scenes(plan, reading, running, scheduling, compute, color=not grey)
