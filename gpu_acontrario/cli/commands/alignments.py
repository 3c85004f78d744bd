"""``acontrario alignments``."""

from dataclasses import dataclass
from typing import Annotated, Literal

from gpu_acontrario.cli.detecting import run_detector
from gpu_acontrario.cli.lists import settings_of
from gpu_acontrario.cli.options import Files, Reading, Running, panel
from gpu_acontrario.cli.showing import Showing

_option = panel("Detector")


@dataclass(frozen=True)
class Detector:
    """The options of `detect_alignments`, under the same names."""

    epsilon: Annotated[float, _option("Bound on the mean number of alignments in noise.")] = 1.0
    keep: Annotated[
        Literal["exclusive", "maximal", "meaningful"],
        _option("One for each edge, the best of each line, or all."),
    ] = "exclusive"
    min_length: Annotated[float, _option("Leave out shorter alignments, in pixels.")] = 0.0
    sigma: Annotated[
        float | None,
        _option("Smooth first with this Gaussian.", show_default="0.7 for a drawing, else 0"),
    ] = None
    precision: Annotated[
        list[str] | None,
        _option(
            "Angle tolerances, over pi.",
            metavar="A,B,...",
            show_default="1/8, 1/16 and 1/32 if exclusive, else 1/16",
        ),
    ] = None
    directions: Annotated[int, _option("Oriented directions to scan: an even number.")] = 96
    min_gradient: Annotated[float, _option("Ignore gradients up to this, in grey levels.")] = 2.0
    radius: Annotated[int, _option("Pixels that an alignment claims on either side.")] = 1
    refine: Annotated[bool, _option("Fit each alignment to its edge, at any slope.")] = True
    calibrate: Annotated[bool, _option("Allow for noise that has few grey levels.")] = True


def alignments(
    files: Files, reading: Reading, detector: Detector, running: Running, showing: Showing
) -> None:
    """Find the long straight lines of images, even if faint or broken.

    Writes a table (.csv, .json) or a drawing (.svg, .png, .jpg and other images). Without -o it
    prints CSV.

    `acontrario alignments facade.jpg -o lines.csv -o lines.png`
    """
    settings = settings_of(detector, precision=float)
    run_detector("alignments", settings, files, reading, showing, running)
