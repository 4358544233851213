import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy.spatial import cKDTree

from scopescore import work
from scopescore_plugins.kernels import lanes, nearest_build, nearest_sieve
from scopescore_plugins.kernels.nearest import Index
from tests.localization import brute

LAYOUTS = {
    "uniform": lambda rng, shape: rng.uniform(0, 1000, shape),
    "lattice": lambda rng, shape: rng.integers(0, 12, shape) * 1.0,
    "half lattice": lambda rng, shape: rng.integers(0, 12, shape) + 0.5,
    "piles": lambda rng, shape: rng.integers(0, 2, shape) * 3.0,
    "one pile": lambda rng, shape: np.full(shape, 0.1),
    "line": lambda rng, shape: rng.uniform(0, 1000, (shape[0], 1)) * np.ones(shape),
    "outliers": lambda rng, shape: rng.standard_t(0.5, shape),
    "far away": lambda rng, shape: rng.uniform(0, 1, shape) + 1e15,
    "all scales": lambda rng, shape: rng.normal(size=shape) * 10.0 ** rng.integers(-200, 99, (shape[0], 1)),
    "adjacent doubles": lambda rng, shape: 1 + rng.integers(0, 3, shape) * 2.0**-52,
}


@st.composite
def scenes(draw):
    rng, dims = np.random.default_rng(draw(st.integers(0, 2**32))), draw(st.sampled_from([1, 2, 2, 3, 4, 70]))
    layouts, sizes = st.sampled_from(list(LAYOUTS)), st.sampled_from([0, 1, 2, 31, 32, 33, 100, 700])
    return rng, *(LAYOUTS[draw(layouts)](rng, (draw(sizes), dims)) for _ in range(2))


def both_ways(first, second, first_groups=None, second_groups=None):
    one, other = Index(first, first_groups), Index(second, second_groups)
    return other.nearest(one), one.nearest(other)


def assert_same(found, expected):
    assert_array_equal(found.squared, expected[1])
    assert_array_equal(found.row, expected[0])


@pytest.mark.parametrize("dims", [1, 2, 3])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_pair_of_layouts_equals_brute_force_to_the_bit(layout, dims):
    rng = np.random.default_rng(dims)
    first = LAYOUTS[layout](rng, (600, dims))
    for other in LAYOUTS.values():
        for size in (40, 300):
            second = other(rng, (size, dims))
            forth, back = both_ways(first, second)
            assert_same(forth, brute.nearest(first, second))
            assert_same(back, brute.nearest(second, first))


@given(scenes())
def test_any_size_and_dimension(scene):
    _, queries, points = scene
    assert_same(Index(points).nearest(queries), brute.nearest(queries, points))


@given(scenes(), st.integers(1, 60), st.integers(1, 60))
def test_points_meet_only_their_own_group(scene, first_count, second_count):
    rng, first, second = scene
    groups = rng.integers(first_count, size=len(first)), rng.integers(second_count, size=len(second))
    forth, back = both_ways(first, second, *groups)
    assert_same(forth, brute.nearest(first, second, groups[0][:, None] == groups[1]))
    assert_same(back, brute.nearest(second, first, groups[1][:, None] == groups[0]))


@pytest.mark.parametrize("groups", [1, 7, 3000])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_tree_grown_in_lots_gives_the_same_answers(layout, groups, monkeypatch):
    monkeypatch.setattr(nearest_build, "SHARE", 70)
    rng = np.random.default_rng(groups)
    first, second = LAYOUTS[layout](rng, (900, 2)), LAYOUTS[layout](rng, (700, 2))
    own, other = rng.integers(groups, size=900), rng.integers(groups, size=700)
    forth, back = both_ways(first, second, own, other)
    assert_same(forth, brute.nearest(first, second, own[:, None] == other))
    assert_same(back, brute.nearest(second, first, other[:, None] == own))


@given(scenes(), st.integers(1, 4))
def test_what_is_held_must_be_beaten_outright(scene, count):
    """So offering the points bit by bit ends with the lowest row of the nearest."""
    _, queries, points = scene
    asking, (first, *later) = Index(queries), map(Index, np.array_split(points, count))
    held, reach, rows = first.search(asking), asking.new_reach(), first.rows
    for part in later:
        part.improve(asking, held, len(rows), reach)
        rows = np.append(rows, len(rows) + part.rows)
    assert_same(held.by_row(asking.rows, rows), brute.nearest(queries, points))


@pytest.mark.parametrize("dims", [1, 2, 3])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_sifting_equals_brute_force_to_the_bit(layout, dims, monkeypatch):
    """Frame after frame, so that the reach shrinks. A sieve that gives up leaves the rest to the walk."""
    outcomes, sift = [], nearest_sieve.sift
    monkeypatch.setattr(nearest_sieve, "sift", lambda *given: outcomes.append(sift(*given)) or outcomes[-1])
    rng = np.random.default_rng(dims)
    queries = LAYOUTS[layout](rng, (9000, dims))
    asking = Index(queries)
    for other in LAYOUTS.values():
        points = other(rng, (100, dims))
        first, *later = map(Index, np.split(points, [40, 41, 50, 60]))
        held, reach, rows = first.search(asking), asking.new_reach(), first.rows
        for part in later:
            part.improve(asking, held, len(rows), reach)
            rows = np.append(rows, len(rows) + part.rows)
        assert_same(held.by_row(asking.rows, rows), brute.nearest(queries, points))
    # A tree of a thousand levels is too deep for the room that a sieve has.
    assert sum(outcomes) > len(outcomes) / 2 or layout == "all scales"


def test_a_sieve_that_drops_nothing_gives_up():
    rng = np.random.default_rng(0)
    angles, speck = rng.uniform(0, 7, 400), rng.normal(0, 1e-15, (20_000, 2))
    ring = np.column_stack([np.cos(angles), np.sin(angles)])
    assert_same(Index(ring).nearest(speck), brute.nearest(speck, ring))


@pytest.mark.parametrize("sizes", [(150_000, 140_000), (200_000, 9_000)])
def test_large_sets_agree_with_scipy_on_any_number_of_threads(sizes):
    rng = np.random.default_rng(1)
    first, second = (rng.standard_t(2, (size, 2)) for size in sizes)
    with work.limit(1):
        alone = both_ways(first, second)
    for found, single, (queries, points) in zip(
        both_ways(first, second), alone, [(first, second), (second, first)], strict=True
    ):
        assert_same(found, single)
        assert_array_equal(found.row, cKDTree(points).query(queries)[1])


def test_mass_ties_go_to_the_lowest_row():
    """Comparing all pairs here would take minutes."""
    speck = np.random.default_rng(2).normal(0, 1e-12, (300_000, 2))
    for found in (*both_ways(speck, np.full_like(speck, 1e9)), *both_ways(speck * 0, speck * 0)):
        assert not found.row.any()


def test_strided_read_only_and_integer_arrays():
    points = np.random.default_rng(3).integers(0, 50, (200, 4))
    points.flags.writeable = False
    first, second = points[::2, :2], points[1::2, 2:]
    assert_same(both_ways(first, second)[0], brute.nearest(first * 1.0, second * 1.0))


def test_mismatched_arguments_never_reach_a_kernel():
    points = np.zeros((3, 2))
    with pytest.raises(ValueError, match="dimensions"):
        Index(points).nearest(np.zeros((3, 3)))
    with pytest.raises(ValueError, match="held"):
        Index(points).improve(Index(points), Index(points).search(Index(points[:2])), 0)
    for groups in ([0, 1], [0, -1, 1]):
        with pytest.raises(ValueError, match="groups"):
            Index(points, np.array(groups))


def test_bounds_checks_reach_the_vector_lanes():
    @numba.njit(boundscheck=True)
    def copy(source, target, start, count):
        lanes.store_where(lanes.numbers(0) < count, target, start, lanes.load(source, 0))

    row, target = np.ones(lanes.WIDTH), np.zeros(5)
    copy(row, target, 2, 3)
    copy(row, target, 9, 0)
    assert target.tolist() == [0, 0, 1, 1, 1]
    for source, start, count in ((row, 2, 4), (row, -1, 2), (row[1:], 0, 1)):
        with pytest.raises(IndexError):
            copy(source, target, start, count)
