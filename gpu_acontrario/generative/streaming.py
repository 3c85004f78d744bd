"""A field of independent pixels, drawn a row at a time straight into the solver's source.

This is `sampling`, `amplitudes` and `divergence` in one pass, with no image of owners, angles or
amplitudes: a pixel's draw depends only on its position and its owner, so each rectangle can simply
be drawn over the less meaningful ones.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from gpu_acontrario.backend.kernels import (
    Array,
    barrier,
    f32,
    helper,
    i64,
    kernel,
    lanes,
    u64,
)
from gpu_acontrario.backend.protocol import Backend
from gpu_acontrario.core.codes import TURN, tolerance_of
from gpu_acontrario.generative.divergence import block_at, room_for_gradients, write_row
from gpu_acontrario.generative.sampling import LOTS, Constraints, lot_of, noise_angle, owned_angle
from gpu_acontrario.probability.elementary import cos_sin_of_turns
from gpu_acontrario.probability.random import random_bits
from gpu_acontrario.segments.bands import Visits, visitor
from gpu_acontrario.segments.candidates import load_rectangle
from gpu_acontrario.segments.ownership import NOBODY, rank_in_bands, visits_of_row
from gpu_acontrario.segments.rectangle import column_range
from gpu_acontrario.segments.result import Segments


class _Field(NamedTuple):
    placed: Array
    visits: Visits
    chance: Array
    by_owner: Array
    p: float
    key: Any  # uint64


def streamed_source(
    backend: Backend,
    segments: Segments,
    law: Constraints,
    by_owner: Array,
    key: np.uint64,
    boundary: str,
) -> Array:
    """Give the source of one channel, under P0 or Q0, with the amplitudes of `by_owner`."""
    s, (height, width) = segments, segments.image_shape
    placed, visits = rank_in_bands(backend, s.endpoints, s.width, s.log10_nfa, 1.0, height)
    field = _Field(placed, visits, law.chance, by_owner, law.p, key)
    source = backend.xp.empty((height, 1, width), np.float32)
    backend.launch(
        *(_stream, len(visits.starts) - 1, field, int(boundary == "periodic"), source),
        scratch=[(width, np.int16), (width, np.float32), room_for_gradients(width)],
    )
    return source


@helper
def _draw_row(field: _Field, y: int, angle: Array, amplitude: Array) -> None:
    visits, width, tolerance = field.visits, len(angle), tolerance_of(field.p)
    (start, stop), faint = visits_of_row(visits, y), field.by_owner[0]
    for x in lanes(width):
        angle[x], amplitude[x] = noise_angle(random_bits(field.key, y * width + i64(x))), faint
    for position in range(stop - 1, start - 1, -1):
        i = visitor(visits, position)
        record = field.placed[u64(i)]
        if record.top <= y < record.bottom:
            left, right = column_range(load_rectangle(record), y, width)
            winning = i64(math.ceil(field.chance[u64(i)] * LOTS))
            direction, strength = record.direction, field.by_owner[u64(i - NOBODY)]
            barrier()
            for step in lanes(right - left):
                x = u64(left) + step
                bits = random_bits(field.key, y * width + i64(x))
                angle[x] = owned_angle(bits, direction, tolerance, lot_of(bits) < winning)
                amplitude[x] = strength
    barrier()


@kernel(crew="team")
def _stream(
    band: int,
    field: _Field,
    periodic: int,
    source: Array,
    angle: Array,
    amplitude: Array,
    gradients: Array,
) -> None:
    height, top = len(source), band * field.visits.rows
    for y in range(top - 1, min(top + field.visits.rows, height)):
        (row, weight), out = block_at(y, height, periodic), gradients[y & 1]
        _draw_row(field, row, angle, amplitude)
        for x in lanes(len(angle)):
            cos, sin = cos_sin_of_turns(f32(angle[x]) * f32(1 / TURN))
            length = amplitude[x]
            out[0, x + u64(1)], out[1, x + u64(1)] = length * sin, -weight * length * cos
        write_row(gradients, y, top, periodic, source)
