"""The commands on images that they take in chunks, and on GeoTIFFs."""

import contextlib
import json
import signal
import socket
import sys
import tempfile
import threading
import time
from pathlib import Path

import distributed
import numpy as np
import psutil
import pytest
import tifffile
from command_line import box, command_fixture, contents, table  # noqa: F401
from loopback import client  # noqa: F401
from scenes import GEO_TAGS, camera
from subprocesses import run, start

import gpu_acontrario as ac
from gpu_acontrario.cli import cluster
from gpu_acontrario.cli.options import Running

PHOTO = camera()[40:363, 100:401]


@pytest.fixture
def scheduler(client):  # noqa: F811
    return "--scheduler", client.scheduler.address


def test_a_scheduler_gives_the_results_of_one_process(acontrario, scheduler):
    rgb = np.dstack([PHOTO, PHOTO[::-1], PHOTO])
    tifffile.imwrite("map.tif", rgb, tile=(64, 64), extratags=GEO_TAGS)
    ac.write_image("mask.png", np.indices(PHOTO.shape)[1] > 40)
    for folder, more in ("whole/", ()), ("parts/", scheduler):
        options = "map.tif", "--mask", "mask.png", "-o", folder, *more
        assert acontrario("segments", *options, "-f", "geojson", "-f", "svg").status == 0
        made = acontrario("generate", *options, "-f", "tif", "-f", "png", "--seed", 1, "--check")
        assert (made.status, "recall 0." in made.out) == (0, True)
        assert acontrario("declutter", *options, "-f", "zarr", "--depth", 16).status == 0
    for name in "map.tif.geojson", "map.tif.svg":
        assert Path("parts", name).read_bytes() == Path("whole", name).read_bytes()
    for name, slack in ("map.tif.tif", 1e-4), ("map.tif.png", 1), ("map.tif.zarr", 6):
        whole, parts = (ac.read_image(Path(f, name), color=True) for f in ("whole", "parts"))
        assert parts.dtype == whole.dtype
        assert abs(parts.astype(float) - whole).max() <= slack
    for folder in "whole", "parts":
        assert ac.read_georeference(f"{folder}/map.tif.tif").crs == "EPSG:32618"
        assert "EPSG:32618" in Path(folder, "map.tif.zarr/zarr.json").read_text()


@pytest.mark.parametrize("command", ["quantize", "vanishing-points", "squares"])
def test_a_picture_keeps_its_place_on_the_map(acontrario, command):
    tifffile.imwrite("map.tif", box(), extratags=GEO_TAGS)
    assert acontrario(command, "map.tif", "-o", "new.tif").status == 0
    assert ac.read_georeference("new.tif").to_map([0, 0]).tolist() == [5e5 + 1, 4e6 - 1]


def test_a_batch_on_a_scheduler_goes_on_past_a_bad_file(acontrario, scheduler):
    Path("in").mkdir()
    ac.write_image("in/a.zarr", np.dstack([box()] * 3))
    ac.write_image("in/c.png", box())
    tifffile.imwrite("in/b.tif", PHOTO, compression="zlib")
    Path("in/b.tif").write_bytes(Path("in/b.tif").read_bytes()[:-900] + bytes(900))
    arguments = "declutter", "in", "-o", "out", "-f", "zarr", "--skip-existing", *scheduler
    first = acontrario(*arguments)
    assert (first.status, first.messages[-1]) == (1, "2 files done, 1 failed: 'in/b.tif'.")
    assert sorted(path.name for path in Path("out").iterdir()) == ["a.zarr.zarr", "c.png.zarr"]
    assert json.loads(Path("out/a.zarr.zarr/zarr.json").read_text())["shape"] == [100, 160]
    assert "2 skipped" in acontrario(*arguments).messages[-1]


def test_a_zarr_folder_is_one_image_and_is_protected(acontrario):
    ac.write_image("a.zarr", box())
    before = contents()
    assert len(table(acontrario("segments", "a.zarr/").out.splitlines())) == 4
    for output in "a.zarr", "a.zarr/", "a.zarr/c/new.png", "a.zarr/more/":
        refused = acontrario("generate", "a.zarr", "-o", output)
        assert (refused.status, "Will not write" in refused.messages[0]) == (2, True)
    assert contents() == before
    for _ in "new", "replaced":
        assert acontrario("generate", "a.zarr", "-o", "b.zarr").status == 0
        assert ac.read_image("b.zarr").shape == (100, 160)


def test_geojson_needs_a_geotiff(acontrario):
    tifffile.imwrite("map.tif", box(), extratags=GEO_TAGS)
    features = json.loads(acontrario("segments", "map.tif", "-f", "geojson").out)["features"]
    corners = np.array([feature["geometry"]["coordinates"] for feature in features]).reshape(-1, 2)
    assert np.allclose(corners.min(axis=0), [5e5 + 60, 4e6 - 150], rtol=0, atol=0.5)
    ac.write_image("plain.png", box())
    refused = acontrario("segments", "plain.png", "-o", "a.geojson")
    assert (refused.status, "no georeference" in refused.messages[0]) == (1, True)


def save_huge(name):
    tiles = iter([np.ones((1024, 1024), np.uint8), *[None] * (40 * 40 - 1)])
    tifffile.imwrite(name, tiles, shape=(40_000, 40_000), dtype=np.uint8, tile=(1024, 1024))


def test_what_cannot_work_in_chunks_is_refused_at_once(acontrario, scheduler):
    save_huge("huge.tif")
    for command, *arguments, cause in [
        ("generate", "-o", "a.png", "too many for .png"),
        ("generate", "-o", "a.tif", "--curves", "cannot be kept in chunks"),
        ("segments", "-o", "a.svg", "--no-background"),
        ("segments", "--tile", 0, "--tile"),
    ]:
        refused = acontrario(command, "huge.tif", *arguments, *scheduler)
        assert (refused.status > 0, cause in refused.messages[0]) == (True, True)
    assert list(contents()) == ["huge.tif"]


def test_an_address_that_makes_no_sense_is_a_usage_error(acontrario):
    ac.write_image("a.tif", box())
    refused = acontrario("segments", "a.tif", "--scheduler", "tcp://127.0.0.1:port")
    assert (refused.status, len(refused.messages)) == (2, 1)


def test_an_address_where_nothing_listens_is_a_usage_error(acontrario, monkeypatch):
    monkeypatch.setattr(cluster, "_CONNECT_SECONDS", 0.2)
    ac.write_image("a.tif", box())
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        refused = acontrario(
            "segments", "a.tif", "--scheduler", f"127.0.0.1:{deaf.getsockname()[1]}"
        )
    assert (refused.status, "after 0.2 s" in refused.messages[0]) == (2, True)


def test_a_scheduler_without_workers_is_pointed_out(scheduler, monkeypatch):
    monkeypatch.setattr(distributed.Client, "nthreads", lambda self: {})
    with pytest.warns(UserWarning, match="no workers"), cluster.connected(scheduler[1], Running()):
        pass


def test_a_signal_while_a_cluster_starts_leaves_nothing(acontrario, monkeypatch, tmp_path):
    def interrupted(**options):
        signal.pthread_kill(threading.main_thread().ident, signal.SIGTERM)
        started.append(usual(**options | {"n_workers": 0}))
        return started[0]

    usual, started = distributed.LocalCluster, []
    monkeypatch.setattr(distributed, "LocalCluster", interrupted)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    ac.write_image("a.tif", box())
    assert acontrario("segments", "a.tif", "--scheduler", "local") == (143, "", [])
    assert (started[0].status.name, list(contents())) == ("closed", ["a.tif"])


def test_without_the_extra_only_large_images_ask_for_it(acontrario, monkeypatch):
    ac.write_image("a.tif", box())
    save_huge("huge.tif")
    for module in "dask", "dask.array", "distributed", "distributed.system", "zarr":
        monkeypatch.setitem(sys.modules, module, None)
    monkeypatch.setattr(cluster, "_ALWAYS_FITS", 0)
    assert acontrario("generate", "a.tif", "-o", "b.tif").status == 0
    for arguments in ["huge.tif", "-o", "b.tif"], ["a.tif", "-o", "b.zarr"]:
        assert "gpu-acontrario[dask]" in acontrario("generate", *arguments).messages[0]
    batch = acontrario("generate", "a.tif", "b.tif", "-o", "out", "-f", "zarr")
    assert (len(batch.messages), Path("out").exists()) == (1, False)  # before any work


def test_an_ordinary_tiff_does_not_load_dask(tmp_path):
    code = """
    import sys
    from gpu_acontrario.cli import main
    ac.write_image("a.tif", picture())
    print(main(["generate", "a.tif", "-o", "b.tif", "-q"]))
    print(*{"dask", "distributed", "zarr"} & set(sys.modules))
    """
    assert run(code, tmp_path) == ["0"]


def test_an_image_that_would_not_fit_starts_a_private_cluster(acontrario, monkeypatch):
    def spy(address, running):
        with cluster_of(address, running):
            family = psutil.Process(), *psutil.Process().children(recursive=True)
            sockets = [c for p in family for c in p.net_connections() if c.status == "LISTEN"]
            listening.extend(c.laddr.ip for c in sockets)
            yield

    cluster_of, listening = cluster.connected, []
    monkeypatch.setattr(cluster, "connected", contextlib.contextmanager(spy))
    monkeypatch.setattr(cluster, "_ALWAYS_FITS", 0)
    monkeypatch.setattr(cluster, "_BYTES_A_PIXEL", 2**40)
    ac.write_image("a.zarr", PHOTO)
    before = set(psutil.Process().children())
    done = acontrario("segments", "a.zarr", "--threads", 1)
    assert (done.status, done.messages) == (0, [])
    assert np.allclose(table(done.out.splitlines())[:, :4], ac.detect_segments(PHOTO).endpoints)
    assert set(listening) == {"127.0.0.1"}
    assert all(
        "resource_tracker" in str(p.cmdline()) for p in set(psutil.Process().children()) - before
    )


@pytest.mark.parametrize(("name", "sign"), [("b.tif", signal.SIGTERM), ("b.zarr", signal.SIGKILL)])
def test_an_interrupted_command_leaves_the_old_output(name, sign, tmp_path, scheduler):
    folder, written, released = (tmp_path / n for n in ("files", "written", "released"))
    folder.mkdir()
    ac.write_image(folder / "a.tif", PHOTO)
    ac.write_image(folder / name, box())
    before = contents(folder)
    code = f"""
    import pathlib, sys, time
    from gpu_acontrario.chunked import canvas
    from gpu_acontrario.cli import main
    from gpu_acontrario.io import blocks

    def put(block, *arguments, block_info=None, usual=blocks._put):
        done = usual(block, *arguments, block_info=block_info)
        pathlib.Path({str(written)!r}).touch()
        while not pathlib.Path({str(released)!r}).exists():
            time.sleep(0.02)
        return done

    canvas.BAND_PIXELS, blocks._put = 10_000, put
    sys.exit(main(["generate", "a.tif", "-o", {name!r}, "-q", *{scheduler!r}]))
    """
    try:
        with start(code, folder) as process:
            while process.poll() is None and not written.exists():
                time.sleep(0.02)
            process.send_signal(sign)
            errors = process.communicate()[1]
    finally:
        released.touch()  # for good: a worker may yet start another block
    assert (process.returncode, errors) == (143 if sign == signal.SIGTERM else -sign, "")
    # SIGKILL leaves the hidden temporary, which workers may still be writing.
    hidden = list(folder.glob(".acontrario-*"))
    assert not hidden or sign == signal.SIGKILL
    assert contents(folder, without=hidden) == before
