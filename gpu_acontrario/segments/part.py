"""The codes that a device holds: those of a whole field, or of a box of one."""

from typing import NamedTuple

from gpu_acontrario.backend.kernels import Array, helper, u64
from gpu_acontrario.core.box import Box


class Part(NamedTuple):
    """Positions are always the whole field's, so that no rounding depends on the box."""

    codes: Array  # from the corner of `box`; any beyond its bottom and right are not the field's
    box: Box
    field_shape: tuple[int, int]


@helper
def whole(codes: Array) -> Part:
    height, width = codes.shape
    return Part(codes, Box(0, height, 0, width), (height, width))


@helper
def code_at(part: Part, x: int, y: int) -> int:
    return part.codes[u64(y - part.box.top), u64(x - part.box.left)]
