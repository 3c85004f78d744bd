"""Laws on orientation fields that keep or erase line segments, and curves with them."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gpu_acontrario.backend.devices import compute, home, move
from gpu_acontrario.backend.kernels import Array, kernel
from gpu_acontrario.backend.protocol import Backend, Device
from gpu_acontrario.core import options
from gpu_acontrario.core.law import Law, log_eta
from gpu_acontrario.core.scaling import scaled_shape
from gpu_acontrario.core.seam import chunked
from gpu_acontrario.curves.chords import cut
from gpu_acontrario.curves.result import Curves
from gpu_acontrario.generative import amplitudes, background
from gpu_acontrario.generative.curves_option import check_curves, refuse_curves
from gpu_acontrario.generative.draws import Draw
from gpu_acontrario.generative.rendering import check_rendering, render
from gpu_acontrario.generative.sampling import Constraints
from gpu_acontrario.generative.territories import (
    STEP,
    HeldCurves,
    Territories,
    sizes,
    territories_of,
)
from gpu_acontrario.groups.arcs import are_arcs
from gpu_acontrario.probability.binomial import inverse_tail, log_tail
from gpu_acontrario.probability.elementary import exp
from gpu_acontrario.probability.random import Seed, draw_key
from gpu_acontrario.segments.result import Segments
from gpu_acontrario.segments.scores import as_column, as_rectangles

_KNOWN = 192  # pixels


@dataclass(frozen=True, eq=False, repr=False)
class OrientationLaw(Law):
    """A law on level-line angles, uniform outside the detections. See `orientation_law`.

    Its methods take `device` as `detect_segments` does. Their arrays live where the segments do.

    Attributes
    ----------
    kind : {"Q0", "P0", "Q", "P"}
    segments : Segments
        Those given, less any that are chords of the curves.
    chance : (m,) float64
        For each segment, then each curve. Under P0 and Q0, that one of its pixels is aligned.
        Under P and Q, that it has at least as many aligned pixels as were observed.
    curves : Boundaries, Edges, Continuations or None
    """

    segments: Segments
    chance: Array
    _held: HeldCurves | None = None

    @property
    def curves(self) -> Curves | None:
        return None if self._held is None else self._held.curves

    def sample(
        self, *, rng: Seed = None, grid: str = "image", device: Device | None = None
    ) -> Array:
        """Draw a float32 field of angles in [-pi, pi], in steps of 1/65536 of a turn.

        Parameters
        ----------
        rng : int, Generator or None
            One seed gives one sample on any device.
        grid : {"image", "working"}
            The size of the image, or of the field on which the segments were found. Entropy and
            NFA refer to the latter; `OrientationField.from_angles`, with the segments'
            `image_shape` and `scale`, puts it back in the image's coordinates.
        """
        options.choice("grid", grid, ("image", "working"))
        scale = self.segments.scale if grid == "working" else 1.0
        return self._drawn(
            device, rng, lambda b, draw: draw.angles(b, draw.territories(b, scale))[0]
        )

    def amplitude(
        self, kind: str = "segments", *, rng: Seed = None, device: Device | None = None
    ) -> Array:
        """Give float32 gradient lengths at the size of the image, for `reconstruct`.

        Parameters
        ----------
        kind : {"segments", "contrast", "constant", "random"}
            100 in the detections and 1 elsewhere; in each what gives it its measured contrast,
            in grey levels; 1; or uniform from 0 to 1. With the first two, a curve that replaces a
            segment gets enough to make the same step.
        rng : int, Generator or None
            For "random". Amplitudes and angles from one seed are independent.
        """
        options.choice("kind", kind, amplitudes.KINDS)
        return self._drawn(
            device, rng, lambda b, draw: draw.amplitudes(b, draw.territories(b), kind)
        )

    def image(
        self,
        *,
        amplitude: str = "segments",
        boundary: str = "mirror",
        rng: Seed = None,
        device: Device | None = None,
    ) -> Array:
        """Draw a field and make a float32 image in [0, 1] of it. See `generate`."""
        check_rendering(amplitude, boundary)
        return self._drawn(device, rng, lambda b, draw: render(b, draw, amplitude, boundary))

    def lazy_image(
        self,
        *,
        amplitude: str = "segments",
        boundary: str = "mirror",
        rng: Seed = None,
        device: Device | None = None,
    ) -> Any:
        """Give the same as `image`, to within 1e-4, as a Dask array of any size.

        The call makes one pass over the field on Dask's scheduler. Each chunk, a band of whole
        rows, can then be computed alone.
        """
        check_rendering(amplitude, boundary)
        refuse_curves(self.curves)
        return chunked("generate").lazy_image(
            draw_of(self, draw_key(rng)), amplitude, boundary, device
        )

    def log10_nfa(
        self,
        endpoints: ArrayLike | None = None,
        width: ArrayLike | None = None,
        n_aligned: ArrayLike | None = None,
        *,
        device: Device | None = None,
    ) -> Array:
        """Give the NFA of rectangles, with this law as the background instead of noise.

        With no arguments, score each segment, then each curve, on the pixels that it owns.

        Parameters
        ----------
        endpoints, width
            Any rectangles, as for `score_rectangles`.
        n_aligned : int or array of shape (m,)
            The count to reach in each, on the working grid and at the detector's tolerance.

        Returns
        -------
        (m,) float64
            Exact. The time is quadratic in the pixels that a rectangle shares with detections;
            one that would take about a minute is refused at once.
        """
        if endpoints is None and width is None and n_aligned is None:
            return self._on(device, OrientationLaw._own_log10_nfa)
        ends, widths = as_rectangles(endpoints, width)
        counts = as_column("n_aligned", n_aligned, len(ends))
        if not ((counts >= 0) & (counts < 2**31) & (counts % 1 == 0)).all():
            raise ValueError("n_aligned must be whole numbers, 0 or more.")

        def job(law: OrientationLaw, backend: Backend) -> Array:
            queries = background.Queries(*map(backend.asarray, (ends, widths, counts)))
            s, territories = law.segments, law._territories(backend)
            tails = background.log10_tails(
                backend, law._constraints(), territories, s.scale, queries
            )
            return tails + s.log10_n_tests

        return self._on(device, job)

    def information(self, *, device: Device | None = None) -> float:
        """Give the entropy that the detections take from a uniform working field, in nats."""
        return self._on(
            device,
            lambda law, b: background.information(b, law._constraints(), law._territories(b)),
        )

    def __repr__(self) -> str:
        curves = "" if self.curves is None else f" and {len(self.curves)} curves"
        return f"<OrientationLaw {self.kind} of {len(self.segments)} segments{curves}>"

    def _uniform_entropy(self) -> float:
        shape = scaled_shape(self.segments.image_shape, self.segments.scale)
        return math.prod(shape) * math.log(2 * math.pi)

    def _on[T](self, device: Device | None, job: "Callable[[OrientationLaw, Backend], T]") -> T:
        return compute(lambda backend: job(move(self, backend), backend), device, like=self.chance)

    def _drawn(
        self, device: Device | None, rng: Seed, job: Callable[[Backend, Draw], Array]
    ) -> Array:
        key = draw_key(rng)
        return self._on(device, lambda law, backend: job(backend, draw_of(law, key)))

    def _own_log10_nfa(self, backend: Backend) -> Array:
        log10_nfa, count = background.own_tails(backend, self._constraints()), len(self.segments)
        log10_nfa[:count] += self.segments.log10_n_tests
        if self.curves is not None:
            log10_nfa[count:] += self.curves.log10_n_tests
        return log10_nfa

    def _constraints(self) -> Constraints:
        s, more = self.segments, [] if self._held is None else [self._held.n_owned]
        n, k = (home(own).xp.concatenate([own, *more]) for own in (s.n_owned, s.n_owned_aligned))
        return Constraints(int(self.independent), s.tolerance / math.pi, self.chance, n, k)

    def _territories(self, backend: Backend) -> Territories:
        return territories_of(backend, self.segments, self.curves, self.segments.scale)


def draw_of(law: OrientationLaw, key: np.uint64) -> Draw:
    """Give the draw that a random key stands for."""
    return Draw(law.segments, law._held if law.curves else None, law._constraints(), key)


def orientation_law(
    segments: Segments,
    kind: str = "Q0",
    *,
    curves: Curves | None = None,
    device: Device | None = None,
) -> OrientationLaw:
    """Give the most random law on orientation fields that reproduces, or erases, some segments.

    Parameters
    ----------
    segments : Segments
        From `detect_segments`, or any selection of them.
    kind : {"Q0", "P0", "Q", "P"}
        Q0 and Q reproduce: each segment has its observed count of aligned pixels, or more, half
        the time. P0 and P erase: that is just likely enough for no segment to be meaningful.
        Pixels are independent under Q0 and P0. A sample of Q has each segment whole or not at
        all, and one of P looks like noise. A pixel in several rectangles counts only for the most
        meaningful.
    curves : Boundaries, Edges or Continuations, optional
        Curves of the same image, to hold as well. The count of each is all its pixels, aligned
        with its tangent. A segment that is only a chord of one is left out; the others keep their
        pixels. This is our extension of the paper.
    device : {"auto", "cpu", "cuda"}, optional
        Where to compute.

    Returns
    -------
    OrientationLaw
        Small, with no array of the image's size. Sampling it does not repeat the detection.

    References
    ----------
    Desolneux, "When the a contrario approach becomes generative", Propositions 3 and 4.

    Examples
    --------
    >>> import gpu_acontrario as ac
    >>> square = np.pad(np.full((64, 64), 255, np.uint8), 32)
    >>> law = orientation_law(ac.detect_segments(square), "Q0")
    >>> law.sample(rng=0).shape, law.image(rng=0).shape
    ((128, 128), (128, 128))
    """
    if not isinstance(segments, Segments):
        raise TypeError(f"segments must come from detect_segments, got {type(segments).__name__}.")
    check_curves(curves, segments.image_shape)
    return compute(
        lambda backend: fit_law(backend, move(segments, backend), move(curves, backend), kind),
        device,
        like=segments.endpoints,
    )


def fit_law(
    backend: Backend, segments: Segments, curves: Curves | None, kind: str
) -> OrientationLaw:
    """`orientation_law` for detections that are on this backend."""
    floor = curve_floor = log_eta(kind, segments.epsilon, segments.log10_n_tests)
    count, held = len(segments), None
    if curves is not None:
        curve_floor = log_eta(kind, curves.epsilon, curves.log10_n_tests)
        yields = are_arcs(backend, segments, cut(backend, curves, STEP))
        segments, arcs = segments[~yields], segments[yields]
        count = len(segments) + len(curves)
        territories = territories_of(backend, segments, curves, segments.scale)
        held = HeldCurves(curves, sizes(backend, territories, len(segments), count), arcs)
    law = OrientationLaw(kind, segments, backend.xp.empty(count), held)
    known = backend.memo(("chances", law.independent, floor, segments.tolerance), (_KNOWN, _KNOWN))
    backend.launch(_fit, count, len(segments), floor, curve_floor, law._constraints(), known)
    return law


@kernel(grain=64)
def _fit(
    i: int,
    n_segments: int,
    segment_floor: float,
    curve_floor: float,
    law: Constraints,
    known: Array,
) -> None:
    """Short segments have the same counts again and again, so their chances are `known`."""
    floor, n, k = segment_floor if i < n_segments else curve_floor, law.n[i], law.k[i]
    short = i < n_segments and 0 <= k <= n < len(known)
    chance = known[n, k] if short else 0.0
    if chance == 0:
        if law.independent:
            chance = max(law.p, inverse_tail(float(n), float(k), floor))
        else:
            chance = exp(max(floor, log_tail(float(n), float(k), law.p)))
        if short:
            known[n, k] = chance
    law.chance[i] = chance
