from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats
from scipy.special import log_softmax, logsumexp

import mixtura as mx

ORTHODONT = pd.read_csv(Path(__file__).parents[1] / "data" / "models" / "orthodont.csv")
pytestmark = pytest.mark.filterwarnings("ignore::mixtura.FitWarning")


def visits(n=40, *, seed=0, apart=6.0, sds=(1.0, 0.3)):
    """Subjects with 1 to 7 visits at uneven times, in two classes."""
    rng = np.random.default_rng(seed)
    who = np.arange(n).repeat(rng.integers(1, 8, n))
    kind, dose = rng.random(n) < 0.4, rng.normal(size=n)
    effects = rng.normal(size=(n, 2)) * sds
    t, x = rng.uniform(0, 6, len(who)), rng.normal(size=len(who))
    y = effects[who, 0] + (effects[who, 1] + 0.5) * t + x + dose[who] + rng.normal(0, 0.5, len(who))
    y += apart * kind[who] * (1 - t / 2)
    return pd.DataFrame({"who": who, "t": t, "x": x, "dose": dose[who], "y": y})


def fitted(table, n_components=1, columns=("t", "x"), weight=None, **settings):
    settings = {"random_effects": ["t"], "random_state": 0, "n_init": 6, "n_jobs": 1} | settings
    model = mx.MixtureRegressor(n_components, columns=list(columns), **settings)
    return model.fit(table[["t", "x", "dose"]], table["y"], weight, groups=table["who"])


def subjects_of(table):
    return [
        (np.c_[np.ones(len(own)), own[["t", "x"]]], own["y"].to_numpy(), own["dose"].iloc[0])
        for _, own in table.groupby("who")
    ]


def brute_force(subjects, coef, sigma, covariance, gate):
    total = 0
    for x, y, dose in subjects:
        z, noise = x[:, :2], np.eye(len(y))
        each = [
            stats.multivariate_normal.logpdf(y, x @ b, z @ g @ z.T + s**2 * noise)
            for b, s, g in zip(coef, sigma, covariance, strict=True)
        ]
        total += logsumexp(log_softmax(gate @ [1, dose]) + each)
    return total


def parts(model):
    gate = np.c_[np.log(model.weights_), 0 * model.weights_]
    if model.gate:
        gate = np.c_[model.gate_intercept_, model.gate_coef_]
    return np.c_[model.intercept_, model.coef_], model.sigma_, model.random_covariance_, gate


# From lme(distance ~ age, method = "ML") in nlme 3.1.162; the slope's interval is that of REML.
@pytest.mark.parametrize(
    ("effects", "log_likelihood", "errors", "covariance", "sigma", "reach"),
    [
        (True, -221.694771, [0.7945636, 0.0612245], [[4.293773]], 1.422728, (0.0616059, 80)),
        (
            ["age"],
            -219.605801,
            [0.7607543, 0.0699213],
            [[4.814090, -0.274210], [-0.274210, 0.0461926]],
            1.310040,
            (0.0712533, 26),
        ),
    ],
)
def test_one_component_equals_nlme(effects, log_likelihood, errors, covariance, sigma, reach):
    model = mx.MixtureRegressor(formula="distance ~ age", random_effects=effects)
    model.fit(ORTHODONT, groups=ORTHODONT["Subject"])
    table = model.summary().parameters
    assert model.log_likelihood_ == pytest.approx(log_likelihood, abs=1e-6)
    assert model.n_parameters_ == 2 + 2 * len(covariance)
    assert table["estimate"][:3].tolist() == pytest.approx([16.761111, 0.660185, sigma], rel=1e-5)
    assert table["std_error"][:2].tolist() == pytest.approx(errors, rel=1e-4)
    assert model.random_covariance_[0] == pytest.approx(np.array(covariance), rel=1e-4)
    assert table["high"][1] - 0.660185 == pytest.approx(
        reach[0] * stats.t.isf(0.025, reach[1]), 1e-3
    )
    assert "108 rows from 27 subjects" in str(model.summary())
    by_subjects = -2 * log_likelihood + model.n_parameters_ * np.log(27)
    assert model.selection_["bic_subjects"][0] == pytest.approx(by_subjects)


@pytest.mark.parametrize(
    "settings", [{}, {"variance": "shared", "shared": ["x"]}, {"gate": ["dose"], "penalty": 0}]
)
def test_several_components_peak_the_joint_normal_likelihood(settings):
    table = visits()
    model, subjects = fitted(table, 2, **settings), subjects_of(table)
    coef, sigma, covariance, gate = parts(model)
    assert model.log_likelihood_ == pytest.approx(brute_force(subjects, *parts(model)), abs=1e-8)
    assert model.n_parameters_ == {"variance": 10, "gate": 16}.get(next(iter(settings), ""), 15)
    rng = np.random.default_rng(0)
    for _ in range(3):  # the same move in both components suits every setting
        b, s, g = rng.normal(size=3), rng.normal(), rng.normal(size=(2, 2))
        for step in (-1e-3, 1e-3):
            turn = np.eye(2) + step * g
            moved = coef + step * b, sigma + step * s, turn @ covariance @ turn.T, gate
            assert brute_force(subjects, *moved) < model.log_likelihood_


@pytest.mark.parametrize("sds", [(0, 0), (1, 0), (0, 0.3)])
def test_a_variance_of_zero_is_reached_in_a_few_steps(sds):
    table = visits(12, seed=1, apart=0, sds=sds).assign(y=lambda own: own["y"] - own["dose"])
    model, subjects = fitted(table), subjects_of(table)
    assert np.linalg.eigvalsh(model.random_covariance_[0])[0] < 1e-12
    assert model.converged_
    assert model.n_iter_ < 20

    def loss(v):
        root = np.array([[v[4], 0], [v[5], v[6]]])
        return (
            sum(
                np.linalg.slogdet(
                    c := x[:, :2] @ root @ root.T @ x[:, :2].T + v[3] ** 2 * np.eye(len(y))
                )[1]
                + (e := y - x @ v[:3]) @ np.linalg.solve(c, e)
                for x, y, _ in subjects
            )
            / 2
        )

    best = -optimize.minimize(loss, [0, 0.5, 1, 0.5, 0.5, 0, 0.2]).fun
    assert model.log_likelihood_ == pytest.approx(
        best - len(table) * np.log(2 * np.pi) / 2, abs=1e-5
    )
    assert model.summary().parameters["std_error"][:4].notna().all()


def test_weights_repeat_rows_within_their_subject():
    table = visits()
    copies = np.random.default_rng(0).integers(0, 4, len(table))
    weighted, repeated = (
        fitted(table, 2, weight=copies),
        fitted(table.loc[table.index.repeat(copies)], 2),
    )
    pd.testing.assert_frame_equal(
        weighted.summary().parameters, repeated.summary().parameters, rtol=1e-3
    )


def test_units_and_row_order_change_nothing():
    table = visits()
    other = table.assign(t=1e6 + 365 * table["t"], y=table["y"] / 1e6).sample(
        frac=1, random_state=0
    )
    first, second = fitted(table, 2), fitted(other, 2)
    assert second.log_likelihood_ == pytest.approx(first.log_likelihood_ + len(table) * np.log(1e6))
    slopes = second.random_covariance_[:, 1, 1] * (365e6) ** 2
    assert slopes == pytest.approx(first.random_covariance_[:, 1, 1], rel=1e-3)


def test_small_noise_keeps_its_digits():
    table = visits(apart=0, sds=(1e4, 1e3))
    model = fitted(table)
    assert model.converged_
    assert model.sigma_[0] == pytest.approx(0.5, rel=0.15)


def test_dask_and_threads_give_the_same_fit():
    table = visits()
    model = fitted(table, 2)
    assert (fitted(table, 2, n_jobs=2).coef_ == model.coef_).all()
    lazy = fitted(dd.from_pandas(table.sample(frac=1, random_state=0), 3, sort=False), 2)
    assert lazy.log_likelihood_ == pytest.approx(model.log_likelihood_)


def test_gaps_leave_the_estimates_unbiased():
    table, rng = visits(1500, apart=0), np.random.default_rng(1)
    gapped = table.assign(
        x=table["x"].mask(rng.random(len(table)) < 0.25),
        t=table["t"].mask(rng.random(len(table)) < 0.05),
        dose=table["dose"].mask((table["who"] % 4 == 0) | (rng.random(len(table)) < 0.2)),
    )
    model = fitted(gapped, columns=["t", "x", "dose"])
    assert model.converged_
    assert model.coef_[0] == pytest.approx([0.5, 1, 1], abs=0.05)
    assert model.sigma_[0] == pytest.approx(0.5, abs=0.02)
    assert np.sqrt(np.diag(model.random_covariance_[0])) == pytest.approx([1, 0.3], rel=0.08)

    # Nothing near is likelier, so the gradient allows for what the gaps add to the variances.
    fit, block = (
        model.fit_,
        next(model._rows(gapped[["t", "x", "dose"]], gapped["y"], groups=gapped["who"]).blocks(1)),
    )
    prepared, own = fit.model.prepare(block), fit.params.components
    for field in own._fields:
        for factor in (0.999, 1.001):
            moved = fit.params._replace(
                components=own._replace(**{field: factor * getattr(own, field)})
            )
            assert fit.model.posterior(moved, prepared)[0].sum() < model.log_likelihood_


def test_a_subjects_draws_share_its_effects():
    model = fitted(visits(apart=0))
    rows = pd.DataFrame({"t": np.tile([0.0, 5.0], 20_000), "x": 0.0, "dose": 0.0})
    y, _ = model.sample(rows, 0, groups=np.arange(len(rows)) // 2)
    z = np.array([[1, 0], [1, 5]])
    expected = z @ model.random_covariance_[0] @ z.T + model.sigma_**2 * np.eye(2)
    assert np.cov(y.reshape(-1, 2).T) == pytest.approx(expected, rel=0.05)
    alone = stats.norm.logpdf(y[:2], model.predict(rows[:2]), np.sqrt(np.diag(expected)))
    assert model.score_samples(rows[:2], y[:2]) == pytest.approx(alone)


def test_a_fit_restarts_from_its_own_attributes():
    table = visits()
    model = fitted(table, 2)
    names = "weights", "intercept", "coef", "sigma", "random_covariance"
    again = fitted(
        table, 2, init={name: getattr(model, f"{name}_") for name in names}, n_init="auto"
    )
    assert again.history_[0] == pytest.approx(model.log_likelihood_)


@pytest.mark.parametrize(
    ("change", "settings", "message"),
    [
        ({"who": lambda own: own.index}, {}, "no subject here has more than one"),
        ({"who": 0}, {}, "only one subject"),
        ({"who": lambda own: own.index // 2}, {}, "No subject has more than 2 rows"),
        ({}, {"random_effects": ["dose"]}, "'dose' never changes within a subject"),
        ({}, {"random_effects": ["tt"]}, "random_effects names 'tt'"),
        ({}, {"family": "student"}, "for a Gaussian response"),
        ({}, {"zero_inflation": True}, "is for counts"),
        ({}, {"weight": 0.01}, "Scale the weights"),
    ],
)
def test_what_cannot_have_random_effects_says_why(change, settings, message):
    with pytest.raises(ValueError, match=message):
        fitted(visits().assign(**change), **settings)


def test_random_effects_need_groups():
    with pytest.raises(ValueError, match="Say whose each row is in groups"):
        mx.MixtureRegressor(random_effects=True).fit(ORTHODONT[["age"]], ORTHODONT["distance"])


def test_the_search_finds_classes_that_differ_only_in_slope():
    rng = np.random.default_rng(0)
    who, t = np.arange(300).repeat(5), np.tile(np.arange(-2.0, 3), 300)
    slopes = (np.arange(300) % 3 - 1) * 1.5 + rng.normal(0, 0.2, 300)
    x, dose = rng.normal(size=1500), rng.normal(size=300)[who]
    y = rng.normal(0, 2, 300)[who] + slopes[who] * t + x + 3 * dose + rng.normal(0, 0.7, 1500)
    table = pd.DataFrame({"who": who, "t": t, "x": x, "dose": dose, "y": y})
    model = fitted(table, 3, columns=["t", "x", "dose"])
    assert np.sort(model.coef_[:, 0]) == pytest.approx([-1.5, 0, 1.5], abs=0.1)


def test_random_slopes_may_be_on_a_formulas_terms():
    table = visits().eval("x = t ** 2")
    by_columns = fitted(table, random_effects=["t", "x"])
    by_terms = fitted(table, random_effects="t + I(t^2)")
    assert by_terms.random_terms_ == ["intercept", "t", "I(t**2)"]
    assert by_terms.random_covariance_ == pytest.approx(by_columns.random_covariance_, rel=1e-3)
