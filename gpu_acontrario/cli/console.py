"""What the user reads: messages and progress, all on stderr, so that stdout holds only data."""

import contextlib
import logging
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Iterator

import typer

from gpu_acontrario.core.progress import progress_log


class UsageError(typer.TyperException):
    """A fault of the command line and not of one file, so it stops a batch."""

    exit_code = 2


def one_line(text: str) -> str:
    """Join lines, and spell out what a terminal would obey or could not encode."""
    joined = " ".join(line.strip() for line in text.splitlines())
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in joined)


def say(text: str) -> None:
    """Write one line on stderr. A progress bar stays below it."""
    sys.stderr.write(one_line(text) + "\n")


def count(number: int, noun: str) -> str:
    """Give "1 file" or "2,000 files"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def cause(error: Exception) -> str:
    """Put an error into words."""
    if isinstance(error, OSError) and error.filename is not None:
        return f"{str(error.filename)!r}: {error.strerror}."
    if isinstance(error, MemoryError):
        return f"Not enough memory. {error}".strip()
    return str(error) or type(error).__name__


@contextlib.contextmanager
def plain_warnings() -> Iterator[None]:
    """Show each warning as one line, without the source code that raised it."""
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: say(f"Warning: {message}")
        yield


@contextlib.contextmanager
def sure_interrupts() -> Iterator[None]:
    """Raise again a Ctrl-C that lands in a callback from the compiler, where Python drops it."""

    def interrupt(frame: object, event: str, argument: object) -> None:
        if event == "call":
            raise KeyboardInterrupt  # which also removes this profiler

    def dropped(report: "sys.UnraisableHookArgs") -> None:
        if report.exc_type is KeyboardInterrupt:
            sys.setprofile(interrupt)
        else:
            usual(report)

    usual, sys.unraisablehook = sys.unraisablehook, dropped
    try:
        yield
    finally:
        sys.unraisablehook = usual


@contextlib.contextmanager
def tidy_termination() -> Iterator[list[int]]:
    """Make `kill`, or a closed terminal, unwind as Ctrl-C does. Give the list of signals heard.

    Dying at once would leave a half-written output of gigabytes, hidden.
    """
    heard: list[int] = []

    def interrupt(number: int, frame: object) -> None:
        heard.append(number)
        if len(heard) == 1:  # `timeout` sends two, and the second must not cut the tidying short
            raise KeyboardInterrupt

    may_listen = threading.current_thread() is threading.main_thread()
    with contextlib.ExitStack() as stack:
        for number in signal.Signals if may_listen else ():
            # Under nohup, SIGHUP is ignored and stays so.
            if number.name in ("SIGTERM", "SIGHUP") and signal.getsignal(number) is signal.SIG_DFL:
                stack.callback(signal.signal, number, signal.signal(number, interrupt))
        yield heard


@contextlib.contextmanager
def progress(files: int | None = None, *, quiet: bool) -> Iterator[Callable[[], None]]:
    """Show a bar over the library's stages or over `files`. Give a function that counts a file."""
    if quiet:
        yield lambda: None
        return
    notices = ["Compiling for this machine. Later runs reuse the result and start at once."]

    def compiling(_: logging.LogRecord) -> None:
        if notices:
            say(notices.pop())

    display = _bar(files) if sys.stderr.isatty() else contextlib.nullcontext(lambda: None)
    with _listening("gpu_acontrario.compile", compiling), display as advance:
        yield advance


@contextlib.contextmanager
def _bar(files: int | None) -> Iterator[Callable[[], None]]:
    from rich import progress as rich
    from rich.console import Console

    counter = rich.MofNCompleteColumn() if files else rich.TaskProgressColumn()
    bar = rich.Progress(
        rich.SpinnerColumn(),
        rich.TextColumn("{task.description}", markup=False),
        rich.BarColumn(),
        counter,
        rich.TimeRemainingColumn() if files else rich.TimeElapsedColumn(),
        console=Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True),
        refresh_per_second=5,
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
    )
    task = bar.add_task("files" if files else "reading", total=files)

    def stage(record: logging.LogRecord) -> None:
        name, fraction = record.getMessage(), getattr(record, "fraction", None)
        [line] = bar.tasks
        if files:
            detail = "" if fraction is None else f" ({name} {fraction:.0%})"
            bar.update(task, description=f"files{detail}")
        else:
            line.total = None if fraction is None else 1  # `update` cannot take a total away
            bar.update(task, description=name, completed=fraction or 0)

    with bar, _listening(progress_log.name, stage):
        yield lambda: bar.advance(task)


class _Listener(logging.Handler):
    def __init__(self, hear: Callable[[logging.LogRecord], None]) -> None:
        super().__init__()
        self._hear = hear

    def emit(self, record: logging.LogRecord) -> None:
        self._hear(record)


@contextlib.contextmanager
def _listening(name: str, hear: Callable[[logging.LogRecord], None]) -> Iterator[None]:
    logger, listener = logging.getLogger(name), _Listener(hear)
    level = logger.level
    logger.setLevel(logging.INFO)
    logger.addHandler(listener)
    try:
        yield
    finally:
        logger.removeHandler(listener)
        logger.setLevel(level)
