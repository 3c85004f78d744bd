"""Draw vanishing points, each with its members in one colour."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from gpu_acontrario.core import look
from gpu_acontrario.groups.vanishing.look import ink, strokes
from gpu_acontrario.groups.vanishing.result import VanishingPoints, points_on_host
from gpu_acontrario.plot.axes import image_axes
from gpu_acontrario.plot.draw import checked_thickness, draw_lines

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.collections import LineCollection


def draw_vanishing_points(
    found: VanishingPoints, image: ArrayLike | None = None, *, thickness: int | None = None
) -> np.ndarray:
    """Draw the members of each point in one colour, with a ring on the point if it is in view.

    Parameters
    ----------
    found : VanishingPoints
        On the host or on a GPU. Its rows are red, blue, green, magenta, teal, orange, and so on.
    image, thickness
        As in `draw_detections`.

    Returns
    -------
    ndarray of uint8, of shape (h, w, 3)
        A new RGB picture, on the host.
    """
    found = points_on_host(found)
    thickness = checked_thickness(thickness, found.image_shape)
    return draw_members(found, look.backdrop(image, found.image_shape), thickness)


def draw_members(found: VanishingPoints, grey: np.ndarray, thickness: int) -> np.ndarray:
    """Draw a host result on an RGB copy of `grey`, which shows its image at any size."""
    zoom = np.divide(grey.shape, found.image_shape)[::-1]
    canvas = draw_lines([], grey)
    for row in range(len(found)):
        draw_lines(strokes(found, row), canvas, ink(row), thickness, zoom)
    return canvas


def plot_vanishing_points(
    found: VanishingPoints,
    *,
    ax: "Axes | None" = None,
    image: ArrayLike | None = None,
    **style: Any,
) -> "list[LineCollection]":
    """Draw what `draw_vanishing_points` does on a Matplotlib axis.

    Parameters
    ----------
    found : VanishingPoints
        On the host or on a GPU.
    ax, image
        As in `plot_detections`.
    **style
        For each `matplotlib.collections.LineCollection`, such as ``linewidth=2``.

    Returns
    -------
    list of LineCollection
        One for each point, labelled with its place for ``ax.legend()``.

    Raises
    ------
    ImportError
        If Matplotlib is not installed.
    """
    found = points_on_host(found)
    ax = image_axes(ax, image, found.image_shape)
    from matplotlib.collections import LineCollection

    collections = []
    for row, (x, y, w) in enumerate(found.points):
        label = f"({x:.0f}, {y:.0f})" if w else f"infinity, towards ({x:.2f}, {y:.2f})"
        color = f"#{bytes(ink(row)).hex()}"
        collection = LineCollection(strokes(found, row), color=color, linewidths=1, label=label)
        collection.set(**style)
        ax.add_collection(collection, autolim=False)
        collections.append(collection)
    return collections
