"""``acontrario modes``."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import gpu_acontrario as ac
from gpu_acontrario.cli.console import UsageError, count, say
from gpu_acontrario.cli.options import Files, Running, as_flags, panel
from gpu_acontrario.cli.plan import Formats, make_plan
from gpu_acontrario.cli.point_options import Dialect
from gpu_acontrario.cli.run import Outcome, run
from gpu_acontrario.io.suffixes import COLOR_IMAGES, READ_IMAGES, RESULTS, TABLES

if TYPE_CHECKING:
    from gpu_acontrario.io.histograms import Tally

_table, _image, _detector = map(panel, ["Table", "Image", "Detector"])
_MAX_BINS = 2**16


@dataclass(frozen=True)
class Columns(Dialect):
    """What to read in a table."""

    column: Annotated[
        str | None, _table("The values: a name, or a number from 0.", metavar="COLUMN")
    ] = None
    counts: Annotated[
        str | None, _table("How often each value, or each row, was seen.", metavar="COLUMN")
    ] = None


@dataclass(frozen=True)
class ModeDetector:
    """How to bin values, and the options of `detect_modes`."""

    bins: Annotated[
        int | None,
        _detector("The most bins. By default up to 256, or a table's own.", min=1, max=_MAX_BINS),
    ] = None
    span: Annotated[
        tuple[float, float] | None,
        _detector(
            "Where values could have been. By default from the least to the greatest.",
            "--range",
            metavar="LOW HIGH",
        ),
    ] = None
    law: Annotated[
        Literal["uniform", "decreasing"],
        _detector("The background. Sizes and durations follow decreasing ones."),
    ] = "uniform"
    circular: Annotated[
        bool, _detector("Values wrap round --range, as angles and hours do.", "--circular")
    ] = False
    keep: Annotated[
        Literal["modes", "maximal", "meaningful"],
        _detector("Maximal intervals without gaps, with them, or all meaningful intervals."),
    ] = "modes"
    epsilon: Annotated[float, _detector("Bound on the mean number of modes in noise.")] = 1.0

    def __post_init__(self) -> None:
        if self.span and not 0 < self.span[1] - self.span[0] < math.inf:
            raise UsageError("--range takes two finite numbers, the lower first.")

    def detect(self, tally: "Tally", running: Running) -> "ac.Modes":
        """Bin the values, and call `detect_modes`."""
        from gpu_acontrario.groups.histograms.binning import bin_values, own_bins, usual_bins

        if self.circular and not (self.span or tally.counted):
            raise UsageError("--circular needs the length of a turn, as in --range 0 360.")
        if not len(tally.values):
            raise ValueError("There are no values to count.")
        bins = self.bins or (tally.counted and own_bins(tally.values))
        bins = bins or usual_bins(tally.counts.sum())
        binned = bin_values(tally.values, tally.counts, bins, self.span, self.circular)
        if binned.left_out:
            say(f"Warning: --range leaves out {count(binned.left_out, 'value')}.")
        with as_flags(vars(self)):
            return ac.detect_modes(
                binned.counts,
                law=self.law,
                circular=self.circular,
                keep=self.keep,
                edges=binned.edges,
                epsilon=self.epsilon,
                device=running.device,
            )


def modes(
    files: Files,
    columns: Columns,
    detector: ModeDetector,
    running: Running,
    page: Annotated[int | None, _image("Page or frame, from 0.", min=0)] = None,
) -> None:
    """Find the peaks in a column of values, in a table of counts, or in an image's grey levels.

    Writes a table (.csv, .json) or a plot (.svg, .png and other images). Without -o it prints CSV.

    `acontrario modes geyser.csv --column waiting -o modes.csv -o modes.png`

    `acontrario modes wind.csv --column degrees --circular --range 0 360`
    """
    formats = Formats(RESULTS + COLOR_IMAGES, prints=RESULTS, reads=TABLES + READ_IMAGES)

    def read(path: Path) -> "Tally":
        from gpu_acontrario.io.histograms import read_tally, tally_of_image

        if path.suffix.lower() in READ_IMAGES:
            return tally_of_image(ac.read_image(path, page=page))
        return columns.apply(read_tally, path)

    def compute(tally: "Tally") -> Outcome:
        from gpu_acontrario.io.histograms import encode_modes
        from gpu_acontrario.plot.mode_chart import chart_modes

        found = detector.detect(tally, running)
        total, bins = found.histogram.total, len(found.histogram.counts)
        summary = (
            f"{count(len(found), 'mode')} among {count(total, 'value')} in {count(bins, 'bin')}"
        )
        darkest = f". The darkest has log10 NFA {found.log10_nfa[0]:.1f}." if found else ""

        def encode(suffix: str) -> bytes:
            if suffix in (".csv", ".json"):
                return encode_modes(found, suffix)
            return chart_modes(found, summary + darkest).encode(suffix)

        return Outcome(encode, f"{summary} ({tally.origin})")

    run(make_plan(files, formats), running, read, compute)
