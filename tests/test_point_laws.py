"""Point laws against known values, direct enumeration, a general solver and their own samples."""

import functools
import itertools
import math
import pickle

import numpy as np
import pytest
from point_sets import UNIT, count_in, inside, on_grid, real_set, running_example, with_clusters
from scipy import optimize, stats

import gpu_acontrario as ac
from gpu_acontrario.points import dependent
from gpu_acontrario.probability import entropy

KINDS = "Q0", "P0", "Q", "P"
LN10 = math.log(10)
close = functools.partial(pytest.approx, rel=1e-9, abs=0)


@pytest.fixture(scope="module")
def example():
    return ac.detect_clusters(running_example(), domain=UNIT, device="cpu")


def tails(law, *args, **options):
    return 10 ** (law.log10_nfa(*args, **options) - law.clusters.log10_n_tests)


def test_one_region_erased_by_any_law(example):
    law = ac.point_law(example[0], "P", guard=False)

    j = np.arange(101)
    noise = stats.binom.sf(j - 1, 100, 0.01)
    b = noise[12]
    expected = np.where(j >= 12, 0.01 * noise / b, 0.01 + 0.99 * (noise - b) / (1 - b))
    assert law.entropy() == close(-0.1588795707)
    assert tails(law, j, index=0) == close(expected)


def test_one_region_erased_by_independent_points(example):
    law = ac.point_law(example[0], "P0", guard=False)

    assert law.entropy() == close(-5.13373964598)
    assert law.log10_nfa()[1] == close(-2.27617378977)
    assert law.log10_nfa(index=1) * LN10 == close(-5.24108383739)


@pytest.mark.parametrize(
    ("kind", "masses", "level", "h"),
    [
        ("P0", [0.0558738561678, 0.0237429993817], 0.939166473929, -5.88966735627),
        ("Q0", [0.116294508018, 0.066473533364], 0.833910161856, -26.281521352),
    ],
)
def test_independent_laws_of_the_running_example(example, kind, masses, level, h):
    law = ac.point_law(example, kind)

    assert law.masses == close(masses + [level / 100] * 98)
    assert (law.entropy(), law.information()) == (close(h), close(-h))
    assert (law.exact, law.independent) == (True, True)


@pytest.mark.parametrize(
    ("kind", "lambdas", "h"),
    [
        ("P", [16.8983318755, 4.9618413085], -0.198518211306),
        ("Q", [21.869456736, 9.932966169], -14.3062234686),
    ],
)
def test_dependent_laws_of_the_running_example(example, kind, lambdas, h):
    law = ac.point_law(example, kind)

    assert law.lambdas == close(lambdas + [0] * 98)
    assert law.entropy() == close(h)
    assert (law.exact, law.independent) == (True, False)


def test_the_normaliser_of_p(example):
    law = ac.point_law(example, "P")

    assert law.entropy() + tails(law) @ law.lambdas == close(0.0200835205338)


def test_a_cell_that_was_not_meaningful_can_become_so():
    clusters = ac.detect_clusters(on_grid([60, 28, 12, 0], 2, 2), domain=UNIT, grid=2)

    p0, q0 = ac.point_law(clusters, "P0"), ac.point_law(clusters, "Q0")

    assert clusters.index.tolist() == [0]
    assert p0.masses == close([0.5614034501, 0.2464002892, 0.0960981303, 0.0960981303])
    assert q0.masses[0] == close(0.594682656446)
    assert 10 ** q0.log10_nfa()[1] == close(4.23705046606e-4)
    assert ac.point_law(clusters, "P0", guard=False).log10_nfa()[1] < -1


@pytest.mark.parametrize(
    ("kind", "counts", "expected"),
    [
        ("P0", [5, 10, 2, 83], [0.0336719228, 0.0436940415, 0.0121798147, 0.9104542211]),
        ("Q0", [18, 2, 0, 80], [0.1334183471, 0.0626031199, 0.0038704135, 0.8001081196]),
    ],
)
def test_two_overlapping_regions(kind, counts, expected):
    boxes = [(0, 0, 0.2, 0.1), (0.1, 0, 0.3, 0.1)]
    clusters = ac.detect_clusters(on_grid(counts), domain=UNIT, regions=boxes, epsilon=0.02)

    law = ac.point_law(clusters, kind)

    atoms = law.cell_masses[0, :3]
    assert [*atoms, 1 - atoms.sum()] == pytest.approx(expected, abs=6e-11)  # ten decimals
    assert [edges.tolist() for edges in law.edges] == [[0, 0.1, 0.2, 0.3, 1], [0, 0.1, 1]]


@pytest.mark.parametrize(
    ("n", "k", "eta", "expected"),
    [
        (100, 1, 1e-20, 1.0e-22),
        (100, 12, 1e-15, 0.0032187633538685),
        (10**6, 10, 1e-20, 4.54750667652497e-8),
        (10**6, 1000, 1e-25, 7.05466399096902e-4),
    ],
)
def test_far_inverse_tails(n, k, eta, expected):
    points = np.repeat([[0, 0], [1, 1]], [k, n - k], axis=0)
    clusters = ac.detect_clusters(points, domain=UNIT, regions=[(0, 0, 1e-30, 1)], epsilon=eta)

    assert ac.point_law(clusters, "P0").masses == close([expected])


# Strips of unequal widths, few enough to list every way to share out the points.
EDGES = np.array([0, 0.05, 0.1, 0.2, 0.5, 1])
STRIPS = {  # each region's first strip and one past its last; the points in each strip; epsilon
    "partition": ([(0, 1), (1, 2), (2, 3), (3, 4), (4, 5)], [6, 4, 3, 1, 2], 0.5),
    "gaps": ([(0, 1), (2, 3)], [5, 0, 7, 1, 3], 0.01),
    "overlaps": ([(0, 2), (1, 3), (3, 4), (2, 5)], [4, 3, 5, 4, 0], 0.2),
    "nested": ([(0, 1), (0, 2), (0, 3), (0, 5)], [6, 0, 4, 2, 4], 1e-3),
    "guarded": ([(0, 3), (1, 3), (2, 4)], [12, 1, 0, 1, 2], 0.1),
    "covering": ([(0, 3), (2, 5)], [0, 0, 16, 0, 0], 0.5),
    "twice": ([(0, 1), (0, 1), (1, 4)], [7, 1, 1, 4, 3], 0.3),
}


class Strips:
    """A small problem, and its constraints restated from their definitions."""

    def __init__(self, name, kind):
        spans, observed, epsilon = STRIPS[name]
        self.n, self.areas = sum(observed), np.diff(EDGES)
        self.holds = np.array([[a <= i < b for i in range(5)] for a, b in spans], float)
        self.boxes = [(a, 0, b, 1) for a, b in itertools.pairwise(EDGES)]
        self.points = np.repeat([(x, 0.5) for x in EDGES[:-1]], observed, axis=0)
        regions = [(EDGES[a], 0, EDGES[b], 1) for a, b in spans]
        self.options = {"domain": UNIT, "regions": regions, "epsilon": epsilon}
        self.clusters = ac.detect_clusters(self.points, device="cpu", **self.options)

        eta, self.counts = epsilon / len(spans), self.holds @ observed
        self.chance, self.signs = eta, np.ones(len(spans))
        if kind.startswith("Q"):
            noise = stats.binom.sf(np.arange(-1, self.n)[:, None], self.n, self.holds @ self.areas)
            least = (noise >= eta).sum(axis=0)
            self.chance, self.signs = 0.5, np.where(self.counts >= least, 1, -1)
            self.counts = np.maximum(self.counts, least)

    def outcomes(self, lambdas):
        """Every set of strip counts, its chance, and its chance in noise."""
        first = np.indices([self.n + 1] * 4).reshape(4, -1).T
        first = first[first.sum(axis=1) <= self.n]
        states = np.column_stack([first, self.n - first.sum(axis=1)])
        noise = stats.multinomial.pmf(states, self.n, self.areas)
        chances = noise * np.exp((states @ self.holds.T >= self.counts) @ lambdas)
        return states, chances / chances.sum(), noise


@pytest.mark.parametrize("kind", ["P", "Q"])
@pytest.mark.parametrize("name", STRIPS)
def test_dependent_laws_match_direct_enumeration(name, kind):
    case = Strips(name, kind)

    law = ac.point_law(case.clusters, kind)

    states, chances, noise = case.outcomes(law.lambdas)
    counts = states @ case.holds.T
    # These conditions make a law of this form the one of largest entropy.
    slack = case.signs * (chances @ (counts >= case.counts) / case.chance - 1)
    assert law.lambdas.any()
    assert (case.signs * law.lambdas >= 0).all()
    assert (slack > -1e-9).all()
    assert (abs(slack[law.lambdas != 0]) < 1e-9).all()

    assert law.exact
    assert law.information() == close(chances @ np.log(chances / noise))
    assert law.masses == close(chances @ counts / case.n)
    for k in 0, 1, 5, 11, 16, 17:
        assert tails(law, k) == close(chances @ (counts >= k))


def test_a_guard_under_q_has_a_negative_lambda():
    assert ac.point_law(Strips("guarded", "Q").clusters, "Q").lambdas[1] < -0.1


@pytest.mark.parametrize("kind", ["P0", "Q0"])
@pytest.mark.parametrize("name", STRIPS)
def test_independent_laws_match_a_general_solver(name, kind):
    case = Strips(name, kind)

    law = ac.point_law(case.clusters, kind)

    bounds = stats.beta.ppf(case.chance, case.counts, case.n - case.counts + 1)
    used = np.isfinite(bounds)
    signed = (case.signs[:, None] * case.holds)[used]
    best = optimize.minimize(
        lambda x: (x @ np.log(x / case.areas), np.log(x / case.areas) + 1),
        case.areas,
        jac=True,
        method="SLSQP",
        bounds=[(1e-12, 1)] * 5,
        constraints=[
            optimize.LinearConstraint(signed, (case.signs * bounds)[used]),
            optimize.LinearConstraint(np.ones(5), 1, 1),
        ],
        tol=1e-14,
    )
    assert law.exact
    assert law.masses == pytest.approx(case.holds @ best.x, abs=1e-6)
    assert law.information() == pytest.approx(case.n * best.fun, rel=1e-7)


@pytest.mark.parametrize("kind", ["P", "Q"])
@pytest.mark.parametrize("name", ["partition", "overlaps", "covering"])
def test_dependent_samples_follow_the_enumerated_law(name, kind):
    case, rng, draws = Strips(name, kind), np.random.default_rng(0), 3000
    law = ac.point_law(case.clusters, kind)

    drawn = [count_in(case.boxes, law.sample(rng=rng)) for _ in range(draws)]

    states, chances, _ = case.outcomes(law.lambdas)
    digits = (case.n + 1) ** np.arange(5)[::-1]
    seen = np.bincount(np.searchsorted(states @ digits, drawn @ digits), minlength=len(states))
    bins = (np.cumsum(chances) * 60).astype(int).clip(max=59)  # pools the rare outcomes
    seen, due = np.bincount(bins, seen), np.bincount(bins, chances * draws)
    assert stats.chisquare(seen[due > 0], due[due > 0]).pvalue > 1e-3


@functools.cache
def samples_of_the_example(kind):
    clusters, rng = ac.detect_clusters(running_example(), domain=UNIT), np.random.default_rng(1)
    law = ac.point_law(clusters, kind)
    samples = np.array([law.sample(rng=rng) for _ in range(4000)])
    cells = (samples * 10).astype(int) @ (1, 10)
    return law, samples, np.array([np.bincount(row, minlength=100) for row in cells])


@pytest.mark.parametrize("kind", KINDS)
def test_each_cluster_reaches_its_count_as_often_as_promised(kind):
    law, _, counts = samples_of_the_example(kind)

    reached = (counts[:, :2] >= (12, 7)).sum(axis=0).tolist()

    chance = 0.5 if kind.startswith("Q") else 0.01
    assert min(stats.binomtest(k, len(counts), chance).pvalue for k in reached) > 1e-3
    assert counts.mean(axis=0) == pytest.approx(100 * law.masses, rel=0.08)


@pytest.mark.parametrize("kind", KINDS)
def test_false_alarms_under_each_law_stay_below_epsilon(kind):
    law, samples, counts = samples_of_the_example(kind)

    meaningful = law.log10_nfa(np.arange(30)[:, None]) < 0  # by count and region
    alarms = meaningful[counts, np.arange(100)].sum(axis=1)

    assert 0.1 < alarms.mean() <= 1
    detected = [len(ac.detect_clusters(s, domain=UNIT, background=law)) for s in samples[:20]]
    assert detected == alarms[:20].tolist()


@pytest.mark.parametrize("kind", ["Q0", "Q"])
def test_points_are_shuffled_and_uniform_in_their_cells(kind):
    _, samples, _ = samples_of_the_example(kind)

    by_position = (samples < 0.1).all(axis=2).sum(axis=0)
    offsets = samples[:300].reshape(-1, 2) * 10 % 1

    assert stats.chisquare(by_position).pvalue > 1e-3
    assert stats.chisquare(np.histogram2d(*offsets.T, 8)[0].ravel()).pvalue > 1e-3


@pytest.mark.parametrize("kind", KINDS)
def test_samples_stay_in_their_cells_at_a_large_offset(kind):
    low = 2.0**50  # a cell is four floats wide
    domain, points = (low, low, low + 2, low + 2), np.full((50, 2), low)
    law = ac.point_law(ac.detect_clusters(points, domain=domain, grid=2, epsilon=2), kind)

    rng = np.random.default_rng(0)
    reached = [(law.sample(rng=rng) < low + 1).all() for _ in range(200)]

    assert np.mean(reached) == pytest.approx(0.5, abs=0.12)


def test_entropy_is_in_the_units_of_the_domain(example):
    clusters = ac.detect_clusters(running_example() * (3, 2), domain=(0, 0, 3, 2))

    assert ac.point_law(clusters).entropy() == close(100 * math.log(6) - 26.281521352)


@pytest.mark.parametrize("name", ["bei", "quakes"])
def test_every_law_on_real_sets(name):
    points, domain = real_set(name)
    clusters = ac.detect_clusters(points, domain=domain)

    laws = {kind: ac.point_law(clusters, kind) for kind in KINDS}

    assert all(law.exact for law in laws.values())
    assert 0 < laws["P"].information() < laws["P0"].information()
    assert 0 < laws["Q"].information() < laws["Q0"].information()
    for law in laws["P"], laws["P0"]:
        assert law.log10_nfa().min() == pytest.approx(0, abs=1e-9)
        assert len(ac.detect_clusters(points, domain=domain, background=law)) == 0
    for law in laws["Q"], laws["Q0"]:
        samples = (law.sample(rng=seed) for seed in range(300))
        counts = np.array([ac.detect_clusters(s, domain=domain).regions.counts for s in samples])
        assert tails(law, index=clusters.index) == close(0.5)
        reached = counts[:, clusters.index] >= clusters.counts
        assert reached.mean(axis=0) == pytest.approx(0.5, abs=0.12)


@pytest.mark.parametrize("name", ["bei", "quakes"])
def test_independent_laws_on_overlapping_windows(name):
    points, domain = real_set(name)
    options = {"domain": domain, "scales": [1, 4, 8, 16]}
    clusters = ac.detect_clusters(points, **options)

    p0, q0 = ac.point_law(clusters, "P0"), ac.point_law(clusters, "Q0")

    assert (p0.exact, q0.exact) == (True, True)
    assert len(ac.detect_clusters(points, background=p0, **options)) == 0
    assert tails(q0, index=clusters.index).min() == close(0.5)
    counts = count_in(clusters.boxes, q0.sample(rng=0), domain)
    due = len(points) * q0.masses[clusters.index]
    assert (abs(counts - due) < 5 * np.sqrt(due)).all()


@pytest.mark.parametrize("kind", ["P0", "P"])
@pytest.mark.parametrize("epsilon", [1e-12, 0.01, 5])
def test_erasing_follows_epsilon(kind, epsilon):
    clusters = ac.detect_clusters(with_clusters(2000), domain=UNIT, epsilon=epsilon)

    least = ac.point_law(clusters, kind).log10_nfa().min()

    assert 0 <= least - math.log10(epsilon) < 1e-9


def test_clusters_that_exclude_each_other():
    clusters = ac.detect_clusters(on_grid([300, 200, 120, 0] + [1] * 60), domain=UNIT)

    law = ac.point_law(clusters, "Q")

    assert law.exact
    assert tails(law, index=[0, 1, 2]) == close(0.5)


@pytest.mark.parametrize("kind", KINDS)
def test_masks_give_the_laws_of_the_same_boxes(kind):
    boxes, points = [(0, 0, 0.2, 0.1), (0.1, 0, 0.3, 0.2), (0.5, 0.5, 1, 1)], running_example()
    masks = inside(boxes, on_grid([1] * 100)).reshape(3, 10, 10)

    laws = [
        ac.point_law(ac.detect_clusters(points, domain=UNIT, regions=r), kind)
        for r in (boxes, masks)
    ]

    assert laws[1].information() == close(laws[0].information())
    assert laws[1].masses == close(laws[0].masses)


@pytest.mark.parametrize("kind", KINDS)
def test_a_law_asks_nothing_of_clusters_left_out(example, kind):
    law = ac.point_law(example[[1, 1]], kind)

    assert tails(law, index=1) == close(0.5 if kind.startswith("Q") else 0.01)
    assert law.log10_nfa(index=0) < example.log10_nfa[0]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("n", [0, 1, 100])
@pytest.mark.parametrize("family", [{}, {"scales": 2}], ids=["grid", "scales"])
def test_without_clusters_the_law_is_uniform(device, kind, n, family):
    clusters = ac.detect_clusters(on_grid([1] * n), domain=UNIT, epsilon=0.1, **family)

    law = ac.point_law(clusters, kind, device=device)

    assert law.information() == 0
    assert law.masses == close(clusters.regions.masses)
    assert law.log10_nfa(device=device) == pytest.approx(clusters.regions.log10_nfa, abs=1e-12)
    assert law.sample(rng=0, device=device).shape == (n, 2)


def test_an_independent_law_is_a_background_for_any_regions(example):
    law = ac.point_law(example, "Q0")

    clusters = ac.detect_clusters(with_clusters(50), domain=UNIT, grid=(20, 5), background=law)

    expected = law.masses.reshape(5, 2, 10).sum(axis=1).repeat(2) / 2
    assert clusters.regions.expected == close(50 * expected)


@pytest.mark.parametrize(
    ("kind", "change", "message"),
    [
        ("Q0", {"domain": (0, 0, 2, 2)}, "another domain"),
        ("Q", {"grid": 5}, "the regions that it was fitted on"),
        ("P", {"points": [[0, 0]]}, "its 100 points"),
    ],
)
def test_a_background_that_does_not_apply(example, kind, change, message):
    given = {"points": running_example(), "domain": UNIT} | change

    with pytest.raises(ValueError, match=message):
        ac.detect_clusters(**given, background=ac.point_law(example, kind))


def test_bad_arguments_are_named(example):
    law = ac.point_law(example)

    with pytest.raises(TypeError, match="detect_clusters"):
        ac.point_law(running_example())
    with pytest.raises(ValueError, match="kind must be"):
        ac.point_law(example, "R")
    with pytest.raises(ValueError, match="another background"):
        ac.point_law(ac.detect_clusters(running_example(), domain=UNIT, background=law))
    for counts in -1, 0.5, np.nan, [1, 2]:
        with pytest.raises(ValueError, match="counts must"):
            law.log10_nfa(counts)
    with pytest.raises(ValueError, match="index must"):
        law.log10_nfa(index=100)


@pytest.mark.parametrize(
    ("kind", "n", "family", "message"),
    [
        ("P", 1000, {"scales": [4, 8]}, "regions that overlap"),
        ("Q", 300_000, {}, "the clusters hold"),
        ("P", 300_000, {"grid": 600}, "regions to constrain"),
        ("Q0", 300_000, {"scales": [200, 300, 400]}, "too many for P0 or Q0"),
    ],
)
def test_a_problem_too_large_is_refused(kind, n, family, message):
    clusters = ac.detect_clusters(with_clusters(n), domain=UNIT, **family)

    with pytest.raises(ValueError, match=message):
        ac.point_law(clusters, kind)


def test_one_of_many_windows_can_always_be_erased():
    clusters = ac.detect_clusters(with_clusters(20_000), domain=UNIT, scales=[4, 8])

    law = ac.point_law(clusters[0], "P", guard=False)

    assert law.log10_nfa(index=clusters.index[0]) == pytest.approx(0, abs=1e-9)
    with pytest.raises(ValueError, match="index="):
        law.log10_nfa()


@pytest.mark.parametrize("kind", ["Q0", "Q"])
def test_a_fit_that_stops_short_says_so(monkeypatch, kind):
    monkeypatch.setattr(entropy, "_NEWTON_STEPS", 3)
    monkeypatch.setattr(dependent, "_MOST_PASSES", 1)
    boxes = [(0, 0, 0.1, 0.1), (0.1, 0, 0.2, 0.1), (0.2, 0, 0.3, 0.1), UNIT][: 4 - (kind == "Q")]
    clusters = ac.detect_clusters(on_grid([90, 60, 40, 0, 10]), domain=UNIT, regions=boxes)

    law = ac.point_law(clusters, kind)

    assert not law.exact
    assert repr(law) == f"<PointLaw {kind} of 3 clusters, 200 points, approximate>"


@pytest.mark.parametrize("kind", KINDS)
def test_a_seed_gives_one_sample_on_any_number_of_threads(kind):
    clusters = ac.detect_clusters(with_clusters(20_000), domain=UNIT)[:1]
    law = pickle.loads(pickle.dumps(ac.point_law(clusters, kind, guard=False)))

    samples = []
    try:
        for threads, seed in (1, 0), (3, 0), (3, 1):
            ac.set_threads(threads)
            samples.append(law.sample(rng=seed))
    finally:
        ac.set_threads(None)

    assert (samples[0] == samples[1]).all()
    assert (samples[0] != samples[2]).all()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("name", ["partition", "guarded"])
def test_device_arrays_give_the_same_bits_and_stay_there(cuda, name, kind):
    case = Strips(name, kind)
    points = cuda.asarray(case.points)

    got = ac.point_law(ac.detect_clusters(points, **case.options), kind)

    law = ac.point_law(case.clusters, kind, device="cpu")
    assert got.information() == law.information()
    assert got.masses.get().tolist() == law.masses.tolist()
    assert got.log10_nfa().get().tolist() == law.log10_nfa(device="cpu").tolist()
    assert got.sample(rng=0).get().tolist() == law.sample(rng=0, device="cpu").tolist()
    assert law.sample(rng=1, device="cuda").tolist() == got.sample(rng=1, device="cpu").tolist()
    again = ac.detect_clusters(points, background=law, **case.options)
    assert again.regions.log10_nfa.get() == pytest.approx(law.log10_nfa(), abs=1e-12)
