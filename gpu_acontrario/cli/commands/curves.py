"""``acontrario boundaries``, ``edges`` and ``continuations``."""

import math
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from gpu_acontrario.cli.detecting import run_detector
from gpu_acontrario.cli.options import Files, Reading, Running, panel
from gpu_acontrario.cli.showing import Showing

_detector = panel("Detector")


@dataclass(frozen=True)
class _CurveOptions:
    """The options of the detectors, under the same names. All three have these."""

    epsilon: Annotated[float, _detector("Bound on the mean number of detections in noise.")] = 1.0
    min_length: Annotated[float, _detector("Leave out shorter curves, in pixels.")] = 20.0
    level_step: Annotated[int, _detector("Grey levels between the lines that are tested.")] = 1


@dataclass(frozen=True)
class BoundaryOptions(_CurveOptions):
    local: Annotated[
        bool, _detector("Judge a line against its own region, and not the whole image.")
    ] = False
    sigma: Annotated[float, _detector("Smooth first with this Gaussian, in pixels.")] = 0.0
    keep: Annotated[
        Literal["maximal", "meaningful"], _detector("The best of each bundle of lines, or all.")
    ] = "maximal"


@dataclass(frozen=True)
class EdgeOptions(_CurveOptions):
    merge: Annotated[bool, _detector("Keep one curve where several levels give the same.")] = True
    merge_distance: Annotated[int, _detector("Merge curves within so many pixels.")] = 2

    @property
    def settings(self) -> dict[str, Any]:
        """The keywords for the detector."""
        settings = dict(vars(self))
        return settings if settings.pop("merge") else settings | {"merge_distance": None}


@dataclass(frozen=True)
class ContinuationOptions(EdgeOptions):
    spacing: Annotated[float, _detector("Pixels between the points where turns are taken.")] = 4.0
    min_turn: Annotated[float, _detector("A smaller turn counts as this, in radians.")] = 0.1
    max_turn: Annotated[
        float, _detector("A larger turn ends a curve, in radians.", show_default="pi/6")
    ] = math.pi / 6


def boundaries(
    files: Files, reading: Reading, detector: BoundaryOptions, running: Running, showing: Showing
) -> None:
    """Find the outlines of objects: level lines that are well contrasted all along.

    Writes a table (.csv, .json) or a drawing (.svg, .png, .jpg and other images). Without -o it
    prints CSV, with a row for each point. A closed boundary has its area and centroid.

    `acontrario boundaries coins.png --local -o coins.json -o outlines.png`
    """
    run_detector("boundaries", vars(detector), files, reading, showing, running)


def edges(
    files: Files, reading: Reading, detector: EdgeOptions, running: Running, showing: Showing
) -> None:
    """Find edges of any shape: well contrasted pieces of level lines.

    Its outputs are those of `boundaries`.

    `acontrario edges photo.jpg -o edges.svg`
    """
    run_detector("edges", detector.settings, files, reading, showing, running)


def continuations(
    files: Files,
    reading: Reading,
    detector: ContinuationOptions,
    running: Running,
    showing: Showing,
) -> None:
    """Find smooth curves, however faint: pieces of level lines that hardly turn.

    Its outputs are those of `boundaries`.

    `acontrario continuations photo.jpg --min-length 50 -o curves.png`
    """
    run_detector("continuations", detector.settings, files, reading, showing, running)
