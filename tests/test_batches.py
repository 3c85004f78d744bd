"""The command on many files."""

import os
import threading
import weakref
from pathlib import Path

import numpy as np
import pytest
from command_line import command_fixture, contents, save_box, table  # noqa: F401
from data_folder import data_path

import gpu_acontrario as ac
from gpu_acontrario.cli import run as runner

PATIENCE = 120  # seconds; only a failing test waits for them


def names(folder):
    return sorted(name for name, content in contents(folder).items() if content is not False)


def left_side(path):
    """Tell which box a table came from."""
    return round(np.sort(table(path)[:, [0, 2]].mean(axis=1))[0] + 0.5)


def save_boxes(count):
    return [save_box(f"in/{i:02}.png", 10 + i) for i in range(count)]


@pytest.mark.parametrize("threads", [1, 3])
def test_each_file_gets_its_own_results(acontrario, threads):
    save_boxes(12)

    run = acontrario("segments", "in", "-o", "a/b", "-f", "csv", "-f", ".SVG", "--threads", threads)

    assert run == (0, "", ["12 files done."])
    assert names("a/b") == [f"{i:02}.png.{form}" for i in range(12) for form in ("csv", "svg")]
    assert [left_side(f"a/b/{i:02}.png.csv") for i in range(12)] == list(range(10, 22))


def test_a_batch_generates_what_single_runs_do(acontrario):
    paths = save_boxes(3)

    batch = acontrario("generate", *paths, "-o", "all", "--seed", 5, "--check")
    singles = [
        acontrario("generate", path, "-o", "each/", "--seed", 5, "--check") for path in paths
    ]

    assert batch.messages == ["3 files done. The seed is 5."]
    assert batch.out == "".join(run.out for run in singles)
    assert contents("all") == contents("each")


def test_like_names_never_share_an_output(acontrario):
    lefts = {"x/a.jpg": 20, "x/a.png": 30, "y/a.png": 40}
    for name, left in lefts.items():
        save_box(f"in/{name}", left)

    acontrario("segments", *(f"in/{name}" for name in lefts), "-o", "files")
    acontrario("segments", Path("in/y").absolute(), "in/x", "in/x/a.jpg", "-o", "folders")
    acontrario("segments", "in", "--recursive", "-o", "tree")

    assert {name: left_side(f"files/{name}.csv") for name in lefts} == lefts
    assert contents("files") == contents("folders") == contents("tree")


def test_a_new_neighbour_renames_nothing(acontrario):
    save_box("in/a.png", 30)
    acontrario("segments", "in", "-o", "out")
    before = contents("out")
    save_box("in/a.jpg", 50)

    assert acontrario("segments", "in", "-o", "out", "--skip-existing").status == 0
    assert contents("out").items() > before.items()
    assert left_side("out/a.jpg.csv") == 50


def test_a_folder_gives_its_visible_images(acontrario):
    for name in ("a.JPG", "b.tif", "._a.jpg", "sub/c.png", ".git/d.png"):
        save_box(f"in/{name}")
    Path("in/notes.txt").touch()

    assert acontrario("segments", "in", "-o", "flat").status == 0
    assert acontrario("segments", "in", "-o", "deep", "-r").status == 0

    assert names("flat") == ["a.JPG.csv", "b.tif.csv"]
    assert names("deep") == ["a.JPG.csv", "b.tif.csv", "sub/c.png.csv"]


def test_failures_are_reported_and_stop_nothing(acontrario):
    save_boxes(6)
    Path("in/00.png").write_text("not a picture")
    ac.write_image("in/02.png", np.zeros((9, 9), np.uint8))  # does not fit the mask
    Path("out/04.png.csv").mkdir(parents=True)
    ac.write_image("mask.png", np.ones((100, 160), bool))

    run = acontrario("segments", "in", "-o", "out", "--mask", "mask.png", "--quiet")

    *errors, summary = run.messages
    assert run.status == 1
    assert names("out") == ["01.png.csv", "03.png.csv", "05.png.csv"]
    assert summary.startswith("3 files done, 3 failed")
    causes = {"00.png": "not a JPEG", "02.png": "mask must have shape", "04.png": "directory"}
    for (name, cause), error in zip(causes.items(), errors, strict=True):
        assert name in summary
        assert name in error
        assert cause in error


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("segments in", "-o FOLDER"),
        ("segments in -o all.csv", "--format csv"),
        ("segments in -o out -f txt", "--format must be"),
        ("segments in -o out --density 2", "--density must be"),
        ("segments in -o out --mask gone.png", "--mask"),
        ("segments in -o in/00.png/out", "Not a directory"),
        ("segments nothing -o out", "nothing to read"),
        ("generate in -o in", "would mix with its inputs"),
        ("generate in -o out -f jpg --depth 16", "depth must be"),
    ],
)
def test_a_fault_of_the_command_line_is_said_once(acontrario, line, cause):
    save_boxes(3)
    Path("nothing").mkdir()
    before = contents()

    run = acontrario(*line.split())

    [message] = run.messages
    assert run.status != 0
    assert cause in message
    assert contents() == before


@pytest.mark.skipif(os.name != "posix", reason="needs links")
def test_no_input_of_a_batch_is_written_over(acontrario):
    save_box("a.png")
    save_box("a.png.png")
    Path("out").mkdir()
    Path("out/a.png.png").symlink_to(save_box("b.png").absolute())
    before = contents()

    by_name = acontrario("generate", "a.png", "a.png.png", "-o", ".")
    by_link = acontrario("generate", "a.png", "b.png", "-o", "out")

    assert by_name.status == by_link.status == 2
    assert contents() == before


def test_a_rerun_skips_only_what_is_finished(acontrario):
    save_boxes(5)
    command = "segments", "in", "-o", "out", "-f", "csv", "-f", "json", "--skip-existing"
    acontrario(*command)
    finished = contents("out")
    Path("out/01.png.json").unlink()
    Path("out/02.png.csv").write_bytes(b"")
    os.utime("out/03.png.csv", (0, 0))  # older than its input

    assert acontrario(*command).messages == ["3 files done, 2 skipped."]
    assert contents("out") == finished
    assert acontrario(*command) == (0, "", ["Skipped 5 files: the outputs are up to date."])
    assert acontrario(*command[:-1]).messages == ["5 files done."]


@pytest.mark.filterwarnings("default")
def test_earlier_outputs_are_not_taken_as_inputs(acontrario):
    save_boxes(2)
    command = "generate", "in", "--recursive", "--quiet", "-o"

    assert acontrario(*command, "in/first").messages == []
    assert acontrario(*command, "in/first").messages == []
    [warning] = acontrario(*command, "in/second").messages

    assert "Leaving out 2 files" in warning
    assert names("in/first") == names("in/second") == ["00.png.png", "01.png.png"]
    assert acontrario("segments", "in/first", "-o", "in/first").messages == ["2 files done."]


def test_ctrl_c_keeps_what_is_computed_and_a_rerun_goes_on(acontrario, monkeypatch):
    save_boxes(8)
    detect, calls = ac.detect_segments, []

    def interrupted(*args, **options):
        calls.append(None)
        if len(calls) == 4:
            raise KeyboardInterrupt
        return detect(*args, **options)

    monkeypatch.setattr(ac, "detect_segments", interrupted)
    status, _, [message] = acontrario("segments", "in", "-o", "out")

    assert status == 130
    assert message.startswith("Interrupted. 3 files done.")
    assert [left_side(f"out/{name}") for name in names("out")] == [10, 11, 12]
    rerun = acontrario("segments", "in", "-o", "out", "--skip-existing")
    assert rerun.messages == ["5 files done, 3 skipped."]


def test_reading_and_writing_overlap_with_computing(acontrario, monkeypatch):
    save_boxes(3)
    read, detect, write = ac.read_image, ac.detect_segments, runner.write_whole
    meeting = threading.Barrier(3, timeout=PATIENCE)  # opens only if all three are under way

    def meeting_at(call, function):
        calls = iter(range(3))

        def wrapper(*args, **options):
            if next(calls) == call:
                meeting.wait()
            return function(*args, **options)

        return wrapper

    def read_and_meet(path, **options):
        if path.name == "02.png":
            meeting.wait()
        return read(path, **options)

    monkeypatch.setattr(ac, "read_image", read_and_meet)
    monkeypatch.setattr(ac, "detect_segments", meeting_at(1, detect))
    monkeypatch.setattr(runner, "write_whole", meeting_at(0, write))

    assert acontrario("segments", "in", "-o", "out", "--threads", 1).messages == ["3 files done."]


def test_only_a_few_images_are_in_memory_at_once(acontrario, monkeypatch):
    save_boxes(40)
    read, detect, seen, alive = ac.read_image, ac.detect_segments, [], []

    def tracked(*args, **options):
        image = read(*args, **options).copy()
        seen.append(weakref.ref(image))
        alive.append(sum(reference() is not None for reference in seen))
        return image

    monkeypatch.setattr(ac, "read_image", tracked)
    # A thread of the CPU backend that wakes late still holds its arguments, so it gets a copy.
    monkeypatch.setattr(ac, "detect_segments", lambda image, **more: detect(image.copy(), **more))
    acontrario("segments", "in", "-o", "out", "-f", "png", "--threads", 2)

    assert len(alive) == 40
    assert max(alive) <= 8


@pytest.mark.filterwarnings("default")
@pytest.mark.parametrize("command", ["segments", "generate"])
def test_every_sample_format_goes_through(acontrario, command):
    folder = data_path("formats")
    images = [path for path in folder.rglob("*.*") if path.suffix != ".md"]

    assert acontrario(command, folder, "-r", "-o", "out", "-f", "png").status == 0
    assert len(names("out")) == len(images)
