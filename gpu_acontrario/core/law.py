"""What all generative laws share."""

import abc
import math
from dataclasses import dataclass

from gpu_acontrario.backend.kernels import Array
from gpu_acontrario.backend.protocol import Device
from gpu_acontrario.core import options
from gpu_acontrario.probability.elementary import LN10
from gpu_acontrario.probability.random import Seed

KINDS = "Q0", "P0", "Q", "P"


@dataclass(frozen=True, eq=False, repr=False)
class Law(abc.ABC):
    """The law of largest entropy among those that erase, or that reproduce, some detections.

    Attributes
    ----------
    kind : {"Q0", "P0", "Q", "P"}
        Under P and P0 no detection is meaningful any more. Under Q and Q0 each reaches its
        observed count half the time. With a 0, pixels or points are independent. A segment
        counts only the pixels that no more meaningful one holds.
    """

    kind: str

    @property
    def independent(self) -> bool:
        """Whether pixels or points are drawn independently of each other."""
        return self.kind.endswith("0")

    @property
    def exact(self) -> bool:
        """False if samples and figures are approximations."""
        return True

    @abc.abstractmethod
    def sample(self, *, rng: Seed = None, device: Device | None = None) -> Array:
        """Draw once. One seed gives one sample on any device."""

    @abc.abstractmethod
    def log10_nfa(self) -> Array:
        """Give the NFA of what was observed, with this law as the background."""

    @abc.abstractmethod
    def information(self, *, device: Device | None = None) -> float:
        """Give the entropy that the detections take from the uniform law, in nats."""

    def entropy(self, *, device: Device | None = None) -> float:
        """Give the differential entropy of one sample, in nats."""
        return self._uniform_entropy() - self.information(device=device)

    @abc.abstractmethod
    def _uniform_entropy(self) -> float: ...


def log_eta(kind: str, epsilon: float, log10_n_tests: float) -> float:
    """The natural logarithm of the least chance that this kind of law gives each detection."""
    options.choice("kind", kind, KINDS)
    erasing = math.log(epsilon) - LN10 * log10_n_tests
    return min(erasing, math.log(0.5)) if kind.startswith("P") else math.log(0.5)
