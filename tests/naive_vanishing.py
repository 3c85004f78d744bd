"""The tiles of Almansa, Desolneux and Vamech, one by one, and random scenes to search."""

import itertools
import math

import numpy as np
from scipy.optimize import brentq

SHAPE = 480, 640
CENTRE = np.array([319.5, 239.5])
RADIUS = 400
FOCAL = 675


def radii(s):
    """Where the rings start. The last one has no end."""
    t = math.pi / s
    gain = 4 * math.sin(t) - 2 * t

    def f(b):
        return b + 1 / math.cos(b) - math.tan(b)

    goals = np.arange(1 + gain, math.pi / 2, gain)
    return [1, *(1 / math.cos(brentq(lambda b, g=g: f(b) - g, 0, 1.5707963)) for g in goals)]


def counts(ends, s):
    """For each tile in the library's order, the lines through these (n, 4) ends that meet it."""
    a, b = ends[:, 0] + 1j * ends[:, 1], ends[:, 2] + 1j * ends[:, 3]
    along = (b - a) / abs(b - a)
    foot = a - (a / along).real * along
    t, found = math.pi / s, []
    side = 2 * math.sin(t)
    for y in side * np.arange(-s, s + 1):
        for x in side * np.arange(-s, s + 1):
            if math.hypot(max(abs(x) - side / 2, 0), max(abs(y) - side / 2, 0)) < 1:
                corners = complex(x, y) + side / 2 * np.array(
                    [[1 + 1j], [1 - 1j], [-1 + 1j], [-1 - 1j]]
                )
                left = ((corners - foot) / along).imag > 0
                found.append(np.sum(left.any(axis=0) & ~left.all(axis=0)))
    cuts = [*radii(s), 1e12]
    for inner, outer in itertools.pairwise(cuts):
        reach = [np.sqrt(r * r - abs(foot) ** 2) * [[1], [-1]] for r in (inner, outer)]
        for sector in range(s):
            # Each half of a line crosses the ring once, and turns by less than a right angle.
            u, v = (np.angle((foot + d * along) * np.exp(-2j * t * sector)) for d in reach)
            met = (np.minimum(u, v) <= t) & (np.maximum(u, v) >= -t) & (abs(u - v) < math.pi)
            found.append(np.sum(met.any(axis=0)))
    return np.array(found)


def unit_chords(n, rng):
    """Uniform among the lines that meet the unit disc."""
    normal, offset = np.exp(2j * np.pi * rng.random(n)), rng.random(n)
    half = 1j * np.sqrt(1 - offset**2)
    return np.column_stack([normal * (offset - half), normal * (offset + half)]).view(float)


def chords(n, rng):
    return unit_chords(n, rng) * RADIUS + np.tile(CENTRE, 2)


def clipped_chords(n, rng):
    """Uniform among the lines that meet the image, from border to border."""
    start, stop = np.hsplit(chords(n, rng), 2)
    step = stop - start
    enter, leave = np.sort([-start / step, (2 * CENTRE - start) / step], axis=0)
    enter, leave = enter.max(axis=1, keepdims=True), leave.min(axis=1, keepdims=True)
    return np.hstack([start + enter * step, start + leave * step])[(enter < leave).ravel()]


def sticks(n, rng, lengths=(10, 60), box=SHAPE):
    """Uniform middles and directions."""
    middles = rng.random((n, 2)) * box[::-1]
    return _about(middles, rng.normal(size=(n, 2)), rng.uniform(*lengths, (n, 1)))


def pencil(point, n, rng, lengths=(30, 150)):
    """Segments all over the image that aim at a homogeneous point."""
    middles = rng.random((n, 2)) * SHAPE[::-1]
    towards = np.subtract(point[:2], point[2] * middles)
    return _about(middles, towards, rng.uniform(*lengths, (n, 1)))


def manhattan(n, strays, noise, rng):
    """Three orthogonal directions with n segments each, seen by a camera turned at random."""
    axes = np.linalg.qr(rng.normal(size=(3, 3)))[0]
    pencils = [pencil([*(FOCAL * axis[:2] + axis[2] * CENTRE), axis[2]], n, rng) for axis in axes]
    ends = np.vstack([*pencils, sticks(strays, rng, (30, 150))])
    return ends + rng.normal(0, noise, ends.shape), axes


def dashes(n_lines, n_pieces, noise, rng):
    """Random lines, each in many pieces."""
    start, stop = np.hsplit(chords(n_lines, rng), 2)
    places = np.arange(n_pieces)[:, None, None] / n_pieces
    first = start + places * (stop - start)
    ends = np.dstack([first, first + 0.8 * (stop - start) / n_pieces]).reshape(-1, 4)
    return ends + rng.normal(0, noise, ends.shape)


def _about(middles, directions, lengths):
    half = directions / np.linalg.norm(directions, axis=1, keepdims=True) * lengths / 2
    return np.hstack([middles - half, middles + half])
