"""What a call may ask of a GPU. `bench/cuda_kernels.py NAME` lists where each count comes from."""

import pytest

from gpu_acontrario.backend import devices

# Our kernels, CuPy's operations, waits for the device, and transfers, in a first call.
BUDGETS = {
    "orientation_field": (1, 1, 0, 5),
    "detect_segments": (11, 29, 4, 12),
    "detect_segments, float RGB": (12, 32, 6, 16),
    "reconstruct": (5, 23, 1, 5),
    "generate": (20, 49, 5, 16),
    "declutter": (25, 134, 7, 18),
    "detect_clusters": (2, 29, 3, 6),
}
MULTISCALE_BUDGET, BUDGET_OF_A_LEVEL = (19, 182, 17, 15), (19, 127, 12, 11)


@pytest.fixture
def costs(stand_in):
    from cuda_stand_in import costs

    return costs


@pytest.fixture
def cost_of(costs):
    from cuda_calls import events_of

    return lambda name, size, **options: costs.total(events_of(name, size, **options))


def excess(cost, budget):
    return {
        kind: n for (kind, n), most in zip(cost._asdict().items(), budget, strict=True) if n > most
    }


@pytest.mark.parametrize("name", BUDGETS)
def test_a_call_keeps_to_its_budget_at_any_size(cost_of, name):
    small, large = cost_of(name, 2), cost_of(name, 6)

    assert not excess(small, BUDGETS[name])
    assert not excess(large, small)


def test_tables_are_uploaded_once(cost_of):
    cost_of("detect_segments", 1)
    assert cost_of("detect_segments", 1, first=False).transfers == 3  # counts, to the host


def test_several_scales_cost_a_fixed_amount_for_each_level(cost_of):
    small, twice = (cost_of("detect_segments, multiscale", size) for size in (2, 4))

    assert not excess(small, MULTISCALE_BUDGET)
    assert not excess(twice, map(sum, zip(small, BUDGET_OF_A_LEVEL, strict=True)))


@pytest.mark.parametrize(
    ("action", "expected"),
    [
        (
            lambda xp, a: (xp.empty(9), a[1:].reshape(-1, 1).T, a[2]),
            (0, 0, 0, 0),
        ),
        (lambda xp, a: (xp.ascontiguousarray(a), xp.zeros(0), a[:0] + 1), (0, 0, 0, 0)),
        (lambda xp, a: (xp.zeros(9), (a * 2 + 1).sum(), a[a], a.fill(0)), (0, 6, 0, 0)),
        (lambda xp, a: a[a > 2], (0, 2, 1, 0)),
        (lambda xp, a: xp.flatnonzero(a), (0, 1, 1, 0)),
        (lambda xp, a: int(a[0]), (0, 0, 1, 1)),
        (lambda xp, a: xp.asarray([1, 2]), (0, 0, 0, 1)),
        (lambda xp, a: devices._self_test(devices.gpu().backend), (1, 3, 1, 1)),
    ],
)
def test_the_stand_in_counts_work_and_not_views(costs, action, expected):
    xp = devices.gpu().backend.xp
    array = xp.arange(6)

    with costs.recording() as events:
        action(xp, array)

    assert costs.total(events) == expected
