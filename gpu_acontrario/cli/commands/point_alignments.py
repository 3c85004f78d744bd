"""``acontrario point-alignments``."""

from pathlib import Path
from typing import TYPE_CHECKING

from gpu_acontrario.cli.console import count
from gpu_acontrario.cli.options import Files, Running
from gpu_acontrario.cli.plan import Formats, make_plan
from gpu_acontrario.cli.point_options import (
    AlignmentDetector,
    Parsing,
    warn_of_bounding_box,
    with_columns,
)
from gpu_acontrario.cli.run import Outcome, run
from gpu_acontrario.io.suffixes import COLOR_IMAGES, RESULTS, TABLES

if TYPE_CHECKING:
    from gpu_acontrario.io.table.read import Table


def point_alignments(
    files: Files, parsing: Parsing, detector: AlignmentDetector, running: Running
) -> None:
    """Find the rows of points in tables of up to 5,000 points (20,000 for strips).

    Writes a table (.csv, .json) or a plot (.svg, .png and other images). Without -o it prints CSV.

    `acontrario point-alignments trees.csv --domain 0 0 100 50 -o rows.json -o rows.png`
    """
    plan = make_plan(files, Formats(RESULTS + COLOR_IMAGES, prints=RESULTS, reads=TABLES))

    def compute(source: "tuple[Path, Table]") -> Outcome:
        from gpu_acontrario.io.clusters import encode_point_alignments

        path, table = source
        found = detector.detect(table, running)
        if detector.domain is None:
            warn_of_bounding_box(path, found.domain, "alignments")
        summary = f"{count(len(found), 'alignment')} among {count(found.n_points, 'point')}"

        def encode(suffix: str) -> bytes:
            if suffix in (".csv", ".json"):
                return encode_point_alignments(found, suffix)
            from gpu_acontrario.plot.chart import chart_point_alignments

            return chart_point_alignments(found, table.values, summary).encode(suffix)

        return Outcome(encode, with_columns(summary, table))

    run(plan, running, lambda path: (path, parsing.read(path)), compute)
