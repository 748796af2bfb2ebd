import numpy as np
import pandas as pd
import pytest
from reference import outside, table
from sklearn.metrics import adjusted_rand_score

import mixtura as mx
from mixtura.groups.clusters.jury import rand_indices


def test_rand_indices_are_scikit_learns(rng):
    truth = rng.integers(3, size=80)
    first = [truth, np.minimum(truth, 1), np.zeros(80, int), 2 * truth]
    second = [
        np.where(rng.random(80) < share, rng.integers(5, size=80), truth) for share in (0, 0.3)
    ]
    expected = [[adjusted_rand_score(own, other) for other in second] for own in first]
    assert rand_indices(first, second) == pytest.approx(np.array(expected))


def test_the_vote_finds_the_species_that_the_best_fit_joins():
    found = mx.find_groups(table("iris.csv").select_dtypes("float"))
    assert adjusted_rand_score(np.arange(150) // 50, found.labels_) > 0.85
    assert "agrees most with the others" in str(found.summary()).replace("\n  ", " ")


def test_the_vote_keeps_a_small_remote_group(rng):
    truth = np.repeat([0, 1, 2], [600, 385, 15])
    x = rng.normal(size=(1000, 3)) + np.array([[0, 0, 0], [4, 4, 0], [4, 13, 0]])[truth]
    labels = mx.find_groups(x).labels_
    assert np.array_equal(labels == 2, truth == 2)


def test_a_smaller_population_beside_a_larger_one_is_not_taken_for_skew(rng):
    is_tall = rng.random(1500) < 0.35
    z = rng.normal(size=(1500, 2)) + np.outer(is_tall, [3, 0])
    found = mx.find_groups(np.column_stack([163 + 6.5 * z[:, 0], 62 + z @ [5, 8]]))
    assert (found.verdict_, found.n_groups_) == ("overlapping", 2)
    assert (found.labels_ == is_tall).mean() > 0.9


def test_a_group_that_other_rows_do_not_earn_is_called_unstable():
    """Four fifths of the oils are too few for a sixth component. The large areas stay."""
    oils = pd.read_csv(outside("labelled/olive.csv")).drop(columns="truth")
    with pytest.warns(mx.FitWarning, match="unstable"):
        stability = mx.find_groups(oils, random_state=0).stability_
    assert stability.min() < 0.5 < 0.9 < stability[0]


def test_the_vote_keeps_a_small_group_that_touches_a_large_one():
    rng = np.random.default_rng(0)
    means, roots = rng.normal(0, 3, (5, 8)), np.eye(8) + rng.normal(0, 0.15, (5, 8, 8))
    rng = np.random.default_rng(100)
    truth = rng.choice(5, 6000, p=[0.4, 0.3, 0.17, 0.1, 0.03])
    x = np.einsum("ij,ijk->ik", rng.normal(size=(6000, 8)), roots[truth]) + means[truth]
    assert (mx.find_groups(x).labels_ == truth).mean() > 0.99
