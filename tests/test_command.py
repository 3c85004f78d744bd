"""The command on one file. Batches are in test_batches.py."""

import contextlib
import ctypes
import dataclasses
import inspect
import json
import logging
import os
import re
import signal
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import tifffile
from command_line import box, command_fixture, contents, save_box, table  # noqa: F401

import gpu_acontrario as ac
from gpu_acontrario.backend import cache, devices
from gpu_acontrario.cli import main
from gpu_acontrario.cli.commands.demo import PHOTOGRAPH
from gpu_acontrario.cli.options import Detector

posix = pytest.mark.skipif(os.name != "posix", reason="needs links, terminals or odd names")
COMMAND = [sys.executable, "-m", "gpu_acontrario"]


def modules_loaded(*arguments):
    code = "import sys; from gpu_acontrario.cli import main; main(); print(*sys.modules)"
    printed = subprocess.check_output([sys.executable, "-c", code, *map(str, arguments)])
    return set(printed.decode(errors="replace").splitlines()[-1].split())


def test_the_module_is_the_command():
    printed = subprocess.check_output([*COMMAND, "--version"], text=True)
    assert printed == f"acontrario {ac.__version__}\n"


@pytest.mark.parametrize("arguments", [[], ["--help"], ["-h"]])
def test_help_lists_the_commands(acontrario, arguments):
    status, out, _ = acontrario(*arguments)
    assert status == 0
    assert all(name in out for name in ("demo", "generate", "segments", "info"))


@pytest.mark.parametrize("command", ["demo", "generate", "segments", "info"])
def test_help_loads_no_array_library(command):
    assert not {"numpy", "numba", "cv2"} & modules_loaded(command, "--help")


def test_a_table_loads_nothing_that_draws(tmp_path):
    loaded = modules_loaded("segments", PHOTOGRAPH, "-o", tmp_path / "a.csv", "--device", "cpu")
    assert "numba" in loaded
    assert not {"cupy", "cv2", "matplotlib", "PIL", "rich", "scipy.fft", "tifffile"} & loaded


def test_a_bad_file_is_refused_before_the_compiler_loads(tmp_path):
    assert "numba" not in modules_loaded("segments", tmp_path / "missing.png")


def test_info_says_why_no_gpu_is_used(acontrario, monkeypatch):
    monkeypatch.setattr(devices, "gpu", lambda: devices.Gpu(None, "the driver is [too] old"))
    monkeypatch.setenv("ACONTRARIO_THREADS", "3")
    monkeypatch.delenv("ACONTRARIO_DEVICE", raising=False)

    facts = dict(line.split(maxsplit=1) for line in acontrario("info").out.splitlines())

    assert facts["gpu"] == "not used: the driver is [too] old"
    assert (facts["device"], facts["threads"], facts["cache"]) == ("cpu", "3", str(cache.folder()))


def test_demo_shows_the_stages_without_matplotlib(tmp_path):
    assert "matplotlib" not in modules_loaded("demo", "-o", tmp_path / "demo.png")

    picture = ac.read_image(tmp_path / "demo.png", color=True)
    panels = [picture[20:532, left : left + 512] for left in range(20, 2000, 532)]
    photograph = ac.read_image(PHOTOGRAPH)
    assert np.array_equal(panels[0][..., 0], photograph)
    assert [np.ptp(panel, axis=2).any() for panel in panels] == [False, True, True, False]
    assert np.abs(panels[3][..., 0] - 255 * ac.generate(photograph, rng=0)).max() < 0.6


def test_segments_prints_csv_and_nothing_else(acontrario):
    status, out, messages = acontrario("segments", save_box("a.png"))

    assert (status, messages, list(contents())) == (0, [], ["a.png"])
    assert table(out.splitlines())[:, :4] == pytest.approx(ac.detect_segments(box()).endpoints)


def test_segments_prints_another_format_and_writes_beside_it(acontrario):
    run = acontrario("segments", save_box("a.png"), "-o", "-", "-f", "json", "-o", "a.csv")
    assert len(json.loads(run.out)["segments"]) == len(table("a.csv")) == 4


def test_extensions_choose_the_formats(acontrario):
    names = "o.CSV", "o.json", "o.svg", "o.png"
    run = acontrario("segments", save_box("é a.JPG"), *(f"--output={name}" for name in names))

    assert run == (0, "", ["Wrote o.CSV, o.json, o.svg, o.png: 4 segments."])
    assert len(table("o.CSV")) == len(json.loads(Path("o.json").read_text())["segments"]) == 4
    assert len(ElementTree.parse("o.svg").findall(".//{*}line")) == 4
    image = ac.read_image("é a.JPG")
    overlay = ac.draw_segments(ac.detect_segments(image), image)
    assert np.array_equal(ac.read_image("o.png", color=True), overlay)


def test_drawings_can_leave_the_image_out(acontrario):
    acontrario("segments", save_box("a.png"), "-o", "o.svg", "-o", "o.png", "--no-background")
    assert ElementTree.parse("o.svg").find("{*}image") is None
    assert ac.read_image("o.png")[0, 0] == 255


def test_the_command_has_every_option_of_the_detector_with_its_default():
    defaults = {n: p.default for n, p in inspect.signature(ac.detect_segments).parameters.items()}
    ours = dataclasses.asdict(Detector())

    elsewhere = {"image", "mask", "value_range", "device", "memory"}  # --scheduler bounds memory
    assert defaults.keys() - ours.keys() == elsewhere
    assert {name for name in ours if ours[name] != defaults[name]} == {"tile"}  # left unset


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("--epsilon 1e-6 --min-length 20", {"epsilon": 1e-6, "min_length": 20}),
        ("--scale 0.5 --sigma-scale 0.8", {"scale": 0.5, "sigma_scale": 0.8}),
        ("--quantization 5 --tolerance 0.3", {"quantization": 5, "tolerance": 0.3}),
        ("--density 0.4 --bins 16", {"density": 0.4, "bins": 16}),
        ("--tile 0", {"tile": None}),
        ("--tile 30 --threads 1 --device cpu", {"tile": 30}),
        ("--value-range -50 900", {"value_range": (-50, 900)}),
    ],
)
def test_options_reach_the_detector(acontrario, flags, options):
    found = ac.detect_segments(ac.read_image(PHOTOGRAPH), **options)
    out = acontrario("segments", PHOTOGRAPH, *flags.split()).out
    assert table(out.splitlines())[:, :4] == pytest.approx(found.endpoints)


def test_top_keeps_the_first_rows(acontrario):
    every = acontrario("segments", PHOTOGRAPH).out.splitlines()
    assert acontrario("segments", PHOTOGRAPH, "--top", 3).out.splitlines() == every[:4]


def test_a_mask_hides_its_black_pixels(acontrario):
    ac.write_image("mask.png", np.broadcast_to(np.arange(160) < 70, (100, 160)))
    ends = table(acontrario("segments", save_box("a.png"), "--mask", "mask.png").out.splitlines())
    assert len(ends) == 3
    assert ends[:, [0, 2]].max() < 70


@pytest.mark.filterwarnings("default")
def test_several_pages_get_one_plain_warning_unless_one_is_chosen(acontrario):
    tifffile.imwrite("a.tif", np.stack([box(30), box(60)]))

    first, second = acontrario("segments", "a.tif"), acontrario("segments", "a.tif", "--page", 1)

    [warning] = first.messages
    assert warning.startswith("Warning: 'a.tif' has 2 pages")
    assert second.messages == []
    assert table(second.out.splitlines())[:, 0].min() > 59


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("", {}),
        ("--law P0 --amplitude random", {"law": "P0", "amplitude": "random"}),
        ("--boundary periodic --min-length 60", {"boundary": "periodic", "min_length": 60}),
    ],
)
def test_generate_writes_the_librarys_image(acontrario, flags, options):
    run = acontrario("generate", save_box("a.png"), "-o", "b.tif", "--seed", 7, *flags.split())
    assert (run.status, run.out) == (0, "")
    assert ac.read_image("b.tif") == pytest.approx(ac.generate(box(), rng=7, **options), abs=1e-4)


@pytest.mark.parametrize(("depth", "dtype"), [(8, "uint8"), (16, "uint16"), (32, "float32")])
def test_generate_writes_each_depth(acontrario, depth, dtype):
    acontrario("generate", save_box("a.png"), "-o", "out/", "--depth", depth)
    [written] = Path("out").iterdir()
    assert ac.read_image(written).dtype == dtype


def test_the_seed_that_generate_reports_repeats_the_image(acontrario):
    [message] = acontrario("generate", save_box("a.png"), "-o", "b.png").messages
    acontrario("generate", "a.png", "-o", "c.png", "--seed", re.findall(r"\d+", message)[-1])
    acontrario("generate", "a.png", "-o", "d.png")
    files = contents()
    assert files["b.png"] == files["c.png"] != files["d.png"]


def test_check_scores_the_8_bit_file(acontrario):
    out = acontrario("generate", PHOTOGRAPH, "-o", "b.png", "--check", "--seed", 0).out

    found = [ac.detect_segments(ac.read_image(path)) for path in ("b.png", PHOTOGRAPH)]
    precision, recall, f = ac.compare_segments(*found)
    assert out == f"{PHOTOGRAPH}: precision {precision:.3f}, recall {recall:.3f}, F {f:.3f}\n"


def test_a_blank_image_is_not_an_error(acontrario):
    ac.write_image("a.png", np.zeros((40, 40), np.uint8))
    assert acontrario("segments", "a.png", "-o", "o.png").messages == ["Wrote o.png: 0 segments."]
    assert acontrario("generate", "a.png", "-o", "o.png", "--check").status == 0


@pytest.mark.parametrize(
    ("line", "status", "cause"),
    [
        ("segmnts a.png", 2, "segmnts"),
        ("segments", 2, "Missing argument"),
        ("segments a.png --bogus", 2, "--bogus"),
        ("segments a.png --epsilon many", 2, "--epsilon"),
        ("segments a.png --epsilon nan -o new/", 2, "--epsilon must be a positive number"),
        ("segments a.png --min-length -1", 2, "--min-length must"),
        ("segments a.png --tolerance 22.5", 2, "radians"),
        ("segments a.png --value-range 9 1", 2, "--value-range must"),
        ("segments a.png --top 0", 2, "--top"),
        ("segments a.png --threads 0", 2, "--threads"),
        ("segments a.png --device tpu", 2, "--device"),
        ("segments a.png --mask gone.png", 2, "--mask: 'gone.png'"),
        ("segments a.png --mask wide.png", 1, "mask must have shape"),
        ("segments a.png --page 1", 1, "page must be below 1"),
        ("segments a.png -o o.csv -f json", 2, "--format"),
        ("segments a.png -f png", 2, "stdout"),
        ("segments a.png -f csv -f json", 2, "one --format"),
        ("segments gone.png -o o.csv", 1, "'gone.png': No such file"),
        ("segments cut.jpg -o o.csv", 1, "'cut.jpg': the file is truncated"),
        ("segments empty.png -o o.csv", 1, "'empty.png': the file is empty"),
        ("segments wide.png -o o.csv -o o.webp", 1, "WebP holds at most"),
        ("generate a.png", 2, "-o out.png"),
        ("generate a.png -o o.png --law R", 2, "--law"),
        ("generate a.png -o o.png --seed -1", 2, "--seed"),
        # The input is missing too, so these show that outputs are checked first.
        ("segments gone.png -o o.txt", 2, "'o.txt'"),
        ("segments gone.png -o o.pgm", 2, "'o.pgm'"),
        ("segments gone.png -o o.csv -o nowhere/o.csv", 1, "'nowhere/o.csv'"),
        ("segments gone.png -o a.png/new/", 1, "new'"),
        ("generate gone.png -o o.png --depth 32", 2, "TIFF"),
    ],
)
def test_a_fault_gets_one_line_and_changes_nothing(acontrario, line, status, cause):
    save_box("a.png")
    Path("cut.jpg").write_bytes(save_box("cut.jpg").read_bytes()[:-200])
    Path("empty.png").touch()
    ac.write_image("wide.png", np.zeros((2, 17_000), np.uint8))
    before = contents()

    run = acontrario(*line.split())

    assert (run.status, run.out, len(run.messages)) == (status, "", 1)
    assert cause in run.messages[0]
    assert contents() == before


def test_asking_for_a_missing_gpu_says_why(acontrario, monkeypatch):
    monkeypatch.setattr(devices, "gpu", lambda: devices.Gpu(None, "no driver"))
    run = acontrario("segments", save_box("a.png"), "--device", "cuda")
    assert run == (1, "", ["Error: No usable GPU: no driver."])


@posix
@pytest.mark.parametrize("command", ["segments", "generate"])
@pytest.mark.parametrize(
    "output", ["a.png", "./sub/../a.png", "soft.png", "hard.png", "here/a.png", "mask.png"]
)
def test_an_input_is_never_written_over(acontrario, command, output):
    Path("hard.png").hardlink_to(save_box("a.png"))
    Path("soft.png").symlink_to("a.png")
    Path("here").symlink_to(".")
    Path("sub").mkdir()
    before = save_box("mask.png").read_bytes()

    run = acontrario(command, "a.png", "--mask", "mask.png", "-o", output)

    assert run.status == 2
    assert "it is an input" in run.messages[0]
    assert Path(output).read_bytes() == before


@posix
def test_a_file_name_cannot_break_a_line_or_steer_the_terminal(acontrario):
    run = acontrario("generate", save_box("a\n\x1b[2J.png"), "-o", "b\n\x1b[2J.png", "--check")
    assert len(run.messages) == len(run.out.splitlines()) == 1
    assert "\x1b" not in run.out + run.messages[0]


def test_no_output_holds_the_name_of_the_input(acontrario):
    acontrario(
        "segments", save_box("=1+&'marker.png"), "-o", "o.csv", "-o", "o.json", "-o", "o.svg"
    )
    assert not any("marker" in Path(name).read_text() for name in ("o.csv", "o.json", "o.svg"))


@pytest.mark.parametrize(("flags", "notices"), [([], 1), (["--quiet"], 0)])
def test_compiling_is_announced_once(monkeypatch, capsys, flags, notices):
    detect = ac.detect_segments

    def first_run(*args, **options):
        for name in ("one", "two"):
            assert cache.load(name, "never stored") is None
        return detect(*args, **options)

    monkeypatch.setattr(ac, "detect_segments", first_run)
    main(["segments", str(PHOTOGRAPH), *flags])

    out, err = capsys.readouterr()
    assert (err.count("Compiling"), out.count("Compiling")) == (notices, 0)
    assert logging.getLogger("gpu_acontrario.compile").handlers == []


def test_ctrl_c_inside_a_compilers_callback_is_not_lost(acontrario, monkeypatch):
    detect = ac.detect_segments

    @ctypes.CFUNCTYPE(None)
    def callback():
        raise KeyboardInterrupt

    def compile_and_detect(*args, **options):
        callback()
        return detect(*args, **options)

    monkeypatch.setattr(ac, "detect_segments", compile_and_detect)
    assert acontrario("segments", save_box("a.png")) == (130, "", [])


@pytest.mark.parametrize("sign", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_while_writing_leaves_nothing(acontrario, monkeypatch, request, sign):
    handler = signal.default_int_handler if sign == signal.SIGINT else signal.SIG_DFL
    usual = signal.signal(sign, handler)  # a shell may have told this process to ignore it
    request.addfinalizer(lambda: signal.signal(sign, usual))
    source = save_box("a.png")
    monkeypatch.setattr(os, "fsync", lambda file: signal.raise_signal(sign))
    assert acontrario("segments", source, "-o", "a.csv") == (128 + sign, "", [])
    assert (list(contents()), signal.getsignal(sign)) == (["a.png"], handler)


def on_a_terminal(*arguments):
    """Run the command with a terminal as stderr, and give its stdout and what the terminal got."""
    ours, theirs = os.openpty()
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "40"}
    command = [*COMMAND, *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=theirs, env=environment) as child:
        os.close(theirs)
        shown = b""
        with contextlib.suppress(OSError):  # how Linux ends a terminal's output
            while chunk := os.read(ours, 4096):
                shown += chunk
        os.close(ours)
        return child.stdout.read().decode(), shown.decode()


@posix
def test_a_terminal_sees_stages_while_stdout_stays_data(tmp_path):
    out, shown = on_a_terminal("segments", save_box(tmp_path / "a.png"))
    assert table(out.splitlines()).shape == (4, 7)
    assert "reading" in shown
    assert "writing" in shown


@posix
def test_a_terminal_sees_a_bar_and_file_names_as_they_are(tmp_path):
    odd = tmp_path / "[red]:smile:[b].png"
    _, shown = on_a_terminal("segments", save_box(tmp_path / "a.png"), odd, "-o", tmp_path / "out")
    assert "2/2" in shown
    assert f"Error: {str(odd)!r}: No such file or directory." in shown
