"""Decide, before any work, which files are read and which are written."""

import functools
import itertools
import os
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from gpu_acontrario.cli.console import UsageError, count
from gpu_acontrario.cli.options import Files
from gpu_acontrario.io.atomic import check_writable
from gpu_acontrario.io.extras import dask_extra
from gpu_acontrario.io.suffixes import READ_IMAGES, ZARR, is_zarr


class Formats(NamedTuple):
    """The extensions of a command's files."""

    writes: Sequence[str]  # the first is the default
    prints: Sequence[str] = ()  # those that may go to stdout
    reads: Sequence[str] = READ_IMAGES  # those looked for in folders


class Task(NamedTuple):
    """An input and its outputs."""

    source: Path
    targets: list[Path]

    def is_finished(self) -> bool:
        """Tell whether every output is there and newer. A power cut can leave empty ones."""
        try:
            parts = self.source.rglob("*") if is_zarr(self.source) else ()
            changed = max(path.stat().st_mtime for path in (self.source, *parts))
            files = [target / "zarr.json" if is_zarr(target) else target for target in self.targets]
            found = [file.stat() for file in files if file.is_file()]
        except OSError:
            return False
        return 0 < len(self.targets) == sum(s.st_size > 0 and s.st_mtime >= changed for s in found)


@dataclass(frozen=True)
class Plan:
    """All that a run will do."""

    tasks: list[Task]
    is_batch: bool
    printed: str | None  # the format of stdout
    skip_existing: bool

    @functools.cached_property
    def suffixes(self) -> set[str]:
        """The extensions of each input's outputs, that of stdout among them."""
        written = {target.suffix.lower() for target in self.tasks[0].targets}
        return written | {self.printed} if self.printed else written


def make_plan(files: Files, formats: Formats, also_read: str | None = None) -> Plan:
    """Pair inputs with outputs. Refuse outputs that cannot be written, or must not be."""
    if "" in (*files.inputs, *(files.outputs or [])):
        raise UsageError("A file name is empty.")
    is_batch = len(files.inputs) > 1 or _holds_inputs(Path(files.inputs[0]))
    outputs = list(dict.fromkeys(files.outputs or ["-"]))
    chosen = [_suffix(f".{f.lstrip('.')}", formats.writes, "--format") for f in files.formats or []]
    suffixes = list(dict.fromkeys(chosen)) or [formats.writes[0]]

    printed, named, folders = None, [], []
    for output in outputs:
        if output == "-":
            printed = _printed(suffixes, formats, is_batch)
        elif _is_folder(output, formats, is_batch):
            folders.append(Path(output))
        else:
            _suffix(Path(output).suffix, formats.writes, f"The extension of {output!r}")
            named.append(Path(output))
    if chosen and not (printed or folders):
        raise UsageError("--format is for folders and stdout; a file's extension gives its format.")

    tasks = [
        Task(source, named + [f / (name + s) for f, s in itertools.product(folders, suffixes)])
        for name, source in _sources(files, formats, folders).items()
    ]
    _protect(tasks, also_read)
    if is_batch and set(suffixes) & set(formats.reads):
        _keep_apart(tasks, files.inputs)
    if ZARR in suffixes:
        dask_extra("zarr", "Zarr")
    for folder in folders:
        _check_folder(folder)
    for path in named:
        _check_named(path)
    return Plan(tasks, is_batch, printed, files.skip_existing and not printed)


def _suffix(suffix: str, known: Sequence[str], what: str) -> str:
    if suffix.lower() not in known:
        raise UsageError(f"{what} must be one of {', '.join(known)}, got {suffix!r}.")
    return suffix.lower()


def _printed(suffixes: list[str], formats: Formats, is_batch: bool) -> str:
    if is_batch:
        raise UsageError("Several inputs need a folder for their results: add -o FOLDER.")
    if not formats.prints:
        raise UsageError(f"Name the output, as in -o out{formats.writes[0]}.")
    if len(suffixes) > 1:
        raise UsageError("Only one --format can go to stdout. Add -o FOLDER for several.")
    return _suffix(suffixes[0], formats.prints, "On stdout, --format")


def _is_folder(output: str, formats: Formats, is_batch: bool) -> bool:
    is_image = Path(output).suffix.lower() == ZARR
    if not is_image and (output.endswith(("/", os.sep)) or Path(output).is_dir()):
        return True
    if is_batch and (suffix := Path(output).suffix.lower()) in formats.writes:
        raise UsageError(
            f"Several inputs cannot share {output!r}. Use -o FOLDER --format {suffix[1:]}."
        )
    return is_batch and not is_image


def _holds_inputs(path: Path) -> bool:
    return os.path.isdir(path) and not is_zarr(path)  # noqa: PTH112 (never raises)


def _sources(files: Files, formats: Formats, outputs: list[Path]) -> dict[str, Path]:
    """Name each input by its path below the deepest folder that holds all the arguments.

    So a name depends neither on their order nor on what else the folders hold.
    """
    given = {Path(name): Path(os.path.abspath(name)) for name in files.inputs}  # noqa: PTH100
    folders = {path for path in given if _holds_inputs(path)}
    root = os.path.commonpath([p if path in folders else p.parent for path, p in given.items()])
    sources: dict[str, Path] = {}
    for path, absolute in given.items():
        found = [path]
        if path in folders:
            found = _originals(list(_scan(path, formats.reads, files.recursive, outputs)))
        above = absolute.relative_to(root)
        for source in found:
            name = str(above / source.relative_to(path))
            other = sources.setdefault(name, source)
            if other is not source and _identity(other) != _identity(source):
                raise UsageError(f"{str(other)!r} and {str(source)!r} would share their outputs.")
    if not sources:
        hint = "" if files.recursive else " Add --recursive to read subfolders."
        raise UsageError(f"There is nothing to read in {', '.join(map(repr, files.inputs))}.{hint}")
    return sources


def _scan(folder: Path, suffixes: Sequence[str], deep: bool, outputs: list[Path]) -> Iterator[Path]:
    """List a folder's inputs in order, without hidden files, output folders or links to folders."""
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        path = folder / entry.name
        if entry.name.startswith("."):
            continue
        if not entry.is_dir():
            if path.suffix.lower() in suffixes:
                yield path
        elif is_zarr(path):
            if ZARR in suffixes:
                yield path
        elif deep and not entry.is_symlink() and _identity(path) not in _identities(outputs):
            try:
                yield from _scan(path, suffixes, deep, outputs)
            except OSError:
                yield path  # Reading it fails too, and is reported like any bad file.


def _originals(paths: list[Path]) -> list[Path]:
    """Leave out a.jpg.png where there is an a.jpg: an earlier run wrote it."""
    names = {path.name for path in paths}
    derived = [path for path in paths if path.stem in names]
    if derived:
        warnings.warn(
            f"Leaving out {count(len(derived), 'file')} named like earlier outputs, such as "
            f"{str(derived[0])!r}. Name files on the command line to read them anyway.",
            stacklevel=1,
        )
    return [path for path in paths if path.stem not in names]


def _protect(tasks: list[Task], also_read: str | None) -> None:
    """Compare files and not names, so that no link or spelling hides an input."""
    read = [task.source for task in tasks] + ([Path(also_read)] if also_read else [])
    inputs = _identities(read)
    for task in tasks:
        for target in task.targets:
            if _identity(target) in inputs:
                raise UsageError(f"Will not write over {str(target)!r}: it is an input.")
    if arrays := _identities(filter(is_zarr, read)):
        for folder in {target.resolve().parent for task in tasks for target in task.targets}:
            if arrays & _identities([folder, *folder.parents]):
                raise UsageError(f"Will not write into {str(folder)!r}: it is part of an input.")


def _keep_apart(tasks: list[Task], arguments: list[str]) -> None:
    """Refuse to write, into a folder that is being read, files that a rerun would read."""
    read = _identities(map(Path, arguments))
    for folder in {target.parent for task in tasks for target in task.targets}:
        if _identity(folder) in read:
            raise UsageError(
                f"Outputs in {str(folder)!r} would mix with its inputs. Choose another folder."
            )


def _check_named(path: Path) -> None:
    if path.suffix.lower() == ZARR:
        from gpu_acontrario.io.stores import check_zarr_writable

        check_zarr_writable(path)
    else:
        check_writable(path)


def _check_folder(folder: Path) -> None:
    """Probe without making the folder: the first output does, so a refusal leaves nothing."""
    nearest = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
    try:
        check_writable(nearest / ".acontrario")
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(folder)) from None


def _identity(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino


def _identities(paths: Iterable[Path]) -> set[tuple[int, int]]:
    return {identity for identity in map(_identity, paths) if identity}
