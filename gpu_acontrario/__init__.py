"""A contrario vision: find the structures that cannot be accidents, and generate from them.

Names load on first use, so importing this package compiles nothing and touches no GPU.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gpu_acontrario.alignments.detect import detect_alignments as detect_alignments
    from gpu_acontrario.alignments.result import Alignments as Alignments
    from gpu_acontrario.backend.devices import set_threads as set_threads
    from gpu_acontrario.core.field import OrientationField as OrientationField
    from gpu_acontrario.core.field import orientation_field as orientation_field
    from gpu_acontrario.curves.boundaries import detect_boundaries as detect_boundaries
    from gpu_acontrario.curves.continuations import detect_continuations as detect_continuations
    from gpu_acontrario.curves.edges import detect_edges as detect_edges
    from gpu_acontrario.curves.lines import level_lines as level_lines
    from gpu_acontrario.curves.result import Boundaries as Boundaries
    from gpu_acontrario.curves.result import Continuations as Continuations
    from gpu_acontrario.curves.result import Edges as Edges
    from gpu_acontrario.curves.result import LevelLines as LevelLines
    from gpu_acontrario.generative.codec import decode as decode
    from gpu_acontrario.generative.codec import encode as encode
    from gpu_acontrario.generative.declutter import declutter as declutter
    from gpu_acontrario.generative.generate import generate as generate
    from gpu_acontrario.generative.laws import OrientationLaw as OrientationLaw
    from gpu_acontrario.generative.laws import orientation_law as orientation_law
    from gpu_acontrario.generative.reconstruction import reconstruct as reconstruct
    from gpu_acontrario.groups.conflicts import resolve_conflicts as resolve_conflicts
    from gpu_acontrario.groups.histograms.detect import detect_modes as detect_modes
    from gpu_acontrario.groups.histograms.laws import ModeLaw as ModeLaw
    from gpu_acontrario.groups.histograms.laws import mode_law as mode_law
    from gpu_acontrario.groups.histograms.quantize import quantize as quantize
    from gpu_acontrario.groups.histograms.result import Modes as Modes
    from gpu_acontrario.groups.histograms.segmentation import segment_histogram as segment_histogram
    from gpu_acontrario.groups.vanishing.detect import (
        detect_vanishing_points as detect_vanishing_points,
    )
    from gpu_acontrario.groups.vanishing.result import VanishingPoints as VanishingPoints
    from gpu_acontrario.io.detections import write_detections as write_detections
    from gpu_acontrario.io.detections import write_segments as write_segments
    from gpu_acontrario.io.georeference import Georeference as Georeference
    from gpu_acontrario.io.georeference import read_georeference as read_georeference
    from gpu_acontrario.io.lazy import open_image as open_image
    from gpu_acontrario.io.points import read_points as read_points
    from gpu_acontrario.io.read import read_image as read_image
    from gpu_acontrario.io.vanishing import write_vanishing_points as write_vanishing_points
    from gpu_acontrario.io.write import write_image as write_image
    from gpu_acontrario.plot.axes import plot_clusters as plot_clusters
    from gpu_acontrario.plot.axes import plot_detections as plot_detections
    from gpu_acontrario.plot.axes import plot_point_alignments as plot_point_alignments
    from gpu_acontrario.plot.axes import plot_segments as plot_segments
    from gpu_acontrario.plot.draw import draw_detections as draw_detections
    from gpu_acontrario.plot.draw import draw_segments as draw_segments
    from gpu_acontrario.plot.mode_axes import plot_modes as plot_modes
    from gpu_acontrario.plot.vanishing import draw_vanishing_points as draw_vanishing_points
    from gpu_acontrario.plot.vanishing import plot_vanishing_points as plot_vanishing_points
    from gpu_acontrario.points.alignments.detect import (
        detect_point_alignments as detect_point_alignments,
    )
    from gpu_acontrario.points.alignments.result import PointAlignments as PointAlignments
    from gpu_acontrario.points.detect import detect_clusters as detect_clusters
    from gpu_acontrario.points.laws import PointLaw as PointLaw
    from gpu_acontrario.points.laws import point_law as point_law
    from gpu_acontrario.points.result import Clusters as Clusters
    from gpu_acontrario.probability.tails import inverse_binomial_tail as inverse_binomial_tail
    from gpu_acontrario.probability.tails import log10_binomial_tail as log10_binomial_tail
    from gpu_acontrario.segments.compare import compare_segments as compare_segments
    from gpu_acontrario.segments.detect import detect_segments as detect_segments
    from gpu_acontrario.segments.result import Segments as Segments
    from gpu_acontrario.segments.scores import RectangleScores as RectangleScores
    from gpu_acontrario.segments.scores import score_rectangles as score_rectangles
    from gpu_acontrario.squares.detect import detect_squares as detect_squares
    from gpu_acontrario.squares.result import Squares as Squares

__version__ = "0.3.0"

_MODULES = {
    "Alignments": "alignments.result",
    "Boundaries": "curves.result",
    "Clusters": "points.result",
    "Continuations": "curves.result",
    "Edges": "curves.result",
    "Georeference": "io.georeference",
    "LevelLines": "curves.result",
    "ModeLaw": "groups.histograms.laws",
    "Modes": "groups.histograms.result",
    "OrientationField": "core.field",
    "OrientationLaw": "generative.laws",
    "PointAlignments": "points.alignments.result",
    "PointLaw": "points.laws",
    "RectangleScores": "segments.scores",
    "Segments": "segments.result",
    "Squares": "squares.result",
    "VanishingPoints": "groups.vanishing.result",
    "compare_segments": "segments.compare",
    "declutter": "generative.declutter",
    "decode": "generative.codec",
    "detect_alignments": "alignments.detect",
    "detect_boundaries": "curves.boundaries",
    "detect_clusters": "points.detect",
    "detect_continuations": "curves.continuations",
    "detect_edges": "curves.edges",
    "detect_modes": "groups.histograms.detect",
    "detect_point_alignments": "points.alignments.detect",
    "detect_segments": "segments.detect",
    "detect_squares": "squares.detect",
    "detect_vanishing_points": "groups.vanishing.detect",
    "draw_detections": "plot.draw",
    "draw_segments": "plot.draw",
    "draw_vanishing_points": "plot.vanishing",
    "encode": "generative.codec",
    "generate": "generative.generate",
    "inverse_binomial_tail": "probability.tails",
    "level_lines": "curves.lines",
    "log10_binomial_tail": "probability.tails",
    "mode_law": "groups.histograms.laws",
    "open_image": "io.lazy",
    "orientation_field": "core.field",
    "orientation_law": "generative.laws",
    "plot_clusters": "plot.axes",
    "plot_detections": "plot.axes",
    "plot_modes": "plot.mode_axes",
    "plot_point_alignments": "plot.axes",
    "plot_segments": "plot.axes",
    "plot_vanishing_points": "plot.vanishing",
    "point_law": "points.laws",
    "quantize": "groups.histograms.quantize",
    "read_georeference": "io.georeference",
    "read_image": "io.read",
    "read_points": "io.points",
    "reconstruct": "generative.reconstruction",
    "resolve_conflicts": "groups.conflicts",
    "score_rectangles": "segments.scores",
    "segment_histogram": "groups.histograms.segmentation",
    "set_threads": "backend.devices",
    "write_detections": "io.detections",
    "write_image": "io.write",
    "write_segments": "io.detections",
    "write_vanishing_points": "io.vanishing",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
