"""Detected vanishing points."""

from dataclasses import dataclass
from typing import Any

from numpy.typing import ArrayLike

from gpu_acontrario.backend.devices import cpu, home, move
from gpu_acontrario.backend.kernels import Array
from gpu_acontrario.core import options
from gpu_acontrario.core.ragged import Ragged
from gpu_acontrario.core.result import Result


@dataclass(frozen=True, eq=False, repr=False)
class VanishingPoints(Result):
    """Vanishing points, most meaningful first. Slice or mask it to select some.

    Attributes
    ----------
    log10_nfa : (k,) float64
        Decimal logarithm of the Number of False Alarms.
    points : (k, 3) float64
        Homogeneous image coordinates: (x, y, 1) in pixels, or, for a point at infinity,
        (x, y, 0) with a unit direction.
    members : sequence of int64 arrays
        For each point, the rows of the segments that aim at it, in rising order. No segment
        belongs to two points.
    member_endpoints : sequence of (n, 4) float64 arrays
        The x1, y1, x2, y2 of those segments.
    image_shape : tuple of int
    epsilon : float
    """

    points: Array
    members: Ragged
    member_endpoints: Ragged
    image_shape: tuple[int, int]
    epsilon: float

    @property
    def n_members(self) -> Array:
        """(k,) int64: the number of segments of each point."""
        return self.members.stops - self.members.starts

    def directions(self, focal_length: float, principal_point: ArrayLike | None = None) -> Array:
        """Give the direction in space of each point's lines, for a pinhole camera.

        Parameters
        ----------
        focal_length : float
            In pixels.
        principal_point : (x, y), optional
            By default the centre of the image.

        Returns
        -------
        (k, 3) float64
            Unit vectors, with x to the right, y downwards and z away from the camera.
        """
        focal_length = options.positive("focal_length", focal_length)
        xp = home(self.points).xp
        if principal_point is None:
            principal_point = [(side - 1) / 2 for side in reversed(self.image_shape)]
        centre = xp.asarray(principal_point, float)
        if centre.shape != (2,) or not xp.isfinite(centre).all():
            raise ValueError(f"principal_point must be (x, y), got {principal_point!r}.")
        w = self.points[:, 2:]
        rays = xp.hstack([self.points[:, :2] - w * centre, w * focal_length])
        return rays / xp.sqrt((rays * rays).sum(axis=1, keepdims=True))

    def __repr__(self) -> str:
        height, width = self.image_shape
        where = f"of a {width} x {height} image, epsilon {self.epsilon:g}"
        return f"<VanishingPoints: {len(self)} {where}>"


def points_on_host(found: Any) -> VanishingPoints:
    """Check a result, and bring it to the host."""
    if not isinstance(found, VanishingPoints):
        raise TypeError(f"found must be a VanishingPoints result, got {type(found).__name__}.")
    return move(found, cpu())
