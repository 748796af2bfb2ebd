"""Searches over many candidates, and over a draw from many rows, find what a full one would."""

import numpy as np
import pytest
from cases import cases, fit_density
from cases import table as case_table
from reference import table

import mixtura as mx

pytestmark = pytest.mark.filterwarnings("ignore::mixtura.FitWarning")

SHAPES = ["full", "tied", "diag", "spherical"]


@pytest.mark.parametrize("seed", range(2))
def test_a_small_tight_group_among_many_rows_is_found(seed):
    rng = np.random.default_rng(seed)
    X = np.r_[rng.normal(size=(60_000, 4)), rng.normal(0.5, 0.03, (70, 4))]
    model = mx.GaussianMixture([1, 2], random_state=seed).fit(X)
    assert model.n_components_ == 2
    assert model.means_[1] == pytest.approx(0.5, abs=0.02)


def test_a_sweep_chooses_what_separate_searches_would():
    X = table("faithful.csv")
    swept = mx.GaussianMixture(range(1, 5), SHAPES, random_state=0).fit(X)
    apart = [
        mx.GaussianMixture(k, shape, random_state=0).fit(X).bic()
        for shape in SHAPES
        for k in range(1, 5)
    ]
    assert swept.bic() == pytest.approx(min(apart), abs=1e-3)
    dropped = swept.selection_["dropped"].to_numpy()
    assert dropped.any()
    assert (np.array(apart)[dropped] > swept.bic() + 5).all()


def test_every_size_of_one_model_is_finished():
    model = mx.GaussianMixture(range(1, 6), "tied", random_state=0).fit(table("faithful.csv"))
    assert model.selection_["converged"].all()


def test_many_groups_are_all_found(rng):
    centres = 12.0 * np.indices((3, 4)).reshape(2, -1).T
    X = np.repeat(centres, 40, axis=0) + rng.normal(size=(480, 2))
    model = mx.GaussianMixture(range(9, 15), ["tied", "diag"], random_state=0).fit(X)
    assert model.weights_ == pytest.approx([1 / 12] * 12, abs=1e-3)


@pytest.mark.parametrize("apart", [8, 0])
def test_a_column_of_zeros_neither_hides_a_group_nor_makes_one(rng, apart):
    second = np.arange(400) % 2
    X = np.c_[rng.normal(apart * second[:, None], 1, (400, 2)), second * rng.integers(1, 40, 400)]
    model = mx.GaussianMixture(range(1, 4), random_state=0).fit(X)
    kinds = [finding.kind for finding in model.diagnostics_]
    if apart:
        assert model.weights_ == pytest.approx([0.5, 0.5])
    assert ("exact" in kinds) == bool(apart)


def test_a_group_across_the_main_axis_of_correlated_columns_is_found():
    """No cut across a column parts the crabs' species and sexes, and few other starts do."""
    [case] = [case for case in cases("shape") if case["id"] == "shape-crabs-VEE"]
    model = fit_density(case, case_table(case), random_state=3, standard_errors=False)
    assert model.log_likelihood_ == pytest.approx(case["log_likelihood"], abs=0.01)


def test_components_that_a_tile_leaves_out_change_nothing(rng):
    """A large block's pass skips them, and a small one's does not."""
    centres = rng.uniform(0, 200, (40, 2))
    X = centres[rng.integers(40, size=1700)] + rng.normal(size=(1700, 2))
    X[::100, 1] += 300  # far from the components that are near in the first column
    init = {"means": centres, "covariances": np.tile(np.eye(2), (40, 1, 1))}
    settings = {"init": init, "max_iter": 2, "accelerate": False, "standard_errors": False}
    fused = mx.GaussianMixture(40, **settings).fit(X)
    parts = mx.GaussianMixture(40, **settings).fit(X, groups=np.arange(len(X)))
    assert fused.log_likelihood_ == pytest.approx(parts.log_likelihood_, rel=1e-12)
    assert fused.covariances_ == pytest.approx(parts.covariances_, rel=1e-9)
