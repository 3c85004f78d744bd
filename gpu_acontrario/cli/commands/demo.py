"""``acontrario demo``."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import gpu_acontrario as ac
from gpu_acontrario.cli.console import count
from gpu_acontrario.cli.options import Files, Running, Seed
from gpu_acontrario.cli.plan import Formats, make_plan
from gpu_acontrario.cli.run import Outcome, run
from gpu_acontrario.io.suffixes import COLOR_IMAGES

if TYPE_CHECKING:
    import numpy as np

PHOTOGRAPH = Path(__file__).parents[1] / "data" / "camera.png"


def demo(
    running: Running,
    output: Annotated[
        str, typer.Option("--output", "-o", metavar="PATH", help="The picture to write.")
    ] = "demo.png",
    seed: Seed = 0,
) -> None:
    """Generate from a bundled photograph, and write one picture of the stages."""
    plan = make_plan(Files([str(PHOTOGRAPH)], [output]), Formats(COLOR_IMAGES))

    def compute(photograph: "np.ndarray") -> Outcome:
        from gpu_acontrario.io.write import encode_image
        from gpu_acontrario.plot.panels import Panel, color_angles, side_by_side

        device = running.device
        found = ac.detect_segments(photograph, device=device)
        law = ac.orientation_law(found)
        lines = ac.draw_segments(found, photograph)
        field = color_angles(law.sample(rng=seed, device=device), law.amplitude(device=device) > 1)
        new = (law.image(rng=seed, device=device) * 255).round().astype("uint8")
        picture = side_by_side(
            Panel(photograph, "1. Photograph", "by Lav Varshney (CC0)"),
            Panel(lines, "2. Segments", f"{len(found)} edges that cannot be accidents"),
            Panel(field, "3. Sampled orientation field", "hue is angle; dim outside the segments"),
            Panel(new, "4. New image", "reconstructed from that field"),
        )
        return Outcome(lambda suffix: encode_image(picture, suffix), count(len(found), "segment"))

    run(plan, running, ac.read_image, compute)
