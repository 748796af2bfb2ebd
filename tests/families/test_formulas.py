import subprocess
import sys

import cases
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import mixtura as mx
from mixtura.families.formula import Formula

pytestmark = pytest.mark.filterwarnings("ignore::mixtura.FitWarning")  # most fit badly on purpose


@pytest.fixture(scope="module")
def table():
    rng, n = np.random.default_rng(0), 300
    frame = pd.DataFrame(
        {
            "a": rng.normal(size=n),
            "dose (mg)": rng.lognormal(size=n),
            "class": rng.choice(["low", "mid", "top"], n),
            "Sepal.Width": rng.uniform(2, 4, n),
            "cyl": rng.choice([4, 6, 8], n),
        }
    )
    line = frame["a"] * (frame["class"] == "mid") + np.log(frame["dose (mg)"]) + frame["a"] ** 2
    return frame.assign(y=np.exp(rng.normal(line / 4, 0.1)))


def fit(formula, X, y=None, **settings):
    return mx.MixtureRegressor(formula=formula, **settings).fit(X, y)


@pytest.mark.parametrize(
    "case",
    [case for case in cases.cases("regression") if case["id"].startswith("reg-formula")],
    ids=lambda case: case["id"],
)
def test_coefficients_are_those_of_r(case):
    model = fit(case["formula"], cases.table(case), family=case["family"])
    assert model.log_likelihood_ == pytest.approx(case["log_likelihood"], abs=1e-3)
    assert model.n_parameters_ == case["n_parameters"]
    found = np.column_stack([model.intercept_, model.coef_])
    assert_allclose(found, case["parameters"]["coefficients"], rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize(
    ("formula", "by_hand"),
    [
        ("I(a^2 + 1) + I(-a**3)", lambda t: [t["a"] ** 2 + 1, -(t["a"] ** 3)]),
        ("log(`dose (mg)` + 1e-1)", lambda t: [np.log(t["dose (mg)"] + 0.1)]),
        ("np.sqrt(Q('dose (mg)'))", lambda t: [np.sqrt(t["dose (mg)"])]),
        ("(a + Sepal.Width)^2 - a", lambda t: [t["Sepal.Width"], t["a"] * t["Sepal.Width"]]),
        ("a:class", lambda t: [t["a"] * (t["class"] == each) for each in ("low", "mid", "top")]),
        ("I(class != 'mid') + I(a > 0)", lambda t: [t["class"] != "mid", t["a"] > 0]),
        ("factor(cyl)", lambda t: [t["cyl"] == 6, t["cyl"] == 8]),
        ("poly(a, 2, raw=TRUE)", lambda t: [t["a"], t["a"] ** 2]),
        (
            "scale(a) + pmax(a, 0)",
            lambda t: [(t["a"] - t["a"].mean()) / t["a"].std(), t["a"].clip(0)],
        ),
        (". - class - cyl - a", lambda t: [t["dose (mg)"], t["Sepal.Width"]]),
        ("1", lambda t: []),
    ],
)
def test_a_formula_is_least_squares_on_its_terms(table, formula, by_hand):
    terms = np.column_stack([np.ones(len(table)), *by_hand(table)]).astype(float)
    expected = np.linalg.lstsq(terms, table["y"])[0]
    model = fit(f"y ~ {formula}", table)
    assert_allclose(np.r_[model.intercept_, model.coef_[0]], expected, rtol=1e-7)
    assert_allclose(model.predict(table.drop(columns="y")[:5]), terms[:5] @ expected, rtol=1e-7)


def test_terms_are_named_as_they_were_written(table):
    model = fit("class * I(a ^ 2) + ns(`dose (mg)`, 2)", table, table["y"])
    assert model.terms_ == [
        *("class=mid", "class=top", "I(a**2)", "ns(`dose (mg)`, 2)[1]", "ns(`dose (mg)`, 2)[2]"),
        *("class=mid:I(a**2)", "class=top:I(a**2)"),
    ]
    assert set(model.terms_) < set(model.summary().parameters["term"])


def test_a_function_on_the_left_sets_the_scale_of_everything(table):
    logged, plain = fit("log(y) ~ a", table), fit("a", table, np.log(table["y"]))
    assert logged.target_name_ == "log(y)"
    assert_allclose(logged.predict_interval(table), plain.predict_interval(table))
    for method in ("score", "score_samples", "tail_probability", "bic"):
        ours, theirs = getattr(logged, method), getattr(plain, method)
        assert_allclose(ours(table, table["y"]), theirs(table, np.log(table["y"])))


WHOLE = "log(y) ~ a * class + bs(`dose (mg)`, df=5) + poly(Sepal.Width, 3) + C(cyl)"


def test_knots_and_centres_stay_those_of_the_fit(table, tmp_path):
    model = fit(WHOLE, table)
    assert_allclose(model.predict(table[7:9]), model.predict(table)[7:9])
    mx.save(model, tmp_path / "m.mixtura")
    assert_array_equal(mx.load(tmp_path / "m.mixtura").predict(table), model.predict(table))


@pytest.mark.parametrize("convert", [pl.from_pandas, lambda frame: dd.from_pandas(frame, 3)])
def test_other_tables_give_the_same_fit(table, convert):
    expected, model = fit(WHOLE, table), fit(WHOLE, convert(table))
    assert_allclose(model.coef_, expected.coef_, rtol=1e-6)
    assert_allclose(np.asarray(model.predict(convert(table))), expected.predict(table), rtol=1e-6)


def test_weights_place_knots_as_repeated_rows_do(table):
    weights = np.arange(len(table)) % 4
    weighted = mx.MixtureRegressor(formula=WHOLE).fit(table, sample_weight=weights)
    repeated = fit(WHOLE, table.loc[table.index.repeat(weights)])
    assert_allclose(weighted.coef_, repeated.coef_, rtol=1e-6)


@pytest.mark.parametrize("formula", ["bs(x0, 6)", Formula.additive([0], curved={0: 5})])
def test_a_spline_goes_on_straight_beyond_its_rows(formula):
    x = np.linspace(0, 3, 200)[:, None]
    model = fit(formula, x, np.sin(x[:, 0]) + np.random.default_rng(0).normal(0, 1e-3, 200))
    assert_allclose(model.predict(x), np.sin(x[:, 0]), atol=0.01)
    slopes = np.diff(model.predict(np.array([[3 - 1e-6], [3], [4], [40]]))) / [1e-6, 1, 36]
    assert_allclose(slopes, slopes[0], rtol=1e-4)


def test_only_terms_of_shared_columns_alone_are_shared(table):
    model = fit("y ~ a * cyl", table, n_components=2, shared=["a"], n_init=1, random_state=0)
    assert (model.coef_[0] == model.coef_[1]).tolist() == [True, False, False]


def test_a_classifier_takes_a_formula(table):
    high = (table["y"] * np.random.default_rng(0).lognormal(size=300) > 1).map(
        {True: "hi", False: "lo"}
    )
    model = mx.MixtureClassifier(formula="high ~ I(a^2)").fit(table.assign(high=high))
    by_hand = mx.MixtureClassifier().fit(table[["a"]] ** 2, high)
    assert_allclose(model.predict_proba(table), by_hand.predict_proba(table[["a"]] ** 2))


@pytest.mark.parametrize("partitions", [0, 3])
def test_a_value_outside_a_domain_is_named(table, partitions):
    bad = table.copy()
    bad.loc[211, "dose (mg)"], bad.loc[[3, 211], "class"] = -2, None
    bad = dd.from_pandas(bad, partitions) if partitions else bad
    formula, message = (
        "y ~ class * log(`dose (mg)`)",
        r"column 'dose \(mg\)' has -2 in (row 211|partition 2, in row 11)",
    )
    with pytest.raises(mx.RowError, match=message):
        fit(formula, bad)
    with pytest.raises(mx.RowError, match=message):
        np.asarray(fit(formula, table).predict(bad))
    with pytest.raises(mx.RowError, match=r"log\(a\).* in row 1\b"):
        fit("log(a) ~ cyl", dd.from_pandas(table, partitions) if partitions else table)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("__import__('os').mkdir('ran')", "calls '__import__'"),
        ("I(open('ran', 'w'))", "calls 'open'"),
        ("{a + 1}", "cannot have '{'"),
        ("I(a[0])", r"cannot have a\[0\]"),
        ("I(a.__class__)", "no such column"),
        ("I(lambda: a)", "cannot be read"),
        ("log(bs(a, 4))", "cannot have bs"),
        ("aa", "Did you mean 'a'"),
        ("log(class)", "column 'class' holds categories"),
        ("I(class == 'none')", "no level 'none'"),
        ("a - 1", "removes the intercept"),
        ("a + (1 | class)", "use groups"),
        ("a + offset(cyl)", "Give it as offset"),
        ("y ~ a + log(y)", "both sides"),
        ("a ~ cyl", "explains 'a', but y is 'y'"),
        ("a +", "cannot be read"),
        ("y ~ ", "no terms"),
        ("poly(cyl, 3)", "more than 3 distinct"),
        ("poly(a, 1000000)", "degree of poly"),
        ("bs(a, df=1e9)", "df of bs"),
        ("bs(a, knots=c(0, 9))", "must lie between"),
        ("bs(a, intercept=TRUE)", "too much"),
        ("(a + cyl + class)^16", "too many terms"),
        ("*".join(f"I(a+{k})" for k in range(40)), "too many terms"),
        ("bs(a, 90):bs(Sepal.Width, 90)", "8,100 terms"),
        ("log(" * 20 + "a" + ")" * 20, "nests"),
        ("a + " * 5000 + "a", "limit is 10,000"),
        (["a"], "A formula is text"),
    ],
    ids=lambda each: str(each)[:30],
)
def test_what_is_not_a_formula_is_refused(table, formula, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ValueError, match=message):
        fit(formula, table, table["y"])
    assert not list(tmp_path.iterdir())


def test_a_saved_formula_is_not_even_parsed(table, tmp_path):
    model = fit("a + log(cyl)", table, table["y"])
    model.formula = "__import__('os').abort()"
    mx.save(model, tmp_path / "m.mixtura")
    code = (
        "import sys, mixtura; print(mixtura.load(sys.argv[1]).terms_, 'formulaic' in sys.modules)"
    )
    printed = subprocess.check_output(
        [sys.executable, "-c", code, tmp_path / "m.mixtura"], text=True
    )
    assert printed.strip() == "['a', 'log(cyl)'] False"


def test_a_file_cannot_name_another_function(table, tmp_path):
    model = fit("log(cyl)", table, table["y"])
    [[call]] = [each.factors for each in model.fit_.model.family.linear_.design.compounds]
    vars(call)["function"] = "eval"
    with pytest.raises(mx.ModelFileError, match="not one of ours"):  # noqa: PT012
        mx.save(model, tmp_path / "m.mixtura")
        mx.load(tmp_path / "m.mixtura")
