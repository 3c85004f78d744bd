"""Draw results on Matplotlib axes. Matplotlib is optional, and loads on first use."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from gpu_acontrario.backend.devices import cpu
from gpu_acontrario.core import look
from gpu_acontrario.core.detections import Detections, on_host
from gpu_acontrario.core.image import as_array
from gpu_acontrario.points.alignments.result import PointAlignments
from gpu_acontrario.points.family import Box
from gpu_acontrario.points.result import Clusters

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.collections import Collection, LineCollection, PolyCollection

_INK = f"#{bytes(look.INK).hex()}"
_COLORINGS = {"array", "color", "colors", "ec", "edgecolor", "edgecolors"}


def plot_detections(
    found: Detections, *, ax: "Axes | None" = None, image: ArrayLike | None = None, **style: Any
) -> "LineCollection":
    """Draw the result of any image detector on a Matplotlib axis, in the coordinates of `imshow`.

    Parameters
    ----------
    found : Segments, Alignments, Squares or curves
        On the host or on a GPU.
    ax : Axes, optional
        By default the current one. An empty axis is framed like the image, with y downwards.
        Any other keeps its view.
    image : array, optional
        The image they were found in, to show behind them in faded grey.
    **style
        For `matplotlib.collections.LineCollection`, such as ``color="cyan"``, or
        ``array=-found.log10_nfa`` to colour by meaningfulness.

    Returns
    -------
    LineCollection
        For a legend or a colour bar.

    Raises
    ------
    ImportError
        If Matplotlib is not installed.
    """
    found = on_host(found)
    return _add_lines(image_axes(ax, image, found.image_shape), found.curves, style)


def plot_segments(
    segments: Detections, *, ax: "Axes | None" = None, image: ArrayLike | None = None, **style: Any
) -> "LineCollection":
    """Draw segments on a Matplotlib axis, as `plot_detections` does."""
    return plot_detections(on_host(segments, "segments"), ax=ax, image=image, **style)


def plot_clusters(
    clusters: Clusters, *, ax: "Axes | None" = None, points: ArrayLike | None = None, **style: Any
) -> "PolyCollection":
    """Draw the boxes of clusters on a Matplotlib axis.

    Parameters
    ----------
    clusters : Clusters
        On the host or on a GPU. A region given as a mask is drawn as its bounding box.
    ax : Axes, optional
        By default the current one. An empty axis is framed like the domain, with y upwards and
        equal units. Any other keeps its view.
    points : array of shape (n, 2), optional
        Points to show above the boxes: those observed, or a sample of a law.
    **style
        For `matplotlib.collections.PolyCollection`, such as ``facecolor="none"``, or
        ``array=-clusters.log10_nfa`` to colour by meaningfulness.

    Returns
    -------
    PolyCollection
        For a legend or a colour bar.

    Raises
    ------
    ImportError
        If Matplotlib is not installed.
    """
    if not isinstance(clusters, Clusters):
        raise TypeError(f"clusters must be a Clusters result, got {type(clusters).__name__}.")
    ax = _point_axes(ax, points, clusters.domain)
    return add_boxes(ax, cpu().asarray(clusters.boxes), style)


def add_boxes(ax: "Axes", boxes: Any, style: dict[str, Any]) -> "PolyCollection":
    """Draw rows of x_min, y_min, x_max, y_max that are on the host."""
    from matplotlib.collections import PolyCollection

    corners = boxes[:, [[0, 1], [2, 1], [2, 3], [0, 3]]]
    collection = PolyCollection(
        list(corners), edgecolor=_INK, facecolor=(_INK, 0.15), linewidth=0.8
    )
    return _add(ax, collection, style)


def plot_point_alignments(
    found: PointAlignments,
    *,
    ax: "Axes | None" = None,
    points: ArrayLike | None = None,
    **style: Any,
) -> "LineCollection":
    """Draw alignments of points on a Matplotlib axis.

    Parameters
    ----------
    found : PointAlignments
        On the host or on a GPU.
    ax : Axes, optional
        By default the current one. An empty axis is framed like the domain, with y upwards and
        equal units. Any other keeps its view.
    points : array of shape (n, 2), optional
        Points to show above the lines.
    **style
        For `matplotlib.collections.LineCollection`, as in `plot_detections`.

    Returns
    -------
    LineCollection
        For a legend or a colour bar.

    Raises
    ------
    ImportError
        If Matplotlib is not installed.
    """
    if not isinstance(found, PointAlignments):
        raise TypeError(f"found must be a PointAlignments result, got {type(found).__name__}.")
    ax = _point_axes(ax, points, found.domain)
    return _add_lines(ax, cpu().asarray(found.endpoints).reshape(-1, 2, 2), style)


def _add_lines(ax: "Axes", lines: Iterable[Any], style: dict[str, Any]) -> "LineCollection":
    from matplotlib.collections import LineCollection

    if not _COLORINGS & style.keys():
        style["color"] = _INK
    return _add(ax, LineCollection(list(lines), linewidths=1), style)


def _add[C: "Collection"](ax: "Axes", collection: C, style: dict[str, Any]) -> C:
    if "array" in style:
        style["array"] = cpu().asarray(style["array"])
    collection.set(**style)
    ax.add_collection(collection, autolim=False)
    return collection


def _point_axes(ax: "Axes | None", points: ArrayLike | None, domain: Box) -> "Axes":
    dots = None if points is None else cpu().asarray(as_array(points, "points"))
    if dots is not None and dots.shape[1:] != (2,):
        raise ValueError(f"points must have shape (n, 2), got {dots.shape}.")
    ax = ax or current_axes()
    if not ax.has_data():
        ax.set(xlim=domain[::2], ylim=domain[1::2], aspect="equal")
    if dots is not None:
        size = 4 if len(dots) <= 1000 else 1.5
        [marks] = ax.plot(*dots.T, "k.", scalex=False, scaley=False)
        marks.set(markersize=size, markeredgewidth=0, zorder=2.1)  # above collections
    return ax


def current_axes() -> "Axes":
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError(
            "Plotting needs Matplotlib, which comes with the plot extra: "
            "pip install matplotlib. draw_detections and the command work without it."
        ) from error
    return pyplot.gca()


def image_axes(ax: "Axes | None", image: ArrayLike | None, shape: tuple[int, int]) -> "Axes":
    ax = ax or current_axes()
    if image is not None:
        ax.imshow(look.backdrop(image, shape), cmap="gray", vmin=0, vmax=255, origin="upper")
    elif not ax.has_data():
        ax.set(xlim=(-0.5, shape[1] - 0.5), ylim=(shape[0] - 0.5, -0.5), aspect="equal")
    return ax
