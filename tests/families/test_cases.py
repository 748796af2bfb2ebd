"""Default fits reach the maxima that R and SciPy found, with their counts and errors."""

import numpy as np
import pytest
from cases import DENSITY_KINDS, cases, fit_density, table
from numpy.testing import assert_allclose
from scipy.optimize import linear_sum_assignment

CASES = [case for kind in DENSITY_KINDS for case in cases(kind)]


@pytest.mark.filterwarnings("ignore::mixtura.FitWarning")
@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_a_default_fit_reaches_the_maximum(case):
    model = fit_density(case, table(case), random_state=0)
    assert model.log_likelihood_ > case["log_likelihood"] - 0.01
    assert model.n_parameters_ == case["n_parameters"]
    assert model.converged_
    assert not model.selection_["collapsed"].any()
    if model.log_likelihood_ < case["log_likelihood"] + 0.01:
        assert_allclose(np.sort(model.weights_), np.sort(case["weights"]), atol=2e-3)
    if case["kind"] == "lca":
        check_errors(model, case)
        check_enumeration(model.selection_.iloc[0], case)


def check_enumeration(row, case):
    assert row["entropy"] == pytest.approx(case["relative_entropy"], abs=1e-3)
    assert row["smallest"] == pytest.approx(min(case["weights"]), abs=2e-3)
    for name in "g_squared", "chi_squared", "residual_df":
        assert row.get(name) == (case[name] and pytest.approx(case[name], rel=1e-4))


def check_errors(model, case):
    known, found = case["parameters"], model.summary().parameters.set_index(["term", "component"])
    order = linear_sum_assignment(np.abs(np.subtract.outer(case["weights"], model.weights_)))[1]
    errors = found["std_error"]
    assert_allclose(errors["weight"][order], known["weights_se_observed"], rtol=0.02)
    for item, levels in known["levels"].items():
        ours = np.array([errors[f"p({item}={level})"][order] for level in levels]).T
        shares = np.array(known["item_probabilities"][item])
        inside = shares * (1 - shares) > 1e-5
        assert_allclose(
            ours[inside], np.array(known["item_probabilities_se_observed"][item])[inside], rtol=0.02
        )
    if case["covariates"]:
        gate = [errors[f"gate:{name}"][1] for name in ("intercept", *case["covariates"])]
        assert_allclose(gate, known["coefficients_se_observed"][0], rtol=0.02)
