"""The table of candidates, against its definitions."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.stats import entropy, power_divergence

import mixtura as mx

pytestmark = pytest.mark.filterwarnings("ignore::mixtura.FitWarning")


def answers(n_rows):
    rng = np.random.default_rng(0)
    chance = np.where(rng.random((n_rows, 1)) < 0.4, 0.25, 0.7)
    return pd.DataFrame(rng.binomial([1, 1, 1, 2, 3], chance), columns=list("abcde"))


@pytest.mark.parametrize("n_rows", [300, 60_000])
def test_misfit_is_that_of_the_whole_table_of_cells(n_rows):
    X = answers(n_rows)
    model = mx.Mixture(n_components=2, random_state=0).fit(X)
    cells = pd.DataFrame(product(*(sorted(X[name].unique()) for name in X)), columns=X.columns)
    seen = X.value_counts().reindex(pd.MultiIndex.from_frame(cells), fill_value=0).to_numpy()
    expected, row = n_rows * np.exp(model.score_samples(cells)), model.selection_.iloc[0]
    assert row["g_squared"] == pytest.approx(power_divergence(seen, expected, lambda_=0).statistic)
    assert row["chi_squared"] == pytest.approx(power_divergence(seen, expected).statistic)
    assert row["residual_df"] == len(cells) - 1 - model.n_parameters_


def test_rows_with_gaps_have_no_table_of_cells():
    X = answers(300).astype(float)
    X.iloc[0, 0] = np.nan
    assert "g_squared" not in mx.Mixture(n_components=2, random_state=0).fit(X).selection_


def test_entropy_is_over_subjects_and_undefined_for_one_class():
    X, subjects = answers(300), np.sort(np.random.default_rng(1).integers(200, size=300))
    model = mx.Mixture(n_components=[1, 2], criterion="abic", random_state=0)
    one, two = model.fit(X, groups=subjects).selection_.itertuples()
    firsts = np.unique(subjects, return_index=True)[1]
    resp = model.responsibilities(X, groups=subjects)[firsts]
    assert np.isnan(one.entropy)
    assert two.entropy == pytest.approx(1 - entropy(resp, base=2, axis=1).mean())
    assert two.smallest == pytest.approx(model.weights_.min())
    assert model.abic() == pytest.approx(model.bic() + two.n_parameters * np.log(302 / 24 / 300))
