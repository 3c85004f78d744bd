"""Draw results on Matplotlib axes. Matplotlib is optional, and loads on first use."""

from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from gpu_acontrario.backend.devices import cpu
from gpu_acontrario.core import look
from gpu_acontrario.plot.draw import segment_lines
from gpu_acontrario.segments.result import Segments

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.collections import LineCollection

_COLORINGS = {"array", "color", "colors", "ec", "edgecolor", "edgecolors"}


def plot_segments(
    segments: Segments, *, ax: "Axes | None" = None, image: ArrayLike | None = None, **style: Any
) -> "LineCollection":
    """Draw segments on a Matplotlib axis, in the coordinates of `imshow`.

    Parameters
    ----------
    segments : Segments
        On the host or on a GPU.
    ax : Axes, optional
        By default the current one. An empty axis is framed like the image, with y downwards.
        Any other keeps its view.
    image : array, optional
        The image they were found in, to show behind them in faded grey.
    **style
        For `matplotlib.collections.LineCollection`, such as ``color="cyan"``, or
        ``array=-segments.log10_nfa`` to colour by meaningfulness.

    Returns
    -------
    LineCollection
        For a legend or a colour bar.

    Raises
    ------
    ImportError
        If Matplotlib is not installed.
    """
    lines = segment_lines(segments)
    ax = _image_axes(ax, image, segments.image_shape)
    from matplotlib.collections import LineCollection

    if not _COLORINGS & style.keys():
        style["color"] = f"#{bytes(look.INK).hex()}"
    if "array" in style:
        style["array"] = cpu().asarray(style["array"])
    collection = LineCollection(list(lines), linewidths=1)
    collection.set(**style)
    ax.add_collection(collection, autolim=False)
    return collection


def _image_axes(ax: "Axes | None", image: ArrayLike | None, shape: tuple[int, int]) -> "Axes":
    if ax is None:
        try:
            from matplotlib import pyplot
        except ImportError as error:
            raise ImportError(
                "Plotting needs Matplotlib, which comes with the plot extra: "
                "pip install matplotlib. draw_segments works without it."
            ) from error
        ax = pyplot.gca()
    if image is not None:
        ax.imshow(look.backdrop(image, shape), cmap="gray", vmin=0, vmax=255, origin="upper")
    elif not ax.has_data():
        ax.set(xlim=(-0.5, shape[1] - 0.5), ylim=(shape[0] - 0.5, -0.5), aspect="equal")
    return ax
