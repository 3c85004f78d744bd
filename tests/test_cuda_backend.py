"""The launcher and the compiler, on small kernels; and the faults that the stand-in must catch."""

import math
import re
import sys
from typing import NamedTuple

import numpy as np
import pytest

from gpu_acontrario.backend import cuda_compiler, devices
from gpu_acontrario.backend.kernels import (
    atomic_add,
    atomic_max,
    atomic_min,
    atomic_swap,
    barrier,
    f32,
    fma,
    kernel,
    lanes,
    larger,
    lowest_bit,
    smaller,
    u64,
)


@pytest.fixture
def backend(device):
    return devices.cpu() if device == "cpu" else devices.gpu().backend


@kernel()
def arithmetic(i, a, b, c, out):
    out[0, i], out[1, i], out[2, i] = a[i] * b[i] + c[i], a[i] / b[i], math.sqrt(a[i])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_arithmetic_rounds_as_ieee_says(backend, dtype):
    a, b, c = np.random.default_rng(0).uniform(0.5, 2, (3, 500)).astype(dtype)
    a[0] = c[0] = np.finfo(dtype).tiny / 8
    out = backend.xp.empty((3, 500), dtype)

    backend.launch(arithmetic, 500, *map(backend.asarray, (a, b, c)), out)

    assert out.tolist() == np.array([a * b + c, a / b, np.sqrt(a)]).tolist()


def compiled(body, *arrays, architecture=90):
    """LTO-IR for contiguous arrays of these (dtype, ndim)."""
    args = tuple(cuda_compiler.ArrayType(np.dtype(dtype), ndim, "C") for dtype, ndim in arrays)
    members = np.dtype(np.int64), *(cuda_compiler.TupleType(tuple, (), m) for m in (args, ()))
    types = cuda_compiler.TupleType(tuple, (), members)
    return cuda_compiler.intermediate(body, types, architecture)


@pytest.mark.parametrize("bits", [32, 64])
def test_linked_code_neither_fuses_nor_approximates(cuda_toolchain, bits):
    code = compiled(arithmetic, *((f"float{bits}", ndim) for ndim in (1, 1, 1, 2)))

    ptx = cuda_compiler.link(code, 90, "ptx").decode()

    # The assembler may not fuse instructions that name their rounding.
    used = set(re.findall(r"\b(?:add|mul|fma|mad|div|rcp|r?sqrt)[\w.]*\.f\d\d", ptx))
    assert used == {f"{name}.rn.f{bits}" for name in ("add", "mul", "div", "sqrt")}


@kernel()
def atomics(i, values, cells, tickets, replaced):
    tickets[i] = atomic_add(cells, 0, 1)
    atomic_add(cells, 1, values[i])
    atomic_min(cells, 2, values[i])
    atomic_max(cells, 3, values[i])
    replaced[i] = atomic_swap(cells, 4, values[i])


@pytest.mark.parametrize(("dtype", "unit"), [(np.int32, 1), (np.int64, 2**40)])
def test_atomics_are_signed_and_as_wide_as_the_array(backend, dtype, unit):
    values = np.arange(-70, 30) * unit
    cells, tickets, replaced = (backend.xp.zeros(size, dtype) for size in (5, 100, 100))

    backend.launch(atomics, 100, backend.asarray(values), cells, tickets, replaced)

    assert cells.tolist()[:4] == [100, values.sum(), -70 * unit, 29 * unit]
    assert sorted(tickets.tolist()) == list(range(100))
    assert sorted(replaced.tolist() + cells.tolist()[4:]) == sorted([0, *values])


@pytest.mark.parametrize("architecture", [75, 86, 100, 120])
def test_other_generations_of_gpu_get_a_cubin(cuda_toolchain, architecture):
    code = compiled(atomics, *[(np.int64, 1)] * 4, architecture=architecture)
    assert cuda_compiler.link(code, architecture).startswith(b"\x7fELF")


@kernel()
def mixed_types(i, x, out):
    out[0], out[1], out[2] = fma(f32(x), x, x), smaller(f32(1), x), larger(f32(0), x)
    out[3] = lowest_bit(u64(1) << u64(40))


def test_the_first_argument_decides_a_primitives_type(backend):
    out, x = backend.xp.empty(4), float(f32(0.1))
    backend.launch(mixed_types, 1, 0.1, out)
    assert out.tolist() == [float(f32(x * x + x)), x, x, 40]


class Inner(NamedTuple):
    flag: bool
    small: np.int16
    grid: object


@kernel()
def unpack(i, single, inner, key, out):
    out[0], out[1], out[2] = single, inner.flag, inner.small
    out[3], out[4] = inner.grid[1, 2], key >> u64(60)


def test_arguments_of_every_size_arrive(backend):
    grid, out = backend.xp.arange(24).reshape(4, 6)[::-1, ::2], backend.xp.empty(5)
    backend.launch(unpack, 1, f32(1.5), Inner(True, np.int16(-3), grid), u64(2**64 - 1), out)
    assert out.tolist() == [1.5, 1, -3, 16, 15]


@kernel(crew="team")
def reverse(row, wait, rows, copy):
    for x in lanes(len(copy)):
        copy[x] = rows[row, x]
    if wait:
        barrier()
    for x in lanes(len(copy)):
        rows[row, x] = copy[u64(len(copy) - 1) - x]


def reversed_rows(backend, wait):
    rows = backend.xp.arange(900).reshape(3, 300)
    backend.launch(reverse, 3, wait, rows, scratch=[(300, np.int64)])
    return rows[:, ::-1].ravel().tolist() == list(range(900))


def test_a_barrier_orders_a_team(backend):
    assert reversed_rows(backend, wait=True)


def test_a_host_array_is_refused(cuda):
    with pytest.raises(TypeError, match="host array"):
        cuda.launch(mixed_types, 1, 0.1, np.empty(4))


def test_an_array_of_another_gpu_is_refused(stand_in, monkeypatch):
    cuda = devices.gpu().backend
    monkeypatch.setattr(cuda.xp.cuda.Device, "id", 1)
    with pytest.raises(ValueError, match="on GPU 0, but GPU 1 is current"):
        cuda.launch(mixed_types, 1, 0.1, cuda.xp.empty(4))


def test_fft_plans_are_dropped_only_when_they_hold_much_memory(stand_in, monkeypatch):
    cuda = devices.gpu().backend
    plans = cuda.xp.fft.config.get_plan_cache()
    for held, dropped in (2**20, 0), (2**31, 1):
        plans.reset_mock()
        monkeypatch.setattr(plans, "get_curr_memsize", lambda held=held: held)
        cuda.transform("rfft", cuda.xp.ones(8))
        assert plans.clear.call_count == dropped


def test_the_stand_in_sees_a_missing_barrier(stand_in):
    assert not reversed_rows(devices.gpu().backend, wait=False)


@kernel(crew="team")
def wait_alone(item):
    for _ in lanes(1):
        barrier()


def test_the_stand_in_sees_a_barrier_that_some_threads_skip(stand_in):
    with pytest.raises(RuntimeError, match="only some threads"):
        devices.gpu().backend.launch(wait_alone, 1)


@pytest.mark.parametrize(
    "misuse",
    [
        lambda xp, a: np.asarray(a),
        lambda xp, a: a + np.ones(3),
        lambda xp, a: np.ones(3) * a,
        lambda xp, a: xp.sum([1, 2]),
        lambda xp, a: xp.lexsort((a, a)),
        lambda xp, a: xp.add(a, a, where=True),
        lambda xp, a: a.max(initial=0),
        lambda xp, a: a.flags.writeable,
        lambda xp, a: xp.errstate(all="ignore"),
        lambda xp, a: range(a.argmax()),
        lambda xp, a: sys.modules["cupyx.scipy.fft"].dct(a, workers=2),
    ],
)
def test_the_stand_in_refuses_what_cupy_does(stand_in, misuse):
    xp = devices.gpu().backend.xp
    with pytest.raises((TypeError, AttributeError)):
        misuse(xp, xp.ones(3))
