"""The figures on points: regions and their NFA, tails, and the laws P0 and Q0."""

from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

import gpu_acontrario as ac

DOMAIN = 0, 0, 1, 1
EXTENT = 0, 1, 0, 1
SIDE = 10  # cells


def figures(seed: int) -> Iterator[tuple[str, Figure]]:
    """Give each figure with its name."""
    rng = np.random.default_rng(seed)
    points = running_example(rng)
    clusters = ac.detect_clusters(points, domain=DOMAIN, grid=SIDE)
    yield "regions", regions(points, clusters)
    yield "tails", tails(clusters)
    yield "point-laws", laws(clusters, rng)


def running_example(rng: np.random.Generator) -> np.ndarray:
    """Draw 100 points with the paper's counts: 12 in a cell, 7 in another, at most 4 elsewhere."""
    dense = [72, 26]
    others = np.setdiff1d(np.arange(SIDE**2), dense).repeat(4)
    cells = np.concatenate([np.repeat(dense, [12, 7]), rng.choice(others, 81, replace=False)])
    return (np.column_stack([cells % SIDE, cells // SIDE]) + rng.random((100, 2))) / SIDE


def regions(points: np.ndarray, clusters: ac.Clusters) -> Figure:
    """The points, and the NFA of every region under the uniform law."""
    figure = Figure((9, 4.2), layout="constrained")
    left, right = figure.subplots(1, 2)
    ac.plot_clusters(clusters, ax=left, points=points)
    _frame(left, f"{len(points)} points, and the meaningful regions")
    _map(right, clusters.regions.log10_nfa, clusters, "{:.1f}", cmap="Reds_r")
    _frame(right, r"$\log_{10}$ NFA of each region")
    return figure


def tails(clusters: ac.Clusters) -> Figure:
    """The chance of k points or more in the best region, before and after erasing it."""
    figure = Figure((6.5, 4.2), layout="constrained")
    ax, best, k = figure.subplots(), clusters[0], np.arange(21)
    uniform = ac.log10_binomial_tail(clusters.n_points, k, 1 / SIDE**2)
    ax.plot(k, uniform, "o-", color="tab:blue", label="uniform law")
    for kind, style, color, label in [
        ("P", "s-", "tab:red", "erasing, any law"),
        ("P0", "^-", "tab:green", "erasing, independent points"),
    ]:
        law = ac.point_law(best, kind, guard=False)
        tail = law.log10_nfa(k, index=best.index[0]) - clusters.log10_n_tests
        ax.plot(k, tail, style, color=color, label=label)
    ax.axhline(-clusters.log10_n_tests, color="gray", linestyle="--", label="NFA = 1")
    ax.axvline(best.counts[0], color="gray", linestyle=":", label="observed count")
    ax.set(xlabel="k", ylabel=r"$\log_{10} P(K \geq k)$", xticks=k[::2])
    ax.set_title("The count K of the most meaningful region")
    ax.legend()
    return figure


def laws(clusters: ac.Clusters, rng: np.random.Generator) -> Figure:
    """The masses of P0 and Q0, and two samples of each with their own detections."""
    figure = Figure((11, 6.8), layout="constrained")
    for kind, (first, *others) in zip(["P0", "Q0"], figure.subplots(2, 3), strict=True):
        law = ac.point_law(clusters, kind)
        _map(first, law.masses, clusters, "{:.3f}", cmap="Reds", limits=(0, 0.12))
        _frame(first, f"{kind}: masses ({law.information():.1f} nats)")
        for ax in others:
            sample = law.sample(rng=rng)
            found = ac.detect_clusters(sample, domain=DOMAIN, grid=SIDE)
            ac.plot_clusters(found, ax=ax, points=sample)
            _frame(ax, f"{kind}: a sample, and its clusters")
    return figure


def _map(
    ax: Axes,
    values: np.ndarray,
    clusters: ac.Clusters,
    number: str,
    cmap: str,
    limits: tuple[float, float] | None = None,
) -> None:
    """Show a value for each cell, and write it above the clusters."""
    shown = ax.imshow(values.reshape(SIDE, SIDE), cmap, origin="lower", extent=EXTENT, clim=limits)
    ax.figure.colorbar(shown, shrink=0.85)
    for (x_min, _, x_max, y_max), value in zip(clusters.boxes, values[clusters.index], strict=True):
        ax.text((x_min + x_max) / 2, y_max + 0.02, number.format(value), ha="center")


def _frame(ax: Axes, title: str) -> None:
    edges = np.linspace(0, 1, SIDE + 1)
    ax.set(title=title, xticks=edges, yticks=edges)
    ax.tick_params(length=0, labelbottom=False, labelleft=False)
    ax.grid(color="gray", alpha=0.25)
