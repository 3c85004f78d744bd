"""Points and their clusters as a picture or an SVG page, with y upwards and no Matplotlib."""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from gpu_acontrario.core import look
from gpu_acontrario.io.tables import fill
from gpu_acontrario.points.result import Clusters

_LEFT, _RIGHT, _TOP, _BOTTOM = 110, 20, 40, 34
_FONT_SIZE = 14
_NARROWEST = 1 / 4  # A thinner domain probably has two different units, and is drawn square.
_FAINTEST, _STRONGEST = 0.15, 0.7  # shares of ink, light enough for points to show
_BLACK = "#1a1a1a"
_SVG_ANCHORS = {"l": "start", "r": "end"}


class _Label(NamedTuple):
    x: int
    y: int  # of the baseline
    side: str  # "l" or "r": the end of the text that is at x
    text: str


class Chart:
    """Where everything goes, in pixels, for clusters on the host. `side` bounds the size."""

    def __init__(
        self, clusters: Clusters, points: np.ndarray | None = None, title: str = "", side: int = 900
    ) -> None:
        self._clusters, self._title = clusters, title
        self._points = np.empty((0, 2)) if points is None else points
        self._corner = np.array(clusters.domain[:2])
        self._extent = clusters.domain[2:] - self._corner
        shares = self._extent / self._extent.max()
        room = side - _LEFT - _RIGHT
        self._frame = np.rint(room * (shares if shares.min() >= _NARROWEST else np.ones(2)))
        self._right, self._bottom = _LEFT + int(self._frame[0]), _TOP + int(self._frame[1])
        self._size = max(self._right + _RIGHT, side * 2 // 3), self._bottom + _BOTTOM
        self._radius = 2 if len(self._points) <= 1000 else 1 if len(self._points) <= 20_000 else 0

    def as_rgb(self) -> np.ndarray:
        """Draw a uint8 picture."""
        sheet = Image.new("RGB", self._size, "white")
        pen, font = ImageDraw.Draw(sheet), ImageFont.load_default(_FONT_SIZE)
        for box, color in self._boxes():
            pen.rectangle(box, color)
        pen.rectangle((_LEFT, _TOP, self._right, self._bottom), outline=_BLACK)
        for x, y, side, text in self._labels():
            pen.text((x, y), text, _BLACK, font, anchor=f"{side}s")
        dots = np.zeros(self._size[::-1], np.uint8)
        dots[tuple(self._dots().T[::-1])] = 255
        offsets = np.arange(-self._radius, self._radius + 1)
        disc = np.hypot(offsets, offsets[:, None]) <= self._radius + 0.3
        sheet.paste(_BLACK, mask=Image.fromarray(cv2.dilate(dots, disc.astype(np.uint8))))
        return np.asarray(sheet)

    def as_svg(self) -> str:
        """Draw the same as vectors. Its text is ours and numbers, so nothing needs escaping."""
        width, height = self._size
        rectangle = '<rect x="{}" y="{}" width="{}" height="{}" {}/>\n'.format
        boxes = [rectangle(x, y, r - x, b - y, f'fill="{c}"') for (x, y, r, b), c in self._boxes()]
        frame = rectangle(_LEFT, _TOP, *self._frame, f'fill="none" stroke="{_BLACK}"')
        labels = [
            f'<text x="{x}" y="{y}" text-anchor="{_SVG_ANCHORS[side]}">{text}</text>\n'
            for x, y, side, text in self._labels()
        ]
        return (
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
            f'viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="{_FONT_SIZE}">\n'
            + "".join([rectangle(0, 0, width, height, 'fill="white"'), *boxes, frame, *labels])
            + f'<path stroke="{_BLACK}" stroke-width="{2 * self._radius + 1}" '
            f'stroke-linecap="round" d="{fill("M%d %dh0", self._dots())}"/>\n</svg>\n'
        )

    def _pixels(self, points: np.ndarray) -> np.ndarray:
        steps = np.rint((points - self._corner) / self._extent * self._frame).astype(int)
        return steps * (1, -1) + (_LEFT, self._bottom)

    def _dots(self) -> np.ndarray:
        """Keep one point in each pixel, which bounds the size of an SVG."""
        taken = np.zeros(self._size, bool)
        taken[tuple(self._pixels(self._points).T)] = True
        return np.argwhere(taken)

    def _boxes(self) -> Iterator[tuple[list[int], str]]:
        """Give left, top, right, bottom and a colour. The most meaningful comes last, on top."""
        corners = self._pixels(self._clusters.boxes.reshape(-1, 2)).reshape(-1, 4)[:, [0, 3, 2, 1]]
        strength = np.sqrt(np.log10(self._clusters.epsilon) - self._clusters.log10_nfa)
        ink = np.interp(strength, (0, strength.max(initial=1)), (_FAINTEST, _STRONGEST))
        colors = np.rint(255 - ink[:, None] * np.subtract(255, look.INK)).astype(np.uint8)
        for i in np.argsort(strength):
            yield corners[i].tolist(), f"#{colors[i].tobytes().hex()}"

    def _labels(self) -> list[_Label]:
        x_min, y_min, x_max, y_max = (f"{side:.8g}" for side in self._clusters.domain)
        under = self._bottom + _FONT_SIZE + 6
        return [
            _Label(_LEFT, _TOP - 12, "l", self._title),
            _Label(_LEFT, under, "l", x_min),
            _Label(self._right, under, "r", x_max),
            _Label(_LEFT - 8, self._bottom, "r", y_min),
            _Label(_LEFT - 8, _TOP + _FONT_SIZE - 3, "r", y_max),
        ]
