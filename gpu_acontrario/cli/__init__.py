"""The ``acontrario`` command.

Nothing here imports NumPy, Numba or Rich at the top, so help and refusals come at once.
"""

import contextlib
from collections.abc import Sequence
from typing import Annotated

import typer

from gpu_acontrario import __version__
from gpu_acontrario.cli import console, garbage
from gpu_acontrario.cli.commands.alignments import alignments
from gpu_acontrario.cli.commands.clusters import clusters
from gpu_acontrario.cli.commands.codec import decode, encode
from gpu_acontrario.cli.commands.curves import boundaries, continuations, edges
from gpu_acontrario.cli.commands.declutter import declutter
from gpu_acontrario.cli.commands.demo import demo
from gpu_acontrario.cli.commands.generate import generate
from gpu_acontrario.cli.commands.info import info
from gpu_acontrario.cli.commands.modes import modes
from gpu_acontrario.cli.commands.point_alignments import point_alignments
from gpu_acontrario.cli.commands.quantize import quantize
from gpu_acontrario.cli.commands.segments import segments
from gpu_acontrario.cli.commands.squares import squares
from gpu_acontrario.cli.commands.vanishing import vanishing_points
from gpu_acontrario.cli.options import with_groups

app = typer.Typer(
    add_completion=False,
    rich_markup_mode="markdown",
    context_settings={"help_option_names": ["-h", "--help"]},
)
_DETECTORS = segments, alignments, boundaries, edges, continuations, squares
_GROUPINGS = vanishing_points, clusters, point_alignments, modes, quantize
for command in (demo, generate, *_DETECTORS, declutter, encode, decode, *_GROUPINGS, info):
    app.command()(with_groups(command))


@app.callback(invoke_without_command=True)
def _acontrario(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False,
) -> None:
    """Find the structures of an image that cannot be accidents, and generate from them."""
    if version or context.invoked_subcommand is None:
        typer.echo(f"acontrario {__version__}" if version else context.get_help())
        raise typer.Exit


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command, and give its exit status. Without `arguments` it is this whole process."""
    command = typer.main.get_command(app)
    try:
        with (
            garbage.ignored() if arguments is None else contextlib.nullcontext(),
            console.plain_warnings(),
            console.sure_interrupts(),
            console.tidy_termination() as heard,
        ):
            status = command.main(arguments, "acontrario", standalone_mode=False) or 0
        return 128 + heard[0] if heard else status
    except typer.TyperException as error:
        console.say(f"Error: {error.format_message()}")
        return error.exit_code
    except (ImportError, MemoryError, OSError, RuntimeError, ValueError) as error:
        console.say(f"Error: {console.cause(error)}")
        return 1
