"""The finder on tables whose groups are known. benchmarks/suites/groups.py has many more."""

from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from reference import table
from scipy import stats
from sklearn.metrics import adjusted_rand_score

import mixtura as mx
from mixtura.groups.joining import Border, Bordering

N = 400


@pytest.fixture
def flats(rng):
    """Two kinds of home, and which each is."""
    truth = rng.random(N) < 0.35
    area = np.exp(4 + truth + 0.2 * rng.normal(size=N))
    rent = area * np.exp(2.5 + 0.4 * truth + 0.15 * rng.normal(size=N))
    garden = np.where(rng.random(N) < 0.1 + 0.8 * truth, "yes", "no")
    return pd.DataFrame({"area": area.round(1), "rent": rent.round(), "garden": garden}), truth


def bent(rng):
    z = rng.normal(size=(N, 2))
    return np.column_stack([z[:, 0], 0.5 * z[:, 1] + z[:, 0] ** 2])


def ratings(rng):
    return np.digitize(rng.normal(size=(N, 1)) + rng.normal(size=(N, 6)), [-1.5, -0.5, 0.5, 1.5])


SINGLE = {
    "bent": bent,
    "ratings": ratings,
    "uniform": lambda rng: rng.random((N, 2)),
    "pareto": lambda rng: rng.pareto(2.5, (N, 3)),
    "slanted skew": lambda rng: -rng.gamma(2, size=(N, 3)) @ rng.normal(size=(3, 3)),
    "ceiling": lambda rng: np.minimum(rng.normal(size=(N, 1)) + rng.normal(size=(N, 2)), 1),
    "few rows": lambda rng: rng.normal(size=(40, 4)),
}


@pytest.mark.parametrize("shape", SINGLE)
def test_one_population_is_called_one(shape, rng):
    found = mx.find_groups(SINGLE[shape](rng))
    assert (found.verdict_, found.n_groups_) == ("one", 1)


@pytest.fixture(scope="module")
def skewed():
    """The finder on three exponential groups, and each row's true one."""
    rng = np.random.default_rng(0)
    truth = rng.integers(3, size=600)
    corners = 7 * np.array([[0, 0], [1, 0], [0, 1]])
    return mx.find_groups(stats.expon.rvs(size=(600, 2), random_state=rng) + corners[truth]), truth


def test_skewed_groups_are_not_cut_up(skewed):
    found, _ = skewed
    assert (found.verdict_, found.n_groups_) == ("distinct", 3)


@pytest.mark.xfail(reason="One log scale for all groups gives the lowest too long a tail.")
def test_the_borders_of_skewed_groups_lie_in_their_valleys(skewed):
    found, truth = skewed
    assert adjusted_rand_score(truth, found.labels_) > 0.97


def test_columns_of_noise_hide_no_groups(rng):
    truth = rng.integers(3, size=200)
    x = rng.normal(size=(200, 60))
    x[:, :2] += 7 * np.array([[0, 0], [1, 0], [0, 1]])[truth]
    assert adjusted_rand_score(truth, mx.find_groups(x).labels_) > 0.97


def test_a_sample_of_a_long_table_holds_all_its_groups(rng):
    truth = np.arange(6_000) // 2_000
    x = rng.normal(size=(len(truth), 2)) + 8 * truth[:, None] * [1, 0]
    assert adjusted_rand_score(truth, mx.find_groups(x).labels_) > 0.99


def test_heaps_and_repeats_make_no_groups(flats, rng):
    homes, truth = flats
    town, no_heating = rng.integers(12, size=N), rng.random(N) < 0.3
    homes = homes.assign(
        arrears=np.where(rng.random(N) < 0.7, 0, rng.lognormal(5, 1, N).round(2)),
        yearly=12 * homes["rent"],
        town=[f"town {each}" for each in town],
        county=[f"county {each // 4}" for each in town],
        heating=np.where(no_heating, "none", rng.choice(["gas", "oil"], N)),
        meter=np.where(no_heating, "none", rng.choice(["dial", "smart"], N)),
    )
    found = mx.find_groups(homes)
    assert found.n_groups_ == 2
    assert adjusted_rand_score(truth, found.labels_) > 0.9
    assert "town" in found.left_out_


def test_units_and_order_change_nothing(flats, rng):
    homes, order = flats[0], rng.permutation(N)
    other = homes.assign(area=homes["area"] * 10.76 + 32).iloc[order, ::-1]
    first, second = mx.find_groups(homes), mx.find_groups(other)
    assert np.allclose(first.predict_proba(homes)[order], second.predict_proba(other), atol=1e-6)


def test_the_density_is_in_the_columns_own_units(rng):
    x = np.exp(rng.normal(size=(N, 1)) / 2 + 3 * rng.integers(2, size=(N, 1)))
    grid = np.linspace(x.min() / 2, 3 * x.max(), 20_001)
    density = np.exp(mx.find_groups(x).mixture_.score_samples(grid[:, None]))
    assert np.trapezoid(density, grid) == pytest.approx(1, abs=0.01)


def test_a_number_of_groups_that_is_asked_for_is_given(rng):
    iris = table("iris.csv").select_dtypes("float")
    species = mx.find_groups(iris, n_groups=3).labels_
    assert adjusted_rand_score(np.arange(150) // 50, species) > 0.8
    cuts = mx.find_groups(rng.normal(size=(N, 2)), n_groups=4)
    assert cuts.verdict_ == "one"
    assert np.bincount(cuts.labels_).min() > N / 8


def test_one_trait_is_no_groups_although_its_ends_are_far_apart(rng):
    traits = rng.normal(size=(1000, 2)) @ rng.uniform(0.4, 1.1, (2, 12))
    assert mx.find_groups(traits + rng.normal(size=traits.shape) > 0).verdict_ == "one"


def test_latent_classes_that_answer_some_items_alike_stay_apart():
    habits = mx.read_table(Path(__file__).parents[2] / "examples" / "habits.csv")
    assert mx.find_groups(habits.iloc[:, :8]).n_groups_ == 3


class GivenBorders(Bordering):
    """Of the groups (0,), (1,) and (2,), the closest pair first. Any that were joined have none."""

    def __init__(self, *borders):
        self.given = dict(zip(combinations([(0,), (1,), (2,)], 2), borders, strict=True))

    def pairs(self, groups):
        return list(combinations(groups, 2))

    def _border(self, first, second):
        return self.given.get((first, second), Border.NONE)


def test_no_join_bridges_a_chasm():
    groups = [(0,), (1,), (2,)]
    assert GivenBorders(Border.SLOPE, Border.CHASM, Border.NONE).joined(groups) == groups
    assert GivenBorders(Border.SLOPE, Border.VALLEY, Border.NONE).joined(groups) == [(0, 1, 2)]
