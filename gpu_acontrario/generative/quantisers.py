"""Between a sketch and the lists of integers that its file holds."""

import numpy as np

from gpu_acontrario.generative.container import Header, damaged
from gpu_acontrario.generative.sketch import Sketch

_USUAL_WIDTH = 2.5  # pixels; widths go from there in half octaves
_WIDEST = 40


def _grid(header: Header) -> np.ndarray:
    """The columns and rows of the positions that an end can have, from the image's corner."""
    return 4 * np.array([header.width, header.height]) // header.position_step + 1


def _integers(values: np.ndarray) -> np.ndarray:
    return values.round().astype(np.int64)


def quantise_segments(header: Header, endpoints: np.ndarray, width: np.ndarray) -> list[np.ndarray]:
    """Give the gaps between starts in raster order, the steps to the ends, and the widths."""
    grid = _grid(header)
    points = _integers((endpoints.reshape(-1, 2, 2) + 0.5) * 4 / header.position_step)
    starts, ends = points.clip(0, grid - 1).transpose(1, 0, 2)
    positions = starts[:, 1] * grid[0] + starts[:, 0]
    order = np.argsort(positions, kind="stable")
    order = order[(starts != ends).any(axis=1)[order]]
    widths = _integers(2 * np.log2(width[order] / _USUAL_WIDTH))
    return [np.diff(positions[order], prepend=0), *(ends - starts)[order].T, widths]


def restore_segments(header: Header, columns: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Give the end points and the widths."""
    gaps, dx, dy, widths = columns
    y, x = np.divmod(gaps.cumsum(), _grid(header)[0])
    points = np.column_stack([x, y, x + dx, y + dy])
    outside = (points < 0) | (points >= np.tile(_grid(header), 2))
    if outside.any() or ((dx == 0) & (dy == 0) | (widths != widths.clip(-_WIDEST, _WIDEST))).any():
        raise damaged("its segments lie outside its image")
    octaves, halves = np.divmod(widths, 2)  # powers of 2 are exact on any machine
    width = np.ldexp(_USUAL_WIDTH * np.sqrt(1 + halves), octaves.astype(np.int32))
    return points * (header.position_step / 4) - 0.5, width


def quantise_levels(header: Header, sketch: Sketch) -> list[np.ndarray]:
    """Give each channel's contrasts, then each channel's tones as differences."""
    contrast_step, tone_step = header.steps
    contrast = _to_opponents(sketch.contrast)
    # An error shows less in a strong step than in a faint one.
    contrast = np.sign(contrast) * 2 * (np.sqrt(abs(contrast) + 16) - 4)
    tones = _integers(_to_opponents(sketch.tones) / tone_step[:, None])
    tones = np.concatenate([np.diff(tones[:, :, :1], axis=1, prepend=0), np.diff(tones)], axis=2)
    return [*_integers(contrast / contrast_step), *tones.reshape(header.channels, -1)]


def restore_levels(header: Header, lists: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Give the contrasts and the tones."""
    contrast_step, tone_step = header.steps
    code = np.array(lists[: header.channels]) * contrast_step
    contrast = np.sign(code) * ((abs(code) / 2 + 4) ** 2 - 16)
    tones = np.reshape(lists[header.channels :], header.tone_shape)
    tones[:, :, 0] = tones[:, :, 0].cumsum(axis=1)
    return _from_opponents(contrast), _from_opponents(tones.cumsum(axis=2) * tone_step[:, None])


def _to_opponents(channels: np.ndarray) -> np.ndarray:
    """Turn RGB into brightness and two differences of colour, which need fewer bits."""
    if len(channels) == 1:
        return channels.astype(np.float64)
    red, green, blue = channels.astype(np.float64)
    return np.array([red + 2 * green + blue, 2 * (red - blue), 2 * green - red - blue]) / 4


def _from_opponents(channels: np.ndarray) -> np.ndarray:
    if len(channels) == 3:
        light, orange, green = channels
        channels = np.array([light + orange - green, light + green, light - orange - green])
    return channels.clip(-255, 255).astype(np.float32)
