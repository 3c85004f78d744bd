"""Compose labelled pictures without Matplotlib."""

from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

_GAP, _CAPTION = 20, 80
_TITLE_SIZE, _NOTE_SIZE = 30, 22


class Panel(NamedTuple):
    """A picture and the two lines under it."""

    pixels: np.ndarray  # uint8, grey or RGB
    title: str
    note: str


def side_by_side(*panels: Panel) -> np.ndarray:
    """Lay pictures of one size in a row, on white, as one RGB array."""
    height, width = panels[0].pixels.shape[:2]
    size = _GAP + len(panels) * (width + _GAP), height + _CAPTION + 2 * _GAP
    sheet = Image.new("RGB", size, "white")
    pen = ImageDraw.Draw(sheet)
    for i, (pixels, title, note) in enumerate(panels):
        x, y = _GAP + i * (width + _GAP), _GAP + height
        sheet.paste(Image.fromarray(pixels), (x, _GAP))
        pen.text((x, y + 14), title, "#1a1a1a", ImageFont.load_default(_TITLE_SIZE))
        pen.text((x, y + 54), note, "#606060", ImageFont.load_default(_NOTE_SIZE))
    return np.asarray(sheet)


def color_angles(angle: np.ndarray, strong: np.ndarray) -> np.ndarray:
    """Show radians as hues, in uint8 RGB: vivid where `strong` is true, and dim elsewhere."""
    hues = np.cos(angle[..., None] - np.array([0, 2, 4]) * np.pi / 3)
    return np.rint(np.where(strong[..., None], 155 + 100 * hues, 55 + 45 * hues)).astype(np.uint8)
