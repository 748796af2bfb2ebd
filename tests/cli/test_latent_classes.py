"""One command gives the tables of a latent class analysis."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import mixtura as mx

pytestmark = pytest.mark.filterwarnings("ignore::mixtura.FitWarning")
ITEMS = list("abcde")
QUICK = "-k 2 --jobs 1"


@pytest.fixture
def survey(shell):
    rng = np.random.default_rng(0)
    age = rng.normal(50, 10, 400).round()
    kind = (rng.normal(age, 10) > 50) * 1
    table = pd.DataFrame(rng.binomial(2, 0.2 + 0.6 * kind, (5, 400)).T + 1, columns=ITEMS)
    table = table.mask(rng.random(table.shape) < 0.05).astype("Int64")
    vote = np.array(["no", "yes"])[kind ^ (rng.random(400) < 0.2)]
    table.assign(age=age, vote=vote, w=rng.integers(100, 900, 400)).to_csv(
        "survey.csv", index=False
    )
    return pd.read_csv("survey.csv")


def test_the_command_and_its_report_have_what_python_gives(shell, survey):
    flags = "--covariates age --outcome vote --survey-weights w --report page.html --save model"
    found = shell.json(f"fit survey.csv -k 1-2 --jobs 1 {flags}")
    X, weights = survey[[*ITEMS, "age"]], {"survey_weight": survey["w"]}
    model = mx.Mixture(None, [1, 2], gate=["age"], random_state=0).fit(X, **weights)
    expected = mx.outcome_by_class(model, X, survey["vote"], **weights)
    pd.testing.assert_frame_equal(pd.DataFrame(found["outcomes"]["vote"]["estimates"]), expected)
    assert len(found["local_dependence"]) == 10
    page = Path("page.html").read_text("utf-8")
    for heading in "Candidates", "Item prob", "Covariate eff", "Local dep", "Shares of vote":
        assert f">{heading}" in page
    assert "could not be drawn" not in page
    assert len(shell.table("predict model survey.csv")) == 400


def test_an_outcome_of_answers_alone_gets_latent_classes(shell, survey):
    printed = shell(f"fit survey.csv {QUICK} --columns 1-5 --outcome vote").stdout
    assert "Item probabilities" in printed
    assert "The components differ in vote" in printed


def test_the_finder_compares_its_groups_and_keeps_the_outcome_out(shell):
    found = shell.json("fit table.csv --jobs 1 --columns a,b,visits --outcome flag")
    assert [row["group"] for row in found["outcomes"]["flag"]["estimates"]] == [0, 1]
    assert "flag" not in found["columns"]


def test_one_class_has_no_outcome_but_keeps_its_fit(shell, survey):
    found = shell.json("fit survey.csv -k 1 --columns 1-5 --outcome age")
    assert "only one component" in found["diagnostics"][0]


def test_imputed_tables_keep_every_column_and_may_replace_each_other(shell, survey):
    shell(f"fit survey.csv {QUICK} --columns 1-5 --impute filled.csv")
    shell(f"fit survey.csv {QUICK} --columns 1-5 --impute filled.csv --draws 2")
    filled = pd.read_csv("filled.csv")
    assert filled["imputation"].tolist() == [1] * 400 + [2] * 400
    assert filled["cells_imputed"][:400].tolist() == survey.isna().sum(axis=1).tolist()
    assert filled[ITEMS].isin([1, 2, 3]).all(axis=None)
    assert_allclose(filled[ITEMS][:400].mask(survey[ITEMS].isna()), survey[ITEMS])


def test_the_bootstrap_test_joins_the_candidates(shell, survey):
    found = shell.json("fit survey.csv -k 1-2 --jobs 1 --columns 1-5 --bootstrap-test 9")
    assert [row["bootstrap_p"] for row in found["selection"]] == [None, 0.1]


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ("--columns 1-5 --outcome a", "named by --columns and --outcome"),
        ("--target age --model tree --outcome vote", "--outcome does not apply"),
        ("--target age --impute filled.csv", "Leave out --target"),
        ("--draws 3", "goes with --impute"),
        ("--survey-weights w --bootstrap-test", "cannot go with --survey-weights"),
        ("--survey-weights vote", "has the text 'no'"),
    ],
)
def test_flags_that_cannot_work_say_why(shell, survey, flags, said):
    assert said in shell.error(f"fit survey.csv {flags}")
