from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import softmax

import mixtura as mx

MODELS = Path(__file__).parents[1] / "data" / "models"
CHICKS = pd.read_csv(MODELS / "chickweight.csv")
EARLY = CHICKS["weight"].where(CHICKS["Time"] < 12)
QUICK = {"n_init": 6, "random_state": 0, "n_jobs": 1}
pytestmark = pytest.mark.filterwarnings("ignore::mixtura.FitWarning")


def chicks(n_components=2, **settings):
    model = mx.MixtureRegressor(n_components, **{"formula": "weight ~ Time"} | settings, **QUICK)
    return model.fit(CHICKS, groups=CHICKS["Chick"])


def test_known_rows_get_the_fitted_values_of_nlme():
    table = pd.read_csv(MODELS / "orthodont.csv")
    model = mx.MixtureRegressor(random_effects=["age"]).fit(
        table[["age"]], table["distance"], groups=table["Subject"]
    )
    found = model.forecast(table[["age"]], table["distance"], groups=table["Subject"])
    expected = [24.816562, 26.562599, 28.308636, 30.054673]
    assert found["prediction"][:4].tolist() == pytest.approx(expected, rel=1e-6)
    effects = model.subject_effects(table[["age"]], table["distance"], table["Subject"])
    slope = (expected[1] - expected[0]) / 2
    own = {"intercept": expected[0] - 8 * slope - 16.761111, "age": slope - 0.660185}
    assert effects.iloc[3].to_dict() == pytest.approx(own, rel=1e-4)


@pytest.mark.parametrize("effects", [False, ["Time"]])
def test_a_forecast_is_the_conditional_mean_of_the_joint_distribution(effects):
    model = chicks(random_effects=effects, gate=["Diet"])
    found = model.forecast(CHICKS, EARLY, groups=CHICKS["Chick"])
    covariances = model.random_covariance_ if effects else np.zeros((2, 2, 2))
    for chick in (1, 35):
        own = CHICKS[CHICKS["Chick"] == chick]
        z, seen = np.c_[np.ones(len(own)), own["Time"]], (own["Time"] < 12).to_numpy()
        y, evidence, means = own["weight"][seen], np.log(model.gate_proba(own)[0]), []
        for k in range(2):
            mean = z @ [model.intercept_[k], model.coef_[k, 0]]
            joint = z @ covariances[k] @ z.T + model.sigma_[k] ** 2 * np.eye(len(z))
            past = joint[np.ix_(seen, seen)]
            evidence[k] += stats.multivariate_normal.logpdf(y, mean[seen], past)
            means.append(
                mean[~seen] + joint[np.ix_(~seen, seen)] @ np.linalg.solve(past, y - mean[seen])
            )
        ahead = found.loc[own.index[~seen]]
        assert ahead["prediction"].tolist() == pytest.approx(softmax(evidence) @ means)
        assert ((ahead["low"] < ahead["prediction"]) & (ahead["prediction"] < ahead["high"])).all()


def test_with_many_subjects_the_interval_is_the_conditional_normal():
    rng = np.random.default_rng(0)
    who = np.arange(3000).repeat(3)
    y = rng.normal(0, 2, 3000)[who] + rng.normal(size=len(who))
    X = pd.DataFrame({"t": np.tile([0.0, 1, 2], 3000)})
    model = mx.MixtureRegressor(random_effects=True).fit(X, y, groups=who)
    found = model.forecast(X[:3], [1, 2, np.nan], groups=[7, 7, 7], level=0.8)
    between, within = model.random_covariance_.item(), model.sigma_.item() ** 2
    sd = np.sqrt(within + 1 / (1 / between + 2 / within))
    assert found["high"][2] - found["low"][2] == pytest.approx(2 * 1.28155 * sd, rel=2e-3)


@pytest.mark.parametrize("settings", [{}, {"random_effects": True}, {"family": "gamma"}])
def test_a_subject_without_a_past_gets_the_populations_answers(settings):
    model, rows = chicks(**settings), CHICKS[:5].set_axis(list("abcde"))
    found = model.forecast(rows, [None] * 5, groups=[0] * 5)
    assert found.index.tolist() == list("abcde")
    assert found["prediction"].tolist() == pytest.approx(model.predict(rows))
    assert found[["low", "high"]].to_numpy() == pytest.approx(model.predict_interval(rows))


@pytest.mark.parametrize("effects", [False, ["Time"]])
def test_order_weights_gaps_and_dask_are_as_everywhere(effects):
    model = chicks(formula="log(weight) ~ Time + C(Diet)", random_effects=effects)
    table = CHICKS.assign(weight=EARLY, Diet=CHICKS["Diet"].mask(CHICKS.index % 7 == 0))

    def forecast(rows, **more):
        return model.forecast(rows, rows["weight"], groups=rows["Chick"], **more)

    expected, mixed = forecast(table), table.sample(frac=1, random_state=0)
    assert expected.notna().all(axis=None)
    pd.testing.assert_frame_equal(forecast(mixed).sort_index(), expected)
    lazy = forecast(dd.from_pandas(mixed, 3, sort=False)).compute()
    pd.testing.assert_frame_equal(lazy.sort_index(), expected)
    hidden = forecast(table.assign(weight=CHICKS["weight"]), sample_weight=EARLY.notna() * 1.0)
    pd.testing.assert_frame_equal(hidden, expected)


def test_counts_and_classes_follow_their_subjects_component():
    rng = np.random.default_rng(0)
    who = np.arange(40).repeat(8)
    X, is_high, is_last = (
        pd.DataFrame({"x": rng.normal(size=320)}),
        who % 2 == 1,
        np.arange(320) % 8 == 7,
    )
    counts = pd.Series(rng.binomial(20, np.where(is_high, 0.8, 0.2)))
    model = mx.MixtureRegressor(2, "binomial", **QUICK).fit(X, counts, trials=20, groups=who)
    found = model.forecast(X, counts.mask(is_last), groups=who, trials=20)[is_last]
    assert found["prediction"].tolist() == pytest.approx(np.where(is_high, 16, 4)[is_last], abs=1.2)
    assert counts[is_last].between(found["low"], found["high"]).mean() > 0.9

    answers = pd.Series(np.where(rng.random(320) < np.where(is_high, 0.95, 0.05), "yes", "no"))
    model = mx.MixtureClassifier(2, **QUICK).fit(X, answers, groups=who)
    found = model.forecast(X, answers.mask(is_last), groups=who)[is_last]
    assert list(found) == ["prediction", "probability_no", "probability_yes"]
    assert ((found["prediction"] == "yes") == is_high[is_last]).all()


def test_a_forecast_that_cannot_be_made_says_why():
    model = chicks(formula="log(weight) ~ Time")
    with pytest.raises(ValueError, match="say whose each row is in groups"):
        model.forecast(CHICKS, EARLY)
    with pytest.raises(ValueError, match="row 3"):
        model.forecast(CHICKS, EARLY.mask(CHICKS.index == 3, -1), groups=CHICKS["Chick"])
    with pytest.raises(ValueError, match="Fit it with random_effects=True"):
        model.subject_effects(CHICKS, EARLY, CHICKS["Chick"])
    with pytest.raises(ValueError, match="level"):
        model.forecast(CHICKS, EARLY, groups=CHICKS["Chick"], level=95)
    with pytest.raises(ValueError, match="fit it with groups"):
        model.fit(CHICKS).forecast(CHICKS, EARLY, groups=CHICKS["Chick"])
