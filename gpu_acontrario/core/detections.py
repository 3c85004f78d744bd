"""What the results of image detectors share, which is all that files and drawings need."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from gpu_acontrario.backend.devices import cpu, move
from gpu_acontrario.backend.kernels import Array
from gpu_acontrario.core.result import Result


class Detections(Result):
    """Structures found in an image. Each is drawn as one polyline of `curves`.

    A subclass is a dataclass with `image_shape`, `epsilon`, `log10_n_tests` and `curves`.
    """

    # Files give `endpoints` or `boxes` if there are any, and else every point of `curves`.
    _measures: ClassVar[tuple[str, ...]] = ()  # the arrays that files add to those and the NFA
    _settings: ClassVar[tuple[str, ...]] = ()  # the context that JSON adds

    image_shape: tuple[int, int]
    epsilon: float

    if TYPE_CHECKING:  # a real property would become the default of a field with this name

        @property
        def curves(self) -> Sequence[Array]:
            """An (n, 2) array of (x, y) for each row. A closed one ends with its first point."""

    def __repr__(self) -> str:
        name, (height, width) = type(self).__name__, self.image_shape
        return f"<{name}: {len(self)} in a {width} x {height} image, epsilon {self.epsilon:g}>"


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
