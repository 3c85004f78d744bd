"""Draw modes on Matplotlib axes."""

from typing import TYPE_CHECKING, Any

from gpu_acontrario.backend.devices import cpu
from gpu_acontrario.groups.histograms.result import Modes, on_host
from gpu_acontrario.plot.axes import add_boxes, current_axes
from gpu_acontrario.plot.mode_chart import bar_heights, mode_boxes

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.collections import PolyCollection


def plot_modes(
    modes: Modes, *, ax: "Axes | None" = None, histogram: bool = True, **style: Any
) -> "PolyCollection":
    """Draw modes over their histogram on a Matplotlib axis, in the units of its edges.

    Parameters
    ----------
    modes : Modes
        On the host or on a GPU. One attribute gives bands as high as the axis. Two give boxes,
        with the first along x. The 2,000 most meaningful are drawn.
    ax : Axes, optional
        By default the current one.
    histogram : bool
        False leaves out the counts, to mark the modes on a plot of your own.
    **style
        For `matplotlib.collections.PolyCollection`, such as ``facecolor="none"``, or
        ``array=-modes.log10_nfa`` to colour by meaningfulness.

    Returns
    -------
    PolyCollection
        For a legend or a colour bar.

    Raises
    ------
    ImportError
        If Matplotlib is not installed.
    """
    modes, ax = on_host(modes), ax or current_axes()
    counts, edges = modes.histogram.counts, [axis.edges for axis in modes.histogram.axes]
    if histogram and counts.size and counts.ndim == 1:
        ax.stairs(bar_heights(modes), edges[0], fill=True, color="0.6")
    elif histogram and counts.size:
        ax.pcolormesh(*edges, counts.T, cmap="Greys")
    boxes, rows = mode_boxes(modes, top=1)
    if "array" in style:
        style["array"] = [cpu().asarray(style["array"])[row] for row in rows]
    if counts.ndim == 1:
        style["transform"] = ax.get_xaxis_transform()
    return add_boxes(ax, boxes, style)
