"""Default settings against the best known fits to published tables.

The reference errors invert a numerical Hessian of the likelihood; those of the model with a shared
slope come from flexmix.
"""

import numpy as np
import pytest
from published import CASES, arguments, estimator, reaches_best

pytestmark = pytest.mark.filterwarnings("ignore::mixtura.FitWarning")


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", CASES)
def test_default_fit_reaches_the_best_maximum(name, seed):
    case = CASES[name]
    model = estimator(case, random_state=seed).fit(**arguments(case))
    assert reaches_best(case, model.log_likelihood_)
    assert model.converged_
    assert model.n_parameters_ == case["n_parameters"]
    assert model.bic() + 2 * model.log_likelihood_ == pytest.approx(
        case["bic"] + 2 * case["best_loglik"], abs=1e-4
    )
    assert model.bic(**arguments(case)) == pytest.approx(model.bic())
    assert model.icl(**arguments(case)) == pytest.approx(model.icl())
    assert np.diff(model.history_).min() > -1e-9


@pytest.mark.parametrize("name", [name for name in CASES if "standard_errors" in CASES[name]])
def test_estimates_and_standard_errors(name):
    case = CASES[name]
    model = estimator(case, random_state=0).fit(**arguments(case))
    assert np.c_[model.intercept_, model.coef_] == pytest.approx(
        np.array(case["coefficients"]), abs=1e-3
    )
    assert model.weights_ == pytest.approx(case["weights"], abs=1e-4)
    errors = model.summary().parameters.pivot(index="component", columns="term", values="std_error")
    terms = {
        "coefficients": ["intercept", *case["features"]],
        "gate_coefficients": [f"gate:{term}" for term in ["intercept", *case["gate_features"]]],
        "sigmas": "sigma",
        "weights": "weight",
    }
    for kind in terms.keys() & case["standard_errors"].keys():
        known = np.array(case["standard_errors"][kind], dtype=float)
        assert errors[terms[kind]].to_numpy()[known > 0] == pytest.approx(
            known[known > 0], rel=0.02
        )


@pytest.mark.parametrize("name", [name for name in CASES if "means" in CASES[name]])
def test_gaussian_parameters(name):
    case = CASES[name]
    model = estimator(case, random_state=0).fit(**arguments(case))
    known = np.array(case["covariances"])
    known = {"full": known, "tied": known[0], "diag": np.einsum("kjj->kj", known)}[
        case["covariance"]
    ]
    assert model.means_ == pytest.approx(np.array(case["means"]), rel=1e-4, abs=1e-4)
    assert model.covariances_ == pytest.approx(known, rel=1e-3)
    assert model.diagnostics_ == []


def test_a_gate_that_became_a_step_is_reported_and_has_no_errors():
    case = CASES["no_k2_gated"]
    model = estimator(case, random_state=0).fit(**arguments(case))
    [finding] = model.diagnostics_
    assert "step" in finding
    table = model.summary().parameters.set_index("term")["std_error"]
    assert table[["gate:intercept", "gate:Equivalence"]].isna().all()
    assert table["Equivalence"].notna().all()
    assert "withheld. The gate is a step" in " ".join(model.summary().sentences)


def test_the_six_row_maximum_of_iris_is_called_a_spike():
    case = CASES["iris_k3_full"]
    [spike] = case["other_maxima"]
    init = {name: spike[name] for name in ("weights", "means", "covariances")}
    model = estimator(case, init=init).fit(**arguments(case))
    assert model.log_likelihood_ == pytest.approx(spike["loglik"], abs=1e-4)
    assert "spike on 6 distinct rows" in model.diagnostics_[0]
