"""Kernels that draw angles. Random numbers are keyed on the pixel."""

from typing import NamedTuple

import numpy as np

from gpu_acontrario.backend.kernels import Array, helper, i64, kernel, lanes, u32, u64
from gpu_acontrario.backend.protocol import Backend
from gpu_acontrario.core.codes import (
    TURN,
    count_of_aligned,
    first_aligned,
    radians_of,
    tolerance_of,
)
from gpu_acontrario.generative.territories import Territories
from gpu_acontrario.probability.binomial import draw_between
from gpu_acontrario.probability.random import fine_uniform, random_bits
from gpu_acontrario.segments.candidates import load_rectangle
from gpu_acontrario.segments.rectangle import column_range

LOTS = 2**32


class Constraints(NamedTuple):
    """What a law asks of each detection."""

    independent: int
    p: float
    chance: Array
    n: Array  # owned pixels on the working grid, and the aligned ones
    k: Array


@helper
def count_to_reach(law: Constraints, i: int, n: int) -> int:
    """The observed count, scaled to a grid on which the detection owns `n` pixels."""
    return -(-i64(law.k[i]) * n // max(i64(law.n[i]), 1))


@helper
def noise_angle(bits: int) -> int:
    """The stored angle of a pixel that nobody owns."""
    return i64(bits >> u64(48))


@helper
def lot_of(bits: int) -> int:
    """Which of LOTS a pixel has drawn. The lowest are aligned with their owner."""
    return i64(bits & u64(LOTS - 1))


@helper
def owned_angle(bits: int, direction: int, tolerance: int, aligned: bool) -> int:
    """A stored angle that is aligned with a direction, or that is not."""
    window = count_of_aligned(tolerance)
    offset, size = (0, window) if aligned else (window, TURN - window)
    step = i64((bits >> u64(32)) * u64(u32(size)) >> u64(32))
    return first_aligned(direction, tolerance) + offset + step


def draw_angles(
    backend: Backend, law: Constraints, territories: Territories, key: np.uint64, urns: Array
) -> Array:
    """Give float32 radians. Under P and Q, this takes from the urns."""
    angle = backend.xp.empty(territories.ownership.owners.shape, np.float32)
    backend.launch(_draw_noise, len(angle), key, angle)
    backend.launch(_draw_detections, len(law.chance), law, territories, key, urns, angle)
    return angle


@kernel(crew="team", grain=16)
def _draw_noise(y: int, key: int, angle: Array) -> None:
    width = angle.shape[1]
    for x in lanes(width):
        angle[y, x] = radians_of(noise_angle(random_bits(key, y * width + i64(x))))


@helper
def _draw_count(law: Constraints, i: int, n: int, key: int) -> int:
    """Draw how many of its `n` pixels are aligned, under P or Q."""
    k = count_to_reach(law, i, n)
    reached = k == 0 or fine_uniform(key, -2 - 2 * i) < law.chance[i]  # no pixel's position
    low, high = (k, n) if reached else (0, k - 1)
    return draw_between(n, law.p, low, high, fine_uniform(key, -3 - 2 * i))


def fill_urns(backend: Backend, law: Constraints, pixels: Array, key: np.uint64) -> Array:
    """Under P and Q, give each detection's aligned pixels and all its pixels, yet to be drawn."""
    urns = backend.xp.empty((len(pixels), 2), np.int64)
    backend.launch(_fill_urns, len(urns), law, pixels, key, urns)
    return urns


@kernel(grain=16)
def _fill_urns(i: int, law: Constraints, pixels: Array, key: int, urns: Array) -> None:
    urns[i, 0], urns[i, 1] = _draw_count(law, i, i64(pixels[i]), key), pixels[i]


@kernel(grain=16)
def _draw_detections(
    i: int, law: Constraints, territories: Territories, key: int, urns: Array, angle: Array
) -> None:
    """Redraw the pixels that a detection owns, among the angles that the detector can store."""
    (placed, owners), tolerance = territories.ownership, tolerance_of(law.p)
    width = angle.shape[1]
    # Under P and Q each pixel takes its chance of the aligned ones left: an even choice of them.
    wanted, left = law.chance[i], 1.0
    if not law.independent:
        wanted, left = float(urns[i, 0]), float(urns[i, 1])
    spent = 0.0 if law.independent else 1.0
    for rectangle in range(territories.first[i], territories.first[i + 1]):
        record = placed[u64(rectangle)]
        r, direction = load_rectangle(record), record.direction
        for y in range(record.top, record.bottom):
            start, stop = column_range(r, y, width)
            for x in range(start, stop):
                if owners[u64(y), u64(x)] == rectangle:
                    bits = random_bits(key, y * width + x)
                    aligned = lot_of(bits) * (1 / LOTS) * left < wanted
                    wanted, left = wanted - spent * aligned, left - spent
                    angle[u64(y), u64(x)] = radians_of(
                        owned_angle(bits, direction, tolerance, aligned)
                    )
    if not law.independent:
        urns[i, 0], urns[i, 1] = i64(wanted), i64(left)
