"""Level lines, and the curves detected among them."""

from dataclasses import dataclass

from gpu_acontrario.backend.kernels import Array
from gpu_acontrario.core.detections import Detections
from gpu_acontrario.core.ragged import Ragged


class Polylines(Ragged):
    """A sequence of (n, 2) float64 arrays of (x, y), which are views of one array of `points`."""

    @property
    def points(self) -> Array:
        return self.values


@dataclass(frozen=True, eq=False, repr=False)
class LevelLines:
    """All the level lines of an image, by rising level, and their inclusion tree.

    Attributes
    ----------
    curves, level, length, closed, area, centroid
        As in `Boundaries`.
    parent : (m,) int32
        The row of the smallest closed line around each line, or -1.
    """

    curves: Polylines
    level: Array
    length: Array
    closed: Array
    area: Array
    centroid: Array
    parent: Array

    def __len__(self) -> int:
        return len(self.level)

    def __repr__(self) -> str:
        return f"<LevelLines: {len(self)}, of which {int(self.closed.sum())} closed>"


@dataclass(frozen=True, eq=False, repr=False)
class Curves(Detections):
    """Level lines or pieces of them, most meaningful first. Slice or mask it to select some.

    Attributes
    ----------
    log10_nfa : (m,) float64
        Decimal logarithm of the Number of False Alarms.
    curves : sequence of (n, 2) float64 arrays
        Points (x, y), with pixel centres at integers. Walking along a curve on the screen, the
        darker side is on the right. A closed one ends with its first point.
    level : (m,) float32
        The grey level of the line, from 0 to 255.
    length : (m,) float64
        In pixels.
    closed : (m,) bool
    image_shape : tuple of int
    level_step, epsilon, log10_n_tests
        The detector's settings, and the number of tests that each NFA accounts for.
    """

    curves: Polylines
    level: Array
    length: Array
    closed: Array
    image_shape: tuple[int, int]
    level_step: int
    epsilon: float
    log10_n_tests: float

    _settings = ("level_step",)


@dataclass(frozen=True, eq=False, repr=False)
class Boundaries(Curves):
    """Whole level lines that are well contrasted everywhere. See also `Curves`.

    Attributes
    ----------
    contrast : (m,) float64
        The least gradient norm along the line, in grey levels per pixel.
    area : (m,) float64
        Inside a closed line, in pixels. NaN for a line that ends at the frame or at no-data.
    centroid : (m, 2) float64
        The (x, y) of that area, or NaN.
    """

    contrast: Array
    area: Array
    centroid: Array

    _measures = "level", "length", "closed", "contrast", "area", "centroid"


@dataclass(frozen=True, eq=False, repr=False)
class Edges(Curves):
    """Well contrasted pieces of level lines. See also `Curves`.

    Attributes
    ----------
    contrast : (m,) float64
        The gradient norm is at least this along the piece, in grey levels per pixel.
    """

    contrast: Array

    _measures = "level", "length", "closed", "contrast"


@dataclass(frozen=True, eq=False, repr=False)
class Continuations(Curves):
    """Smooth pieces of level lines. See also `Curves`.

    Attributes
    ----------
    turn : (m,) float64
        The piece turns by at most this from one sample to the next, in radians.
    """

    turn: Array

    _measures = "level", "length", "closed", "turn"
