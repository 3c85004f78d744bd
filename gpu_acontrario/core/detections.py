"""What image detectors share: what files and drawings need, and what is kept."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Literal, get_args

import numpy as np

from gpu_acontrario.backend.devices import cpu, home, move
from gpu_acontrario.backend.kernels import Array
from gpu_acontrario.core.result import Result

type Keep = Literal["exclusive", "maximal", "meaningful"]
KEEPS = get_args(Keep.__value__)
ROUNDING = 1e-12  # bounds the relative error of a log probability
_MOST_LISTED = 2**22


class Detections(Result):
    """Structures found in an image. Each is drawn as one polyline of `curves`.

    A subclass is a dataclass with `image_shape`, `epsilon`, `log10_n_tests` and `curves`.
    """

    # Files give `endpoints` or `boxes` if there are any, and else every point of `curves`.
    _measures: ClassVar[tuple[str, ...]] = ()  # the arrays that files add to those and the NFA
    _settings: ClassVar[tuple[str, ...]] = ()  # the context that JSON adds

    image_shape: tuple[int, int]
    epsilon: float
    log10_n_tests: float

    if TYPE_CHECKING:  # a real property would become the default of a field with this name

        @property
        def curves(self) -> Sequence[Array]:
            """An (n, 2) array of (x, y) for each row. A closed one ends with its first point."""

    def __repr__(self) -> str:
        name, (height, width) = type(self).__name__, self.image_shape
        return f"<{name}: {len(self)} in a {width} x {height} image, epsilon {self.epsilon:g}>"


class Straight(Detections):
    """Detections that are oriented pieces of straight lines."""

    endpoints: Array  # (m, 4): x1, y1, x2, y2

    @property
    def curves(self) -> Array:
        """(m, 2, 2): the end points as polylines."""
        return self.endpoints.reshape(-1, 2, 2)

    @property
    def length(self) -> Array:
        """(m,) distances between the end points, in pixels."""
        return home(self.endpoints).xp.hypot(*self._steps())

    @property
    def angle(self) -> Array:
        """(m,) directions in radians, in [-pi, pi], turning from x towards y."""
        return home(self.endpoints).xp.arctan2(*reversed(self._steps()))

    def _steps(self) -> tuple[Array, Array]:
        ends = self.endpoints
        return ends[:, 2] - ends[:, 0], ends[:, 3] - ends[:, 1]


def log_goal(epsilon: float, n_tests: float) -> float:
    """The log probability below which an event is meaningful. An NFA of exactly epsilon is not."""
    goal = math.log(epsilon) - math.log(n_tests)
    return goal - ROUNDING * abs(goal)


def check_listable(count: int, plural: str) -> None:
    """Refuse to list all meaningful events where they would exhaust the memory."""
    if count > _MOST_LISTED:
        raise ValueError(
            f"The image has {count:,} meaningful {plural}, over the limit of 2**22. "
            "Keep the maximal ones, or lower epsilon."
        )


def on_host(found: Any, name: str = "found") -> Detections:
    """Check the result of an image detector, and bring it to the host."""
    if not isinstance(found, Detections):
        raise TypeError(f"{name} must be an image detector's result, got {type(found).__name__}.")
    return move(found, cpu())


def joined(curves: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Give the points of all polylines in one (n, 2) float64 array, and how many each has."""
    if isinstance(curves, np.ndarray):
        return curves.reshape(-1, 2), np.full(len(curves), curves.shape[1])
    curves = list(curves)
    return np.concatenate([np.empty((0, 2)), *curves]), np.array([len(c) for c in curves], int)
