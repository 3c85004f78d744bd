"""The operations on packs, against NumPy, on each device."""

import math

import numpy as np
import pytest

from gpu_acontrario.backend.devices import compute
from gpu_acontrario.backend.kernels import f64, fma, i16, i32, kernel, larger, smaller, u32
from gpu_acontrario.backend.packs import (
    PACK,
    append_where,
    bits_of,
    cast,
    count_of,
    gather,
    integer,
    least_of,
    load,
    load_near,
    member,
    most_of,
    places_of,
    ramp,
    store,
    store_some,
    sum_of,
    where,
    within,
)

RNG = np.random.default_rng(0)


def run(device, body, count, inputs, out):
    def job(backend):
        result = backend.asarray(out)
        backend.launch(body, count, *map(backend.asarray, inputs), result)
        return result

    return compute(job, device, like=out)


@kernel()
def _floats(i, left, right, out):
    a, b, at = load(left, i * PACK), load(right, i * PACK), i * PACK
    store(out[0], at, (a * b + 0.1) / (3 - b))
    store(out[1], at, fma(a, b, 0.1))
    store(out[2], at, math.copysign(math.sqrt(abs(a)), -b))
    store(out[3], at, where((a < b) | ~(a >= 0), smaller(a, 0.5), larger(a, b)))
    store(out[4], at, where(a != math.nan, a, b))


def test_floats_round_as_numpy_does(device):
    a, b = RNG.normal(size=(2, 800)).astype(np.float32)
    a[:2], b[:2] = (-0.0, 1e-42), (0.0, -0.0)

    out = run(device, _floats, 100, (a, b), np.empty((5, 800), np.float32))

    expected = [
        (a * b + 0.1) / (3 - b),
        (a.astype(float) * b + np.float32(0.1)).astype(np.float32),
        np.copysign(np.sqrt(abs(a)), -b),
        np.where((a < b) | ~(a >= 0), np.minimum(a, 0.5), np.maximum(a, b)),
        a,
    ]
    assert out.tobytes() == np.array(expected).tobytes()


@kernel()
def _integers(i, values, out):
    a, at = load(values, i * PACK), i * PACK
    store(out[0], at, (a * 77 - 5) >> 3 ^ a << 2)
    store(out[1], at, integer(cast(a, u32) >> 3))
    store(out[2], at, integer(cast(a, i16)))
    store(out[3], at, cast(cast(a, f64) / 7, i32))
    store(out[4], at, integer(within(a, 2**30)))
    store(out[5], at, abs(a) ^ -a)


def test_integers_wrap_and_keep_their_sign(device):
    a = RNG.integers(-(2**31), 2**31, 80, np.int32)

    out = run(device, _integers, 10, (a,), np.empty((6, 80), np.int32))

    wrapped, cut = (a * 77 - 5) >> 3 ^ a << 2, (a / 7).astype(int)
    expected = [wrapped, a.view(np.uint32) >> 3, a.astype(np.int16), cut, (a >= 0) & (a < 2**30)]
    np.testing.assert_array_equal(out, [*expected, abs(a) ^ -a])


@kernel()
def _masked(bits, values, out):
    pack, row = load(values, 0), out[bits]
    mask = (bits >> ramp(0)) & 1 != 0
    row[0], row[1], row[2] = bits_of(mask), count_of(mask), sum_of(where(mask, pack, 0))
    row[3], row[4], row[5] = least_of(pack), most_of(pack), member(pack, bits % PACK)
    row[6] = append_where(row, 16, pack, mask)
    store(row, 8, gather(values, places_of(mask)))


def test_every_mask(device):
    values = RNG.integers(-99, 99, PACK, np.int32)

    out = run(device, _masked, 256, (values,), np.zeros((256, 24), np.int32))

    for bits, row in enumerate(out.tolist()):
        mask = (bits >> np.arange(PACK)) & 1 == 1
        chosen, n = values[mask].tolist(), mask.sum()
        assert row[:7] == [bits, n, sum(chosen), min(values), max(values), values[bits % 8], 16 + n]
        assert row[8 : 16 + n] == [*chosen, *values[~mask], *chosen]


@kernel()
def _at_the_ends(i, values, out):
    store_some(out[i], 1, 1 + i % 10, load_near(values, i - 10))


@pytest.mark.parametrize("size", [1, 8, 11])
def test_packs_at_the_ends_of_arrays(device, size):
    values = np.arange(1, size + 1, dtype=np.int32)

    out = run(device, _at_the_ends, 30, (values,), np.zeros((30, 12), np.int32))

    for i, row in enumerate(out.tolist()):
        near = values.take(np.arange(min(i % 10, PACK)) + i - 10, mode="clip").tolist()
        assert row == [0, *near] + [0] * (11 - len(near))
