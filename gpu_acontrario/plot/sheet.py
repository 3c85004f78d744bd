"""A framed chart as a picture or an SVG page, with y upwards and no Matplotlib."""

import html
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageDraw, ImageFont

from gpu_acontrario.core import look
from gpu_acontrario.io.tables import fill

BLACK = "#1a1a1a"
_LEFT, _RIGHT, _TOP, _BOTTOM = 110, 20, 40, 34
_FONT_SIZE = 14
_LINE_WIDTH = 2
_NARROWEST = 1 / 4  # A thinner domain probably has two different units, and is drawn square.
_FAINTEST, _STRONGEST = 0.15, 0.7  # shares of ink, light enough for points to show
_SVG_ANCHORS = {"l": "start", "r": "end"}


class _Label(NamedTuple):
    x: int
    y: int  # of the baseline
    side: str  # "l" or "r": the end of the text that is at x
    text: str


def shades(log10_nfa: np.ndarray, epsilon: float) -> list[str]:
    """Give each detection a colour, darker for the more meaningful."""
    strength = np.sqrt(np.log10(epsilon) - log10_nfa)
    ink = np.interp(strength, (0, strength.max(initial=1)), (_FAINTEST, _STRONGEST))
    colors = np.rint(255 - ink[:, None] * np.subtract(255, look.INK)).astype(np.uint8)
    return [f"#{color.tobytes().hex()}" for color in colors]


class Sheet:
    """Boxes, lines above them and dots above those, all placed in the units of `domain`.

    `side` bounds the size in pixels. `aspect` is the frame's height over its width; by default
    both axes have one unit. Colours are written "#rrggbb", and later shapes cover earlier ones.
    """

    def __init__(
        self, domain: Sequence[float], title: str = "", side: int = 900, aspect: float | None = None
    ) -> None:
        self._domain, self._title = domain, title
        self._corner = np.array(domain[:2])
        self._extent = domain[2:] - self._corner
        shares = self._extent if aspect is None else np.array([1, aspect])
        shares = shares / shares.max()
        room = side - _LEFT - _RIGHT
        self._frame = np.rint(room * (shares if shares.min() >= _NARROWEST else np.ones(2)))
        self._right, self._bottom = _LEFT + int(self._frame[0]), _TOP + int(self._frame[1])
        self._size = max(self._right + _RIGHT, side * 2 // 3), self._bottom + _BOTTOM
        self._boxes: list[tuple[list[int], str]] = []
        self._lines: list[tuple[list[int], str]] = []
        self._dots, self._radius = np.zeros(self._size, bool), 0

    def add_boxes(self, boxes: ArrayLike, colors: Sequence[str]) -> None:
        """Fill rows of x_min, y_min, x_max, y_max."""
        corners = self._pixels(boxes).reshape(-1, 4)[:, [0, 3, 2, 1]]
        self._boxes += zip(corners.tolist(), colors, strict=True)

    def add_lines(self, endpoints: ArrayLike, colors: Sequence[str]) -> None:
        """Draw rows of x1, y1, x2, y2."""
        self._lines += zip(self._pixels(endpoints).reshape(-1, 4).tolist(), colors, strict=True)

    def add_dots(self, points: np.ndarray) -> None:
        """Mark points of the domain. One is kept in each pixel, which bounds the size of an SVG."""
        self._dots[tuple(self._pixels(points).T)] = True
        self._radius = 2 if len(points) <= 1000 else 1 if len(points) <= 20_000 else 0

    def as_rgb(self) -> np.ndarray:
        """Draw a uint8 picture."""
        sheet = Image.new("RGB", self._size, "white")
        pen, font = ImageDraw.Draw(sheet), ImageFont.load_default(_FONT_SIZE)
        for box, color in self._boxes:
            pen.rectangle(box, color)
        for ends, color in self._lines:
            pen.line(ends, color, _LINE_WIDTH)
        pen.rectangle((_LEFT, _TOP, self._right, self._bottom), outline=BLACK)
        for x, y, side, text in self._labels():
            pen.text((x, y), text, BLACK, font, anchor=f"{side}s")
        offsets = np.arange(-self._radius, self._radius + 1)
        disc = np.hypot(offsets, offsets[:, None]) <= self._radius + 0.3
        dots = cv2.dilate(self._dots.T * np.uint8(255), disc.astype(np.uint8))
        sheet.paste(BLACK, mask=Image.fromarray(dots))
        return np.asarray(sheet)

    def as_svg(self) -> str:
        """Draw the same as vectors."""
        width, height = self._size
        rectangle = '<rect x="{}" y="{}" width="{}" height="{}" {}/>\n'.format
        line = '<line x1="{}" y1="{}" x2="{}" y2="{}" stroke="{}" stroke-width="{}"/>\n'.format
        shapes = [
            rectangle(0, 0, width, height, 'fill="white"'),
            *(rectangle(x, y, r - x, b - y, f'fill="{c}"') for (x, y, r, b), c in self._boxes),
            *(line(*ends, color, _LINE_WIDTH) for ends, color in self._lines),
            rectangle(_LEFT, _TOP, *self._frame, f'fill="none" stroke="{BLACK}"'),
            *(
                f'<text x="{x}" y="{y}" text-anchor="{_SVG_ANCHORS[side]}">'
                f"{html.escape(text)}</text>\n"
                for x, y, side, text in self._labels()
            ),
        ]
        return (
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
            f'viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="{_FONT_SIZE}">\n'
            + "".join(shapes)
            + f'<path stroke="{BLACK}" stroke-width="{2 * self._radius + 1}" '
            f'stroke-linecap="round" d="{fill("M%d %dh0", np.argwhere(self._dots))}"/>\n</svg>\n'
        )

    def encode(self, suffix: str) -> bytes:
        """Give the content of an SVG or image file with this extension."""
        from gpu_acontrario.io.write import encode_image  # slow to import

        return self.as_svg().encode() if suffix == ".svg" else encode_image(self.as_rgb(), suffix)

    def _pixels(self, points: ArrayLike) -> np.ndarray:
        offsets = np.reshape(points, (-1, 2)) - self._corner
        steps = np.rint(offsets / self._extent * self._frame).astype(int)
        return steps * (1, -1) + (_LEFT, self._bottom)

    def _labels(self) -> list[_Label]:
        x_min, y_min, x_max, y_max = (f"{side:.8g}" for side in self._domain)
        under = self._bottom + _FONT_SIZE + 6
        title = "".join(c if c.isprintable() else " " for c in self._title)  # XML has no controls
        return [
            _Label(_LEFT, _TOP - 12, "l", title),
            _Label(_LEFT, under, "l", x_min),
            _Label(self._right, under, "r", x_max),
            _Label(_LEFT - 8, self._bottom, "r", y_min),
            _Label(_LEFT - 8, _TOP + _FONT_SIZE - 3, "r", y_max),
        ]
