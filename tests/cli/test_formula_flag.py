import numpy as np
import pytest
from numpy.testing import assert_allclose

import mixtura as mx


@pytest.fixture
def pay(table):
    rng = np.random.default_rng(0)
    frame = table.iloc[:, :0].assign(age=rng.uniform(20, 60, len(table)))
    frame["home town"] = rng.choice(["Oslo", "Bern"], len(frame))
    frame["wage"] = np.exp(rng.normal(np.sqrt(frame["age"]) / 3, 0.1))
    frame.to_csv("pay.csv", index=False)
    return frame


@pytest.mark.parametrize(
    "formula", ["log(wage) ~ bs(age, df=4) * `home town`", "wage ~ . - age", "wage ~ 1"]
)
def test_the_command_fits_what_python_does(shell, pay, formula):
    shell(f"fit pay.csv --formula '{formula}' -k 1 --save pay.mixtura --report pay.html")
    expected = mx.MixtureRegressor(formula=formula).fit(pay)
    assert mx.load("pay.mixtura").terms_ == expected.terms_
    assert_allclose(shell.table("predict pay.mixtura pay.csv")["prediction"], expected.predict(pay))


def test_the_intercept_alone_needs_no_other_column(shell, pay):
    pay[["wage"]].to_csv("wages.csv", index=False)
    shell("fit wages.csv --target wage --formula 1 -k 1 --save pay.mixtura")
    assert mx.load("pay.mixtura").intercept_ == pytest.approx(pay["wage"].mean())


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--formula age", "needs a column to explain"),
        ("--formula 'wage ~ agee'", "Did you mean 'age'?"),
        ("--formula 'wage ~ age' --target age", "but --target is 'age'"),
        ("--formula 'wage ~ age' --columns age", "not both"),
        ("--formula 'wage ~ age' --model tree", "--formula does not apply"),
        ("--formula 'wage ~ age + offset(age)'", "Give it as --offset"),
        ("--formula 'wage ~ log(age - 70)'", "in line 2 "),
    ],
)
def test_mistakes_are_named(shell, pay, flags, message):
    assert message in shell.error(f"fit pay.csv {flags}").replace(".", " ")
