"""Time a batch through the command against a plain loop of decoding and detecting.

    python bench/batch.py FOLDER_OF_JPEGS [--count 1000] [--format csv]

The JPEGs are copied in turn until there are `count` files. Both sides run as whole processes,
start-up included, and the loop is also timed from inside, warm. Each figure is a median.
"""

import argparse
import itertools
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import gpu_acontrario as ac

TARGET = 1.5


def plain_loop(folder: Path) -> float:
    """Give the seconds that decoding and detecting take, after one image has warmed up."""
    paths = sorted(folder.iterdir())
    ac.detect_segments(ac.read_image(paths[0]))
    start = time.perf_counter()
    for path in paths:
        ac.detect_segments(ac.read_image(path))
    return time.perf_counter() - start


def timed(*arguments: object) -> tuple[float, str]:
    """Run Python, and give the seconds it took and what it printed."""
    start = time.perf_counter()
    printed = subprocess.check_output([sys.executable, *map(str, arguments)], text=True)
    return time.perf_counter() - start, printed


def compare(originals: list[Path], count: int, form: str, repeats: int) -> None:
    rounds = []
    with tempfile.TemporaryDirectory() as scratch:
        inputs, outputs = Path(scratch, "in"), Path(scratch, "out")
        inputs.mkdir()
        for i, original in zip(range(count), itertools.cycle(originals)):
            shutil.copyfile(original, inputs / f"{i:06}.jpg")
        segments = "-m", "gpu_acontrario", "segments", "--quiet", "--format", form
        timed(*segments, originals[0], "-o", f"{outputs}/")  # compiles
        for _ in range(repeats):  # in alternation, so that a busy spell hits both sides
            shutil.rmtree(outputs)
            loop, warm = timed(__file__, inputs, "--loop")
            command, _ = timed(*segments, inputs, "-o", outputs)
            rounds.append((command, loop, float(warm)))

    command, loop, warm = map(statistics.median, zip(*rounds, strict=True))
    print(f"{count} JPEGs to {form}, median of {repeats}")
    print(f"command, whole process     {command:6.2f} s")
    print(f"plain loop, whole process  {loop:6.2f} s   ratio {command / loop:.2f}")
    print(f"plain loop, warm           {warm:6.2f} s   ratio {command / warm:.2f}")
    print(f"target: a ratio of at most {TARGET}")


def main() -> None:
    data = os.environ.get("ACONTRARIO_DATA")
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, nargs="?", default=data and Path(data, "york"))
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--format", default="csv")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--loop", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    originals = sorted(args.folder.glob("*.jpg")) if args.folder else []
    if not originals:
        parser.error("name a folder of .jpg files, or set ACONTRARIO_DATA")
    if args.loop:
        print(plain_loop(args.folder))
    else:
        compare(originals, args.count, args.format, args.repeats)


if __name__ == "__main__":
    main()
