"""Groups of options that several commands share."""

import contextlib
import dataclasses
import functools
import inspect
import math
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

import gpu_acontrario as ac
from gpu_acontrario.cli import garbage
from gpu_acontrario.cli.console import UsageError, cause

if TYPE_CHECKING:
    import numpy as np


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the fields of each dataclass parameter as options, and regroup their values."""
    groups: dict[str, Any] = {}
    flat: list[inspect.Parameter] = []
    for name, parameter in inspect.signature(command).parameters.items():
        if dataclasses.is_dataclass(parameter.annotation):
            groups[name] = parameter.annotation
            flat += inspect.signature(groups[name]).parameters.values()
        else:
            flat.append(parameter)

    def wrapper(**values: Any) -> None:
        built = {
            name: group(*(values.pop(field.name) for field in dataclasses.fields(group)))
            for name, group in groups.items()
        }
        command(**built, **values)

    functools.update_wrapper(wrapper, command)
    wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    signature = inspect.Signature([p.replace(kind=p.KEYWORD_ONLY) for p in flat])
    wrapper.__signature__ = signature  # type: ignore[attr-defined]
    return wrapper


@contextlib.contextmanager
def as_flags(names: Collection[str]) -> Iterator[None]:
    """Restate the library's refusal of one of these options as a usage error."""
    try:
        yield
    except ValueError as error:
        name, _, rest = str(error).partition(" ")
        if name in names:
            raise UsageError(f"--{name.replace('_', '-')} {rest}") from error
        raise


def panel(title: str) -> Callable[..., Any]:
    """Give a maker of options that the help lists under this title."""
    return lambda help, *flags, **more: typer.Option(
        *flags, help=help, rich_help_panel=title, **more
    )


_files, _image, _detector, _machine = map(panel, ["Files", "Image", "Detector", "Running"])


@dataclass(frozen=True)
class Files:
    """What to read and where to write. Names stay strings, which keep a final slash."""

    inputs: Annotated[list[str], typer.Argument(metavar="INPUT...", help="Files, or folders.")]
    outputs: Annotated[
        list[str] | None,
        _files(
            "A file, whose extension gives the format, or a folder. May be repeated.",
            *("--output", "-o"),
            metavar="PATH",
        ),
    ] = None
    formats: Annotated[
        list[str] | None,
        _files(
            "The extension to write in a folder or on stdout. May be repeated.",
            *("--format", "-f"),
            metavar="EXT",
        ),
    ] = None
    recursive: Annotated[bool, _files("Read subfolders too.", "--recursive", "-r")] = False
    skip_existing: Annotated[
        bool, _files("Skip inputs whose outputs exist and are newer.", "--skip-existing")
    ] = False


@dataclass(frozen=True)
class Reading:
    """Which pixels of an image file count, and what their values mean."""

    page: Annotated[int | None, _image("Page or frame, from 0.", min=0)] = None
    mask: Annotated[
        str | None, _image("An image that is black where pixels must be ignored.", metavar="PATH")
    ] = None
    value_range: Annotated[
        tuple[float, float] | None,
        _image("The values of black and white. Estimated unless 8-bit.", metavar="BLACK WHITE"),
    ] = None

    @functools.cached_property
    def usable(self) -> "np.ndarray | None":
        """The mask's pixels, decoded once."""
        import numpy as np

        try:
            return None if self.mask is None else np.ma.filled(ac.read_image(self.mask), 0) != 0
        except (OSError, ValueError) as error:
            raise UsageError(f"--mask: {cause(error)}") from error


@dataclass(frozen=True)
class Running:
    """Where to compute, and how much to say."""

    device: Annotated[
        Literal["auto", "cpu", "cuda"] | None,
        _machine("Where to compute. By default a GPU if one works."),
    ] = None
    threads: Annotated[int | None, _machine("CPU threads. By default every core.", min=1)] = None
    quiet: Annotated[bool, _machine("Say only warnings and errors.", "--quiet", "-q")] = False

    def start(self) -> int:
        """Load the library, refuse a device that cannot be had, and give the thread count."""
        from gpu_acontrario.backend.devices import compute, cpu

        ac.set_threads(self.threads)
        compute(lambda backend: None, self.device, like=None)
        garbage.resume()
        return cpu().threads


@dataclass(frozen=True)
class Detector:
    """The options of `detect_segments`, under the same names."""

    epsilon: Annotated[float, _detector("Bound on the mean number of segments in noise.")] = 1.0
    min_length: Annotated[float, _detector("Leave out shorter segments, in pixels.")] = 0.0
    multiscale: Annotated[
        bool, _detector("Find soft edges too, and long ones whole.", "--multiscale")
    ] = False
    scale: Annotated[float, _detector("Work at this size, from 0.01 to 4.")] = 0.8
    sigma_scale: Annotated[float, _detector("Blur of that resampling, in its pixels.")] = 0.6
    quantization: Annotated[float, _detector("Error of a gradient, in grey levels.")] = 2.0
    tolerance: Annotated[
        float, _detector("Angle within which a pixel is aligned, in radians.", show_default="pi/8")
    ] = math.pi / 8
    density: Annotated[float, _detector("Share of its rectangle that a region must fill.")] = 0.7
    bins: Annotated[int, _detector("Levels into which gradients are sorted.")] = 1024
    tile: Annotated[
        int | None, _detector("Side of the tiles grown in parallel. 0 is the published order.")
    ] = None

    def apply[T](
        self,
        function: Callable[..., T],
        image: "np.ndarray",
        reading: Reading,
        running: Running,
        **more: Any,
    ) -> T:
        """Call a function that takes these options. Its refusal of one becomes a usage error."""
        return _call(function, self.settings | more, image, reading, running)

    @property
    def settings(self) -> dict[str, Any]:
        """The keywords for `detect_segments`."""
        settings = dict(vars(self))
        if (tile := settings.pop("tile")) is not None:
            settings["tile"] = tile or None
        return settings

    def detect(self, image: "np.ndarray", reading: Reading, running: Running) -> "ac.Segments":
        """Call `detect_segments`."""
        return call_detector("segments", self.settings, image, reading, running)


def call_detector(
    name: str, settings: Mapping[str, Any], image: "np.ndarray", reading: Reading, running: Running
) -> Any:
    """Call ``detect_<name>``, and restate its refusal of an option as a usage error."""
    return _call(getattr(ac, f"detect_{name}"), settings, image, reading, running)


def _call[T](
    function: Callable[..., T],
    settings: Mapping[str, Any],
    image: Any,
    reading: Reading,
    running: Running,
) -> T:
    settings = {**settings, "value_range": reading.value_range}
    with as_flags(settings):
        return function(image, mask=reading.usable, device=running.device, **settings)


Seed = Annotated[
    int | None, typer.Option(min=0, help="Makes the sample repeatable, on any device.")
]
