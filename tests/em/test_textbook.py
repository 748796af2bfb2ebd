"""Plain EM, update by update, against values computed without mixtura."""

import numpy as np
import pytest
from reference import expected, outside, table

import mixtura as mx

pytestmark = pytest.mark.filterwarnings("ignore::mixtura.FitWarning")
PLAIN = {"accelerate": False, "tol": 0}
LINES = expected("two_lines")


@pytest.mark.parametrize("name", ["2gaussian", "3gaussian"])
def test_gaussian_files(name):
    """Plain EM starts from given rows as means, with the whole file's covariance."""
    X, known = np.loadtxt(outside(f"{name}.txt")), expected("gaussian_mixtures")[name]
    k = len(known["weights"])
    init = {"means": X[known["start_rows"]], "covariances": [np.cov(X.T)] * k}
    plain = mx.GaussianMixture(k, init=init, max_iter=5, **PLAIN).fit(X)
    assert plain.history_ == pytest.approx(known["loglik_after_0_to_5_updates"], abs=1e-5)

    model = mx.GaussianMixture(range(1, 5), random_state=0).fit(X)
    order = model.means_[:, 0].argsort()
    assert model.log_likelihood_ == pytest.approx(known["max_loglik"], abs=1e-4)
    assert model.bic(X) == pytest.approx(known["bic"], abs=1e-3)
    for attribute in ("weights", "means", "covariances"):
        assert getattr(model, f"{attribute}_")[order] == pytest.approx(
            np.array(known[attribute]), abs=1e-3
        )


def test_a_remote_row_does_not_underflow():
    X = np.r_[np.loadtxt(outside("2gaussian.txt")), [[40, -40]]]
    assert np.isfinite(mx.GaussianMixture(2, random_state=0).fit(X).score_samples(X)).all()


def two_lines(state, **settings):
    rows, start = table("two_lines.csv"), LINES["states"][state]
    intercept, slope = np.transpose(start["intercept_and_slope"])
    init = {
        "intercept": intercept,
        "coef": slope,
        "weights": start["pi"],
        "sigma": start["beta"] ** -0.5,
    }
    model = mx.MixtureRegressor(2, columns=["x"], variance="shared", init=init, **settings)
    return model.fit(rows.assign(x2=rows.x**2), rows.t), rows.assign(x2=rows.x**2)


@pytest.mark.parametrize("updates", [0, 1, 30, 50])
def test_two_lines_update_by_update(updates):
    model, rows = two_lines("iteration_0", max_iter=updates, **PLAIN)
    state = LINES["states"][f"iteration_{updates}"]
    assert model.n_iter_ == updates
    assert model.history_ == pytest.approx(LINES["loglik_by_iteration"][: updates + 1], abs=1e-6)
    assert np.c_[model.intercept_, model.coef_] == pytest.approx(
        np.array(state["intercept_and_slope"]), abs=1e-6
    )
    assert model.sigma_**-2 == pytest.approx(state["beta"])
    assert model.responsibilities(rows, rows.t)[:, 1] == pytest.approx(
        state["responsibility_of_second_line"], abs=1e-6
    )


@pytest.mark.parametrize("accelerate", [False, True])
def test_a_plateau_does_not_pass_for_the_maximum(accelerate):
    model, _ = two_lines("iteration_0", tol=0.01, accelerate=accelerate)  # it gains 0.0005 a step
    assert model.log_likelihood_ == pytest.approx(LINES["max_loglik_direct_optimiser"], abs=0.01)


def test_single_line():
    rows, known = table("two_lines.csv"), LINES["single_line"]
    model = mx.MixtureRegressor().fit(rows[["x"]], rows.t)
    assert [*model.intercept_, *model.coef_[0]] == pytest.approx(known["intercept_and_slope"])
    assert model.log_likelihood_ == pytest.approx(known["loglik"])


def test_two_lines_as_experts():
    known = LINES["mixture_of_experts"]
    level, _ = two_lines("iteration_50", gate=["x"])
    assert level.log_likelihood_ == pytest.approx(known["gate_1_x"]["loglik"])
    for penalty, gap in ((1e-6, 0.01), (0, 1e-6)):
        step, _ = two_lines("iteration_50", gate=["x", "x2"], penalty=penalty)
        assert step.log_likelihood_ == pytest.approx(
            known["gate_1_x_x2"]["loglik_supremum"], abs=gap
        )
        assert "step" in step.diagnostics_[0]


@pytest.mark.parametrize(("column", "known"), expected("binomial_mixtures").items())
def test_coins(column, known):
    """Heads out of 10, with the binomial coefficients in the likelihood."""
    heads, k = table("coin_heads.csv")[[column]], len(known["weights"])
    init = {"probabilities": known["start_head_probabilities"]}
    plain = mx.BinomialMixture(k, 10, init=init, max_iter=3, **PLAIN).fit(heads)
    assert plain.history_ == pytest.approx(known["loglik_after_0_to_3_updates"], abs=1e-6)
    model = mx.BinomialMixture(k, 10, random_state=0).fit(heads)
    order = model.probabilities_[:, 0].argsort()
    assert model.log_likelihood_ == pytest.approx(known["max_loglik"], abs=1e-6)
    assert model.probabilities_[order, 0] == pytest.approx(known["head_probabilities"], abs=1e-3)
    assert model.weights_[order] == pytest.approx(known["weights"], abs=1e-3)


def test_logistic_mixture():
    """Without a penalty. The start leads to a finite local maximum; the best ones are separated."""
    rows, known = table("four_clusters.csv"), expected("logistic_mixture")
    X, y, local = rows[["x1", "x2"]], rows.t, known["mixture_vertical_start"]
    single = mx.MixtureClassifier(penalty=0).fit(X, y)
    assert single.log_likelihood_ == pytest.approx(known["single_logistic"]["loglik"])
    start = np.array(local["start_weights"])
    model = mx.MixtureClassifier(
        2, penalty=0, init={"intercept": start[:, 0], "coef": start[:, 1:]}
    ).fit(X, y)
    assert model.history_[0] == pytest.approx(local["loglik_after_0_to_3_iterations"][0])
    assert model.log_likelihood_ == pytest.approx(local["loglik"], abs=1e-4)
    assert np.c_[model.intercept_, model.coef_] == pytest.approx(
        np.array(local["weights"]), abs=1e-2
    )
    assert model.score(X, y) == local["accuracy"]
    assert model.diagnostics_ == []

    searched = mx.MixtureClassifier(2, random_state=0).fit(X, y)
    assert searched.log_likelihood_ > local["loglik"] + 10
    assert any("separated" in finding for finding in searched.diagnostics_)
    assert mx.MixtureClassifier(2, gate="all", random_state=0).fit(X, y).score(X, y) > 0.95
