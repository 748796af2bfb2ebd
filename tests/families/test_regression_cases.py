"""Default fits reach the maxima that R and SciPy found, with the errors of their Hessians."""

import numpy as np
import pytest
from cases import each_case
from numpy.testing import assert_allclose
from regression_cases import fitted

# Some cases fit Poisson counts to overdispersed ones.
pytestmark = pytest.mark.filterwarnings("ignore:.*overdispersed")


@each_case("regression")
def test_the_maximum_and_its_errors(case):
    model = fitted(case, seed=0)
    assert model.log_likelihood_ == pytest.approx(case["log_likelihood"], abs=0.01)
    assert model.n_parameters_ == case["n_parameters"]
    assert model.converged_

    table, known = model.summary().parameters, case["parameters"]
    is_coefficient = np.ones(len(table), dtype=bool)
    for term, name in {"sigma": "sigma", "df": "df", "size": "theta", "shape": "shape"}.items():
        own = table["term"] == term
        is_coefficient &= ~own
        if name in known:
            assert_allclose(table.loc[own, "estimate"], known[name], rtol=2e-3)
        if f"{name}_se_observed" in known:
            assert_allclose(table.loc[own, "std_error"], known[f"{name}_se_observed"], rtol=0.02)
    # A curve's basis is a matter of convention, and so is the order of the terms.
    if "poly(" not in case["formula"] and "bs(" not in case["formula"]:
        errors = [
            np.ravel(known.get(f"{part}coefficients_se_observed", [])) for part in ("", "zero_")
        ]
        found = table.loc[is_coefficient & (table["term"] != "weight"), "std_error"]
        assert_allclose(np.sort(found), np.sort(np.concatenate(errors)), rtol=0.02)


@each_case("trajectory")
def test_the_maximum_of_classes_of_subjects(case):
    model = fitted(case, seed=0)
    assert model.log_likelihood_ == pytest.approx(case["log_likelihood"], abs=0.01)
    assert model.n_parameters_ == case["n_parameters"]
