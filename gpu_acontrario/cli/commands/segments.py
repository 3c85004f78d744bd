"""``acontrario segments``."""

from gpu_acontrario.cli.cluster import Scheduling
from gpu_acontrario.cli.detecting import run_detector
from gpu_acontrario.cli.options import Detector, Files, Reading, Running
from gpu_acontrario.cli.showing import Showing


def segments(
    files: Files,
    reading: Reading,
    detector: Detector,
    running: Running,
    scheduling: Scheduling,
    showing: Showing,
) -> None:
    """Find the line segments of images.

    Writes a table (.csv, .json; .geojson for a GeoTIFF) or a drawing (.svg, .png, .jpg and other
    images). Without -o it prints CSV.

    `acontrario segments photo.jpg -o lines.csv -o lines.png`

    `acontrario segments photos/ -o results/ --format json`
    """
    run_detector("segments", detector.settings, files, reading, showing, running, scheduling)
