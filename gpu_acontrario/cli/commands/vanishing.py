"""``acontrario vanishing-points``."""

from dataclasses import dataclass
from typing import Annotated

import gpu_acontrario as ac
from gpu_acontrario.cli.console import count
from gpu_acontrario.cli.lists import settings_of
from gpu_acontrario.cli.options import Files, Reading, Running, as_flags, call_detector, panel
from gpu_acontrario.cli.plan import Formats, make_plan
from gpu_acontrario.cli.run import Outcome
from gpu_acontrario.cli.scenes import Scene, run_on_scenes
from gpu_acontrario.cli.showing import Showing, background, text_or_drawing
from gpu_acontrario.io.suffixes import COLOR_IMAGES, RESULTS

_option, _segments = panel("Detector"), panel("Segments")


@dataclass(frozen=True)
class Detector:
    """The options of `detect_vanishing_points`, under the same names."""

    epsilon: Annotated[float, _option("Bound on the mean number of points in noise.")] = 1.0
    distance: Annotated[float, _option("Error of a segment's end point, in pixels.")] = 1.0
    tolerance: Annotated[float, _option("Error of even the longest segment, in radians.")] = 0.025
    max_lines: Annotated[int, _option("Only this many segments vote: the longest.")] = 1000
    sectors: Annotated[
        list[str] | None,
        _option("Fineness of each tiling.", metavar="A,B,...", show_default="16,32,...,512"),
    ] = None
    merge: Annotated[bool, _option("Give the pieces of one line a single vote.")] = True
    calibrate: Annotated[bool, _option("Allow for where segments lie, and their length.")] = True


@dataclass(frozen=True)
class Source:
    """Options of `detect_segments`, under the same names."""

    min_length: Annotated[float, _segments("Leave out shorter segments, in pixels.")] = 0.0
    scale: Annotated[float, _segments("Find segments at this size, from 0.01 to 4.")] = 0.8


def vanishing_points(
    files: Files,
    reading: Reading,
    detector: Detector,
    source: Source,
    running: Running,
    showing: Showing,
) -> None:
    """Find the points where the straight edges of images converge.

    Writes a table (.csv, .json) or a drawing (.svg, .png, .jpg and other images) with one colour
    for each point. Without -o it prints CSV.

    `acontrario vanishing-points street.jpg -o points.csv -o points.png`
    """
    plan = make_plan(files, Formats(RESULTS + COLOR_IMAGES, prints=RESULTS), reading.mask)
    settings = settings_of(detector, sectors=int)

    def compute(scene: Scene) -> Outcome:
        from gpu_acontrario.io.vanishing import encode_vanishing_points

        seen = background(scene, plan.suffixes, showing.background)
        segments = call_detector("segments", vars(source), scene.image, scene.reading, running)
        with as_flags(settings):
            found = ac.detect_vanishing_points(segments, device=running.device, **settings)
        found = found[: showing.top]
        return text_or_drawing(
            scene,
            lambda suffix: encode_vanishing_points(found, suffix, seen),
            lambda: ac.draw_vanishing_points(found, seen),
            count(len(found), "vanishing point"),
        )

    run_on_scenes(plan, reading, running, None, compute)
