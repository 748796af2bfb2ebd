"""How a column was recorded, in steps or as codes, must not make groups."""

import numpy as np
import pandas as pd
import pytest
import reference
from sklearn.metrics import adjusted_rand_score

import mixtura as mx
from mixtura.data.rounding import step_of
from mixtura.families.shapes import SHAPES

pytestmark = pytest.mark.filterwarnings("ignore::mixtura.FitWarning")


def step(values):
    return step_of(values, np.ones(len(values)))


def test_the_step_of_a_column(rng):
    x = rng.normal(2.5, 0.7, 600)
    thirds = np.round(3 * x) / 3
    assert step(x) == 0
    assert step(np.round(x, 2) + 1.7e9) == pytest.approx(0.01, 1e-3)
    assert step(thirds) == pytest.approx(1 / 3)
    assert step(thirds.round(2)) == pytest.approx(1 / 3, 0.01)
    assert step(thirds.astype(np.float32).astype(float)) == pytest.approx(1 / 3, 1e-5)
    assert step(np.where(np.arange(600) < 30, x, thirds)) == pytest.approx(1 / 3)  # some imputed
    assert step(np.where(x < 3, np.nan, 5 * np.round(10 * x))) == 5
    assert step(np.arange(600) % 6 + 1e-6 * x) == 0  # tight groups are no grid


@pytest.mark.parametrize("shape", SHAPES)
def test_no_variance_is_below_that_of_the_rounding(shape, rng):
    X = np.round(3 * rng.normal(2, [0.5, 0.7], (300, 2))) / 3 * [1, 10]
    X[:100] = [2, 20]
    start = {"means": [[2, 20], [2, 21]], "weights": [0.4, 0.6]}
    for settings in ({"init": start}, {"n_init": 4, "random_state": 0}):
        model = mx.GaussianMixture(2, shape, **settings).fit(X)
        variances = np.einsum("kjj->kj", model.ellipsoids([0, 1]).scatters)
        assert (variances >= np.array([1, 100]) / 9 / 12 * (1 - 1e-9)).all()
        assert np.diff(model.history_).min(initial=0) > -1e-8


def test_a_heap_on_one_rating_wins_no_choice(rng):
    X = np.round(3 * rng.normal(2, 0.6, (600, 2))) / 3
    X[:200, 0] = 2
    model = mx.GaussianMixture(range(1, 4), random_state=0).fit(X)
    assert np.einsum("kjj->kj", model.covariances_).min() > 1.01 / 9 / 12
    assert model.log_likelihood_ < 0


def test_a_total_that_is_exact_to_the_cent_in_most_rows_wins_no_choice(rng):
    parts = rng.normal(300, 50, (200, 2)).round(2)
    fees = rng.normal(0, 20, 200).round(2) * (np.arange(200) < 60)
    X = np.c_[parts, parts.sum(axis=1) + fees]
    model = mx.GaussianMixture([1, 2], ["VVV", "VEE", "VEV"], random_state=0).fit(X)
    assert np.linalg.eigvalsh(model.covariances_).min() > 0.01**2


def test_means_of_three_ratings_make_no_spike():
    X = pd.read_csv(reference.outside("surveys/election_scales.csv"))
    model = mx.GaussianMixture(range(1, 5), "diag", n_init=8, random_state=0).fit(X)
    assert model.covariances_.min() > 1.01 / 9 / 12


@pytest.mark.parametrize(
    "shares",
    [
        [[0.03, 0.17, 0.6, 0.17, 0.03], [0.38, 0.09, 0.06, 0.09, 0.38]],
        [np.array([1, 1, 2, 8, 20, 36, 20, 8, 2, 1, 1]) / 100, np.r_[0.32, [0.04] * 9, 0.32]],
    ],
)
def test_the_coding_of_a_scale_does_not_change_the_classes(shares, rng):
    X = np.vstack([rng.choice(len(own), (250, 6), p=own) for own in shares])
    models = [
        mx.Mixture(None, [1, 2, 3], n_init=3, random_state=0).fit(X + first) for first in (0, 1, -2)
    ]
    assert [model.n_components_ for model in models] == [2, 2, 2]
    assert np.ptp([model.log_likelihood_ for model in models]) < 1e-6
    assert adjusted_rand_score(np.arange(500) < 250, models[0].predict(X)) > 0.85


def test_small_counts_are_still_counts(rng):
    X = rng.poisson([1.5, 2.5], (500, 2))
    assert mx.Mixture().fit(X).rates_ == pytest.approx(X.mean(axis=0, keepdims=True))
