"""Groups of options for commands that read points."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import gpu_acontrario as ac
from gpu_acontrario.cli.console import UsageError, count, say
from gpu_acontrario.cli.lists import items, settings_of
from gpu_acontrario.cli.options import Running, as_flags, panel

if TYPE_CHECKING:
    import numpy as np

    from gpu_acontrario.io.table.read import Table

_table, _detector = panel("Table"), panel("Detector")
_DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}
_Domain = Annotated[
    tuple[float, float, float, float] | None,
    _detector(
        "Where points could have been. By default their bounding box, with a warning.",
        metavar="XMIN YMIN XMAX YMAX",
    ),
]


@dataclass(frozen=True)
class Dialect:
    """How a table is written, for those that are ambiguous."""

    delimiter: Annotated[
        str | None, _table("A character, tab or space. By default it is found.", metavar="CHAR")
    ] = None
    decimal: Annotated[Literal[".", ","] | None, _table("The decimal mark.")] = None
    header: Annotated[
        bool | None, _table("Whether there is a row of names.", "--header/--no-header")
    ] = None

    def apply[T](self, read: Callable[..., T], *arguments: Any) -> T:
        """Call a reader that takes these options, and respell those that its errors name."""
        delimiter = self.delimiter and _DELIMITER_NAMES.get(self.delimiter, self.delimiter)
        try:
            with as_flags(["delimiter"]):
                return read(*arguments, **{**vars(self), "delimiter": delimiter})
        except ValueError as error:
            message = str(error).replace("`header`", "--header or --no-header")
            raise ValueError(re.sub(f"`({'|'.join(vars(self))})`", r"--\1", message)) from error


@dataclass(frozen=True)
class Parsing(Dialect):
    """The options of `read_points`."""

    columns: Annotated[
        tuple[str, str] | None,
        _table("Names, or numbers from 0. By default x y, lon lat and the like.", metavar="X Y"),
    ] = None

    def read(self, path: Path) -> "Table":
        """Read an input, with the line of each point."""
        from gpu_acontrario.io.points import XY
        from gpu_acontrario.io.table.read import read_table

        return self.apply(read_table, path, XY)


@dataclass(frozen=True)
class ClusterDetector:
    """The options of `detect_clusters`, under the same names."""

    domain: _Domain = None
    grid: Annotated[
        str | None, _detector("Cells to test, as 20 or 20x10. By default 10.", metavar="COLSxROWS")
    ] = None
    scales: Annotated[
        list[str] | None,
        _detector("Test overlapping windows instead, from grids like 4,8,16.", metavar="GRIDS"),
    ] = None
    epsilon: Annotated[
        float, _detector("Bound on the mean number of clusters among uniform points.")
    ] = 1.0

    def __post_init__(self) -> None:
        self._regions()

    def detect(self, table: "Table", running: Running) -> "ac.Clusters":
        """Call `detect_clusters`. Restate its refusals in terms of options and lines."""
        with as_flags(vars(self)):
            return ac.detect_clusters(
                table.values,
                domain=_domain_of(table, self.domain),
                epsilon=self.epsilon,
                device=running.device,
                **self._regions(),
            )

    def _regions(self) -> dict[str, Any]:
        if self.grid is not None and self.scales is not None:
            raise UsageError("Give --grid or --scales, not both.")
        if self.scales is not None:
            return {"scales": [_grid(text, "--scales") for text in items(self.scales)]}
        return {} if self.grid is None else {"grid": _grid(self.grid, "--grid")}


@dataclass(frozen=True)
class AlignmentDetector:
    """The options of `detect_point_alignments`, under the same names."""

    domain: _Domain = None
    method: Annotated[
        Literal["boxes", "strips"],
        _detector("Test against the local density (boxes), or against the mean one (strips)."),
    ] = "boxes"
    epsilon: Annotated[
        float, _detector("Bound on the mean number of alignments among uniform points.")
    ] = 1.0
    resolution: Annotated[
        float | None,
        _detector("The step to which points were rounded, or 0. By default it is found."),
    ] = None
    widths: Annotated[
        list[str] | None,
        _detector("Shares of a pair's length, or of the diagonal for strips.", metavar="A,B,..."),
    ] = None
    windows: Annotated[
        list[str] | None,
        _detector("Widths for the local density, as shares of the length.", metavar="A,B,..."),
    ] = None
    window_ratio: Annotated[float, _detector("Least ratio of a window to a width.")] = 2.0
    boxes: Annotated[
        list[str] | None, _detector("Numbers of boxes to try, from 2 to 62.", metavar="A,B,...")
    ] = None
    extend: Annotated[
        bool, _detector("Report whole lines rather than their most meaningful parts.")
    ] = True
    angle_step: Annotated[
        float, _detector("Between the directions of strips, in radians per unit of --widths.")
    ] = 1.0

    def __post_init__(self) -> None:
        self._settings()  # refuses a bad list before any file is read

    def detect(self, table: "Table", running: Running) -> "ac.PointAlignments":
        """Call `detect_point_alignments`. Restate its refusals in terms of options and lines."""
        with as_flags(vars(self)):
            given: dict[str, Any] = self._settings()
            given |= {"domain": _domain_of(table, self.domain)}
            return ac.detect_point_alignments(table.values, device=running.device, **given)

    def _settings(self) -> dict[str, Any]:
        return settings_of(self, widths=float, windows=float, boxes=int)


def warn_of_bounding_box(path: Path, domain: Iterable[float], structures: str) -> None:
    """Say what was tested for want of --domain."""
    say(
        f"Warning: No --domain, so {str(path)!r} is tested in its bounding box, "
        f"{spelled(domain)}. Parts of it that were not surveyed make false {structures}."
    )


def with_columns(summary: str, table: "Table") -> str:
    """Add which columns were read."""
    return f"{summary} (x is column {table.names[0]}, y is {table.names[1]})"


def spelled(numbers: Iterable[float]) -> str:
    """Write coordinates so that they can be typed back without loss."""
    return " ".join(repr(float(number)).removesuffix(".0") for number in numbers)


def _grid(text: str, flag: str) -> tuple[int, int]:
    if not (sides := re.fullmatch(r"(\d{1,9})(?:[xX](\d{1,9}))?", text.strip())):
        raise UsageError(f"{flag} takes grids written as 20 or 20x10, got {text!r}.")
    return int(sides[1]), int(sides[2] or sides[1])


def _domain_of(table: "Table", given: tuple[float, ...] | None) -> tuple[float, ...]:
    from gpu_acontrario.points.family import as_domain

    domain = as_domain(given or _bounding_box(table.values))
    _check_inside(table, domain)
    return domain


def _bounding_box(points: "np.ndarray") -> list[float]:
    low, high = points.min(axis=0), points.max(axis=0)
    if (low == high).any():
        axis = "x" if low[0] == high[0] else "y"
        raise ValueError(
            f"All the points have the same {axis}, so their bounding box has no area. "
            "Give --domain."
        )
    return [*low.tolist(), *high.tolist()]


def _check_inside(table: "Table", domain: tuple[float, ...]) -> None:
    points = table.values
    outside = (points != points.clip(domain[:2], domain[2:])).sum(axis=1).nonzero()[0]
    if len(outside):
        raise ValueError(
            f"--domain XMIN YMIN XMAX YMAX leaves out {count(len(outside), 'point')}, first "
            f"{spelled(points[outside[0]])} on line {table.lines[outside[0]]}. "
            f"The points span {spelled([*points.min(axis=0), *points.max(axis=0)])}."
        )
