"""``acontrario generate``."""

import dataclasses
import secrets
from typing import Annotated, Literal

import typer

import gpu_acontrario as ac
from gpu_acontrario.cli.cluster import Scheduling
from gpu_acontrario.cli.console import count
from gpu_acontrario.cli.options import Detector, Files, Reading, Running, Seed
from gpu_acontrario.cli.pictures import Depth, picture, plan_pictures
from gpu_acontrario.cli.run import Outcome
from gpu_acontrario.cli.scenes import Scene, run_on_scenes
from gpu_acontrario.core.seam import is_chunked


def generate(
    files: Files,
    reading: Reading,
    detector: Detector,
    running: Running,
    scheduling: Scheduling,
    curves: Annotated[
        bool, typer.Option("--curves", help="Keep the boundaries too: round things stay round.")
    ] = False,
    law: Annotated[
        Literal["Q0", "P0", "Q", "P"],
        typer.Option(help="Law of the orientations. Q0 keeps the segments best."),
    ] = "Q0",
    amplitude: Annotated[
        Literal["segments", "contrast", "constant", "random"],
        typer.Option(help="Strength of the gradient."),
    ] = "segments",
    boundary: Annotated[
        Literal["mirror", "periodic"], typer.Option(help="How the image goes on past its edges.")
    ] = "mirror",
    seed: Seed = None,
    depth: Depth = None,
    check: Annotated[
        bool, typer.Option("--check", help="Print how well the new image keeps the segments.")
    ] = False,
) -> None:
    """Generate new images that have the segments of the originals.

    Detects segments, samples an orientation field that keeps them, and reconstructs an image.

    `acontrario generate photo.jpg -o new.png --seed 1 --check`

    `acontrario generate photos/ -o generated/`
    """
    plan = plan_pictures(files, depth, reading.mask)
    # Drawn here and shown, so that a sample worth keeping can be had again.
    seed = secrets.randbits(32) if seed is None else seed

    def compute(scene: Scene) -> Outcome:
        from gpu_acontrario.generative.curves_option import (  # slow to import
            boundaries_for,
            refuse_curves,
        )

        image, reading, georeference = scene
        if is_chunked(image):
            refuse_curves(curves)
        found = detector.detect(image, reading, running)
        kept, summary = None, count(len(found), "segment")
        if curves:
            kept = detector.apply(boundaries_for, image, reading, running)
            summary += f", {count(len(kept), 'curve')}"
        # With Dask the GPUs may all be elsewhere, and the law does not depend on the device.
        device = "cpu" if is_chunked(image) else running.device
        fitted = ac.orientation_law(found, law, curves=kept, device=device)
        draw = fitted.lazy_image if is_chunked(image) else fitted.image
        new = draw(amplitude=amplitude, boundary=boundary, rng=seed, device=running.device)
        report = None
        if check:
            as_bytes = dataclasses.replace(reading, value_range=None)
            again = detector.detect((new * 255).round().astype("uint8"), as_bytes, running)
            precision, recall, f = ac.compare_segments(again, found)
            report = f"precision {precision:.3f}, recall {recall:.3f}, F {f:.3f}"
        return picture(new, depth, summary, report, georeference)

    run_on_scenes(plan, reading, running, scheduling, compute, note=f"The seed is {seed}.")
