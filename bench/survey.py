"""Time every public function and command beside a peer or a floor, the worst gap first.

    python bench/survey.py [--quick] [--cold] [--cpu-time] [--on INPUT] [PATTERN]

The cases are in survey.toml. Each runs in a process of its own, on the CPU. "First" is its first
call there, which loads the kernels; the other columns are warm. Needs Linux.
"""

import argparse
import ctypes
import functools
import inspect
import multiprocessing
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
import tomllib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import survey_tools
from common import data, show
from memory import resident

import gpu_acontrario as ac
from gpu_acontrario.backend import cache

TABLE = tomllib.loads(Path(__file__).with_suffix(".toml").read_text())
PATIENCE = 0.2  # seconds, after which a call is not repeated
ROUNDS = 5
COMMAND = "acontrario "
# A child inherits the peak memory of its parent, so a small one stands between.
LAUNCHER = """import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print(status, time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss)"""
_loaded: set[str] = set()


class Cost(NamedTuple):
    wall: float
    cpu: float
    peak: int  # bytes


def words(code: str) -> list[str]:
    """The names that an expression reads."""
    return re.findall(r"(?<![\w.'/])[A-Za-z_]\w*\b(?![='])", code)


@functools.cache
def scope_of(name: str) -> dict[str, Any]:
    return {**vars(survey_tools), "data": data("")}


def prepare(code: str, name: str) -> Callable[[], Any]:
    """Make what an expression needs of the input `name`, and give its evaluation."""
    scope, recipes = scope_of(name), TABLE["recipes"] | TABLE["inputs"][name]
    for word in words(code):
        if word in recipes and word not in scope:
            scope[word] = prepare(recipes[word], name)()
    scope["ac"] = ac
    return functools.partial(eval, compile(code, name, "eval"), scope)


def call(job: Callable[[], Any]) -> Cost:
    ctypes.CDLL(None).malloc_trim(0)  # or the call would reuse what earlier ones freed
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before, cpu, wall = resident("VmRSS"), time.process_time(), time.perf_counter()
    job()
    return Cost(time.perf_counter() - wall, time.process_time() - cpu, resident("VmHWM") - before)


def python(*arguments: str) -> Cost:
    line = [sys.executable, "-S", "-c", LAUNCHER, sys.executable, *arguments]
    done = subprocess.run(line, capture_output=True, text=True, check=True)
    status, wall, cpu, peak = map(float, done.stdout.splitlines()[-1].split())
    if status:
        raise RuntimeError(done.stderr)
    return Cost(wall, cpu, 1024 * int(peak))


def repeat(job: Callable[[], Any], first: Cost) -> Cost:
    """Take the median time of a few more calls, if they are short."""
    times = []
    while len(times) < ROUNDS and first.wall * (len(times) + 1) < PATIENCE:
        cpu, wall = time.process_time(), time.perf_counter()
        job()
        times.append((time.perf_counter() - wall, time.process_time() - cpu))
    wall, cpu = map(statistics.median, zip(*times or [first[:2]], strict=True))
    return Cost(wall, cpu, first.peak)


def cost(code: str, name: str, *, once: bool = False) -> Cost:
    if code.startswith(COMMAND):
        parts = (prepare(f"f'{part}'", name)() for part in code.split()[1:])
        return python("-m", "gpu_acontrario", *parts)
    job = prepare(code, name)
    return call(job) if once else repeat(job, call(job))


def count_kernels() -> int:
    return len(list(cache.folder().glob("*")))


def measure(code: str, names: list[str], cold: bool) -> list[Cost]:
    """Give the first call, then a warm one for each input."""
    if cold:
        os.environ["ACONTRARIO_CACHE"] = tempfile.mkdtemp(dir=".")
    costs = [cost(code, names[0], once=True)]
    for name in names:
        kernels, warm = count_kernels(), cost(code, name)
        costs.append(warm if count_kernels() == kernels else cost(code, name))  # it compiled
        scope_of.cache_clear()
    return costs


@functools.cache
def peer_cost(peer: str, name: str) -> Cost:
    """A "+" adds the costs of peers."""
    if " + " in peer:
        parts = (peer_cost(part, name) for part in peer.split(" + "))
        return Cost(*map(sum, zip(*parts, strict=True)))
    if peer == "import":
        return min(python("-c", "import numba, cv2") for _ in range(2))
    code, factor = TABLE["peers"][peer], TABLE["sampled"].get(peer, "1")
    if peer not in _loaded:  # its first call may import something
        _loaded.add(peer)
        cost(code, name, once=True)
    (wall, cpu, peak), times = cost(code, name), prepare(factor, name)()
    return Cost(wall * times, cpu * times, peak)


def uncovered() -> list[str]:
    """List the public names and commands with no case. A class counts if a case returns it."""
    import typer

    from gpu_acontrario.cli import app

    text = " ".join(TABLE["cases"])
    called = set(re.findall(r"\bac\.(\w+)", text))
    results = (inspect.signature(getattr(ac, name)).return_annotation for name in called)
    known = called | set(re.findall(r"\w+", str([*results])))
    commands = set(typer.main.get_command(app).commands)
    return sorted({*ac.__all__} - known | commands - set(re.findall(rf"{COMMAND}(\S+)", text)))


def inputs_of(sets: str, options: argparse.Namespace) -> list[str]:
    names = [name for word in sets.split() for name in TABLE["sets"].get(word, word).split()]
    names = [name for name in names if re.search(options.on, name)]
    return [name for name in names if not (options.quick and name.endswith("!"))]


def survey(options: argparse.Namespace) -> Iterator[tuple[float, list[str]]]:
    context = multiprocessing.get_context("forkserver")  # which imports this script only once
    for code, (sets, peer) in TABLE["cases"].items():
        if not re.search(options.pattern, code) or not (names := inputs_of(sets, options)):
            continue
        with context.Pool(1) as pool:
            first, *costs = pool.apply(measure, (code, names, options.cold))
        for name, ours in zip(names, costs, strict=True):
            theirs = peer_cost(peer, name)
            a, b, start = (c.cpu if options.cpu_time else c.wall for c in (ours, theirs, first))
            row = [f"{a / b:.3g}", code.removeprefix("ac."), name, f"{1000 * a:,.1f}", peer]
            row += [f"{1000 * b:,.1f}", f"{ours.peak / 1e6:.0f}", f"{theirs.peak / 1e6:.0f}"]
            row.append(f"{1000 * start:,.0f}" if name == names[0] else "")
            print(*row, sep=" | ", file=sys.stderr)
            yield a / b, row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("pattern", nargs="?", default="", help="a regular expression for cases")
    parser.add_argument("--on", default="", metavar="INPUT", help="one for inputs")
    parser.add_argument("--quick", action="store_true", help='skip the large inputs, marked "!"')
    parser.add_argument("--cold", action="store_true", help="compile in each first call")
    parser.add_argument("--cpu-time", action="store_true", help="for a machine that is busy")
    parser.add_argument("--check", action="store_true", help="only look for missing cases")
    options = parser.parse_args()
    if missing := uncovered():
        sys.exit(f"survey.toml has no case for {', '.join(missing)}.")
    if options.check:
        return
    os.environ |= {"ACONTRARIO_DEVICE": "cpu", "ACONTRARIO_DATA": str(data("").resolve())}
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        rows = [row for _, row in sorted(survey(options), reverse=True)]
    header = ["Gap", "Case", "Input", "ms", "Peer or floor", "ms", "MB", "Peer's MB", "First, ms"]
    show("The gap is our time over the peer's", header, rows)


if __name__ == "__main__":
    main()
