"""Carry out a plan: read, compute and write, for one file or for a batch."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import typer

from gpu_acontrario.cli import console
from gpu_acontrario.cli.options import Running
from gpu_acontrario.cli.plan import Plan, Task
from gpu_acontrario.core.progress import progress_log
from gpu_acontrario.io.atomic import write_whole
from gpu_acontrario.io.suffixes import TIFFS, ZARR

_MOST_AHEAD = 4  # files being decoded, and as many being written: this bounds the memory
_NAMED_FAILURES = 10


class Outcome(NamedTuple):
    """What a command made of one input."""

    encode: Callable[[str], bytes]  # gives the content of a file with this extension
    summary: str  # for stderr, such as "12 segments"
    report: str | None = None  # for stdout
    store: Callable[[list[Path]], None] | None = None  # writes Zarr, and lazy TIFF, in blocks
    is_lazy: bool = False  # writing may do the work, on a cluster


def run[T](
    plan: Plan,
    running: Running,
    read: Callable[[Path], T],
    compute: Callable[[T], Outcome],
    *,
    note: str = "",
) -> None:
    """Apply `compute` to what `read` gives for each input, write the outputs, and say so."""
    tasks = [task for task in plan.tasks if not (plan.skip_existing and task.is_finished())]
    tally = _Tally(skipped=len(plan.tasks) - len(tasks))
    if not tasks:
        message = f"Skipped {console.count(tally.skipped, 'file')}: the outputs are up to date."
    elif plan.is_batch:
        _run_batch(tasks, running, read, compute, tally)
        message = f"{tally} {note}"
    else:
        outcome = _run_one(tasks[0], running, read, compute)
        if plan.printed:
            typer.echo(outcome.encode(plan.printed), nl=False)
        _report(tasks[0], outcome)
        names = ", ".join(map(str, tasks[0].targets))
        message = f"Wrote {names}: {outcome.summary}. {note}" if names else note
    if tally.failed or (message and not running.quiet):
        console.say(message)
    if tally.failed:
        raise typer.Exit(1)


def _run_one[T](
    task: Task, running: Running, read: Callable[[Path], T], compute: Callable[[T], Outcome]
) -> Outcome:
    with console.progress(quiet=running.quiet):
        content = read(task.source)  # first, so that a bad file is refused before Numba loads
        progress_log.info("starting")
        running.start()
        outcome = compute(content)
        progress_log.info("writing")
        _write(task, outcome, sync=True)
    return outcome


def _write(task: Task, outcome: Outcome, *, sync: bool) -> None:
    in_blocks = (ZARR, *TIFFS) if outcome.is_lazy else (ZARR,)
    stored = [t for t in task.targets if outcome.store and t.suffix.lower() in in_blocks]
    # Encode them all first: if one format refuses, none is written.
    contents = {t: outcome.encode(t.suffix.lower()) for t in task.targets if t not in stored}
    for target in task.targets:
        if not target.parent.is_dir():
            target.parent.mkdir(parents=True, exist_ok=True)
    if outcome.store and stored:
        outcome.store(stored)
    for target, content in contents.items():
        write_whole(target, content, sync=sync)


def _report(task: Task, outcome: Outcome) -> None:
    if outcome.report:
        print(console.one_line(f"{task.source}: {outcome.report}"), flush=True)


@dataclass
class _Tally:
    skipped: int
    done: int = 0
    failed: list[Path] = field(default_factory=list)

    def fail(self, task: Task, error: Exception) -> None:
        self.failed.append(task.source)
        name, cause = repr(str(task.source)), console.cause(error)
        console.say(f"Error: {cause}" if name in cause else f"Error: {name}: {cause}")

    def __str__(self) -> str:
        text = f"{console.count(self.done, 'file')} done"
        if self.skipped:
            text += f", {self.skipped:,} skipped"
        if self.failed:
            names = ", ".join(repr(str(path)) for path in self.failed[:_NAMED_FAILURES])
            more = " and the others above" if len(self.failed) > _NAMED_FAILURES else ""
            text += f", {len(self.failed):,} failed: {names}{more}"
        return text + "."


def _run_batch[T](
    tasks: list[Task],
    running: Running,
    read: Callable[[Path], T],
    compute: Callable[[T], Outcome],
    tally: _Tally,
) -> None:
    try:
        with console.progress(len(tasks), quiet=running.quiet) as advance:
            _overlap(tasks, min(running.start(), _MOST_AHEAD), read, compute, tally, advance)
    except KeyboardInterrupt:
        console.say(f"Interrupted. {tally} Add --skip-existing to go on from there.")
        raise


def _overlap[T](
    tasks: list[Task],
    depth: int,
    read: Callable[[Path], T],
    compute: Callable[[T], Outcome],
    tally: _Tally,
    advance: Callable[[], None],
) -> None:
    """Compute on this thread, while others decode the next files and write the last ones."""
    writes: deque[tuple[Task, Outcome, Future[None]]] = deque()

    def settle() -> None:
        task, outcome, written = writes[0]
        error = written.exception()
        writes.popleft()
        if isinstance(error, Exception):
            tally.fail(task, error)
        else:
            tally.done += 1
            _report(task, outcome)
        advance()

    with ThreadPoolExecutor(2 * depth) as pool:
        reads = deque(pool.submit(read, task.source) for task in tasks[:depth])
        try:
            for following, task in enumerate(tasks, depth):
                if following < len(tasks):
                    reads.append(pool.submit(read, tasks[following].source))
                try:
                    outcome = compute(reads.popleft().result())
                    if outcome.is_lazy:  # here, where Ctrl-C can stop it
                        _write(task, outcome, sync=True)
                except console.UsageError:
                    raise
                except Exception as error:  # Whatever one file does, the rest go on.
                    tally.fail(task, error)
                    advance()
                    continue
                # Waiting for the disk would take longer than detecting does.
                left = Task(task.source, []) if outcome.is_lazy else task
                writes.append((task, outcome, pool.submit(_write, left, outcome, sync=False)))
                while writes and (len(writes) > depth or writes[0][2].done()):
                    settle()
        finally:  # After Ctrl-C too, what is computed is written.
            while writes:
                settle()
