"""What a process may skip when it starts, and what it must still do."""

from dataclasses import dataclass

import numpy as np
from subprocesses import detect, picture, run

from gpu_acontrario.backend.devices import cpu, move, on_gpu
from gpu_acontrario.backend.kernels import f32, i32, kernel


def test_a_warm_call_loads_nothing_that_only_compiling_needs():
    detect(picture(), device="cpu")
    slow = {"numba.np.arraymath", "scipy.linalg", "unittest.mock"}
    assert run(f"import sys; detect(picture()); print(*{slow} & set(sys.modules))") == []


def test_the_command_collects_garbage_while_it_works_and_after(tmp_path):
    code = """
        import gc, sys
        from gpu_acontrario.cli import main

        def noting(*args, usual=ac.detect_segments, **options):
            print(gc.isenabled())
            return usual(*args, **options)

        ac.detect_segments = noting
        ac.write_image("a.png", picture())
        sys.argv[1:] = "segments", "a.png", "-o", "a.csv", "--quiet"
        main()
        sys.argv[1:] = ["--version"]
        main()
        print(gc.isenabled())
    """
    during, *_, after = run(code, tmp_path)
    assert (during, after) == ("True", "True")


def test_the_cpus_own_min_and_max_are_pythons():
    @kernel()
    def extremes(i, rows, out):
        a, b, c = rows[i, 0], rows[i, 1], rows[i, 2]
        out[i, 0], out[i, 1], out[i, 2] = min(a, b, c), max(i32(a), f32(b), 2), max(a, i)

    rows, out = np.random.default_rng(0).integers(-9, 9, (20, 3)), np.empty((20, 3))
    cpu().launch(extremes, 20, rows, out)

    expected = [[min(a, b, c), max(a, b, 2), max(a, i)] for i, (a, b, c) in enumerate(rows)]
    assert out.tolist() == expected


def test_a_tuple_inside_a_result_comes_to_the_host_and_stays(cuda):
    @dataclass(frozen=True)
    class Result:
        values: np.ndarray
        parts: tuple

    there = Result(cuda.xp.zeros(2), (cuda.xp.ones(2), 3))
    here = move(there, cpu())
    again = move(here, cuda)

    assert [on_gpu(r.values) for r in (here, again)] == [False, True]
    assert [on_gpu(r.parts[0]) for r in (here, again)] == [False, False]
    assert here.parts[0].tolist() == [1, 1]
