"""The contract of a density, which every entry of the registry and every shape is held to."""

from contextlib import suppress
from functools import cache, partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import mixtura as mx
from mixtura import _nested
from mixtura.data.block import Block
from mixtura.em.coordinates import Coordinates
from mixtura.em.model import Pair
from mixtura.families import DENSITIES, Gaussian, Student
from mixtura.families.shapes import SHAPES

ENTRIES = DENSITIES | {name: partial(Gaussian, name) for name in SHAPES}
ENTRIES |= {
    "student VEI, separate": partial(Student, "VEI", "separate"),
    "student EVE, separate": partial(Student, "EVE", "separate"),
    "student diag, separate": partial(Student, "diag", "separate"),
    "student tied, 3": partial(Student, "tied", 3),
}

pytestmark = [
    pytest.mark.parametrize("name", ENTRIES),
    pytest.mark.filterwarnings("ignore::mixtura.FitWarning"),
]


def tables(discrete, width):
    """Two groups, in columns of ever narrower range."""
    rng = np.random.default_rng(0)
    second = np.arange(300)[:, None] % 3 == 0
    if discrete:
        yield np.minimum(rng.poisson(np.where(second, 0.5, 3), (300, width)), 5) * 1.0
        yield (rng.random((300, width)) < np.where(second, 0.15, 0.8)) * 1.0
    else:
        z = rng.standard_t(6, (300, width)) @ (np.eye(width) + np.tri(width, k=-1) / 2)
        yield np.where(second, 6 + z[:, ::-1] / 2, z) * np.linspace(1, 2, width)


@cache
def fitted(name, width=4, gaps=False, **settings):
    """A model and its rows: the first table that the family takes."""
    family = ENTRIES[name]()
    for X in tables(family.discrete, width):
        if name.startswith("zero_inflated"):
            X[np.random.default_rng(2).random(X.shape) < 0.25] = 0
        X[gaps * (np.random.default_rng(1).random(X.shape) < 0.1)] = np.nan
        with suppress(mx.RowError):
            options = {"n_init": 2, "random_state": 0, "n_jobs": 1, "standard_errors": False}
            return mx.Mixture(family, 2, **options | settings).fit(X), X
    raise AssertionError(f"{name} takes none of the tables")


def one_pass(model, params, X, weight=None):
    engine = model.fit_.model
    return engine.one_pass(params, engine.prepare(Block(X.T, range(len(X)), weight)))


def stacked(model):
    return _nested.take(model.fit_.params, None)


def flat(nest):
    return np.concatenate([np.ravel(array) for array in _nested.arrays(nest)])


def quadrature(model, points):
    """Nodes and weights for one column: a discrete one's values, one for each bin, or a grid."""
    if not model.family_.discrete:
        even = np.linspace(-6, 6, points)
        cell = 5 * np.cosh(even) * (even[1] - even[0])
        atoms = [0.0] * hasattr(model, "zero_weights_")
        return np.r_[3 + 5 * np.sinh(even), atoms], np.r_[cell, np.ones(len(atoms))]
    values, scores = [], []
    for value in model.family_.known_values().get(0, range(60)):
        with suppress(mx.RowError):
            if (score := model.score_samples([[value, 0]])[0]) not in scores:
                values, scores = [*values, value], [*scores, score]
    return np.array(values, dtype=float), np.ones(len(values))


def test_the_density_sums_to_one(name):
    model, _ = fitted(name, width=2)
    axis, cell = quadrature(model, 301)
    grid = np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)
    assert np.exp(model.score_samples(grid)) @ np.outer(cell, cell).ravel() == pytest.approx(
        1, 1e-4
    )


@pytest.mark.parametrize("gaps", [False, True])
def test_an_update_never_lowers_the_objective(name, gaps):
    model, X = fitted(name, gaps=gaps, max_iter=0)
    params, values = stacked(model), []
    for _ in range(25):
        [value], stats = one_pass(model, params, X)
        params, values = model.fit_.model.update(params, stats), [*values, value]
    if model.family_.newton:  # its steps may overshoot, and the driver then halves them
        values = fitted(name, gaps=gaps)[0].history_
    assert np.diff(values).min() > -1e-9
    assert values[-1] > values[0]


@pytest.mark.parametrize("gaps", [False, True])
def test_the_gradient_matches_differences(name, gaps):
    model, X = fitted(name, gaps=gaps, max_iter=0)
    chart = Coordinates(model.fit_.model, model.fit_.params, Pair(*np.zeros((2, 2), bool)))
    step = 1e-5 * chart.sizes
    (up, stats), (down, _) = (
        one_pass(model, chart.params(chart.stepped(size)), X) for size in (step, -step)
    )
    assert up[0] == pytest.approx(model.log_likelihood_, abs=1e-8)
    slopes = chart.scores(chart.stepped(step), stats)[0]
    assert_allclose(slopes, (up - down)[1:] / (2 * step), rtol=1e-4, atol=1e-3)


@pytest.mark.parametrize("gaps", [False, True])
def test_the_fit_is_a_maximum_in_every_free_parameter(name, gaps):
    model, X = fitted(name, gaps=gaps)
    chart = Coordinates(model.fit_.model, model.fit_.params, Pair(*np.zeros((2, 2), bool)))
    origin = chart.stepped(0 * chart.sizes)
    slopes = chart.scores(origin, one_pass(model, chart.params(origin), X)[1])[0]
    assert np.abs(slopes * chart.sizes).max() < 0.02


def test_weights_equal_repetition(name):
    model, X = fitted(name, gaps=True)
    weight = np.random.default_rng(0).integers(1, 4, len(X))
    weighted = one_pass(model, stacked(model), X, weight * 1.0)
    repeated = one_pass(model, stacked(model), X.repeat(weight, axis=0))
    assert_allclose(flat(weighted), flat(repeated), rtol=1e-9, atol=1e-8)


def test_blocks_add_up(name):
    model, X = fitted(name, gaps=True)
    order = np.argsort(np.isnan(X).any(axis=1))  # so that the first block has no gaps
    parts = [one_pass(model, stacked(model), rows) for rows in np.split(X[order], [17])]
    whole = one_pass(model, stacked(model), X)
    assert_allclose(flat(_nested.add(*parts)), flat(whole), rtol=1e-9, atol=1e-8)


def test_a_gap_is_integrated_out(name):
    model, X = fitted(name, width=2)
    axis, cell = quadrature(model, 2001)
    joint = np.exp(model.score_samples(np.c_[axis, np.full(len(axis), X[1, 1])])) @ cell
    assert model.score_samples([[np.nan, X[1, 1]]])[0] == pytest.approx(np.log(joint), abs=1e-5)


def test_a_sample_refits_to_the_model_that_drew_it(name):
    model, _ = fitted(name)
    drawn, _ = model.sample(4000, random_state=0)
    params = stacked(model)
    [before], stats = one_pass(model, params, drawn)
    for _ in range(20):
        params = model.fit_.model.update(params, stats)
        [after], stats = one_pass(model, params, drawn)
    # Twice the gain is χ² on the number of parameters.
    assert 2 * (after - before) < model.n_parameters_ + 4 * np.sqrt(2 * model.n_parameters_)


def test_a_save_comes_back(name, tmp_path):
    model, X = fitted(name, gaps=True)
    mx.save(model, tmp_path / "model.mixtura")
    loaded = mx.load(tmp_path / "model.mixtura")
    assert_array_equal(loaded.score_samples(X), model.score_samples(X))
    assert str(loaded.summary()) == str(model.summary())
    pd.testing.assert_frame_equal(loaded.selection_, model.selection_)


def test_a_closed_form_takes_one_update(name):
    model, X = fitted(name, max_iter=0)
    family, block = model.family_, Block(X.T, range(len(X)))
    resp = np.array([np.arange(len(X)) % 3 == 0, np.arange(len(X)) % 3 != 0], dtype=float)
    steps = [family.initial(2)]
    for _ in range(2):
        stats = family.statistics(steps[-1], family.prepare(block), resp)
        steps.append(family.update(steps[-1], stats))
    assert np.allclose(flat(steps[1]), flat(steps[2]), 1e-9, 1e-9) or not family.closed_form
