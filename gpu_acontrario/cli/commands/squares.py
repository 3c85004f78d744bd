"""``acontrario squares``."""

from dataclasses import dataclass
from typing import Annotated, Literal

from gpu_acontrario.cli.detecting import run_detector
from gpu_acontrario.cli.options import Files, Reading, Running, panel
from gpu_acontrario.cli.showing import Showing

_option = panel("Detector")


@dataclass(frozen=True)
class Detector:
    """The options of `detect_squares`, under the same names."""

    epsilon: Annotated[float, _option("Bound on the mean number of squares in noise.")] = 1.0
    keep: Annotated[
        Literal["exclusive", "maximal", "meaningful"],
        _option("Disjoint squares, those in no larger one, or all."),
    ] = "exclusive"
    threshold: Annotated[
        float | None, _option("Darker pixels are black: 0 to 255.", show_default="the mean level")
    ] = None
    p: Annotated[
        float | None, _option("Chance of black in noise.", "--p", show_default="the share of black")
    ] = None
    side: Annotated[int | None, _option("Test this side only, in pixels.")] = None


def squares(
    files: Files, reading: Reading, detector: Detector, running: Running, showing: Showing
) -> None:
    """Find the black squares of images that are too large to be accidents.

    Writes a table (.csv, .json) or a drawing (.svg, .png, .jpg and other images). Without -o it
    prints CSV.

    `acontrario squares scan.png -o squares.csv -o squares.png`
    """
    run_detector("squares", vars(detector), files, reading, showing, running)
