"""Points and what was found among them, on a sheet."""

import numpy as np

from gpu_acontrario.core import look
from gpu_acontrario.plot.sheet import Sheet, shades
from gpu_acontrario.points.alignments.result import PointAlignments
from gpu_acontrario.points.result import Clusters


def chart_clusters(
    clusters: Clusters, points: np.ndarray | None = None, title: str = "", side: int = 900
) -> Sheet:
    """Lay out clusters that are on the host, with the most meaningful on top."""
    sheet, ordered = Sheet(clusters.domain, title, side), clusters[np.argsort(-clusters.log10_nfa)]
    sheet.add_boxes(ordered.boxes, shades(ordered.log10_nfa, clusters.epsilon))
    if points is not None:
        sheet.add_dots(points)
    return sheet


def chart_point_alignments(
    found: PointAlignments, points: np.ndarray | None = None, title: str = "", side: int = 900
) -> Sheet:
    """Lay out alignments that are on the host. Lines are too thin for shades."""
    sheet = Sheet(found.domain, title, side)
    sheet.add_lines(found.endpoints, [f"#{bytes(look.INK).hex()}"] * len(found))
    if points is not None:
        sheet.add_dots(points)
    return sheet
