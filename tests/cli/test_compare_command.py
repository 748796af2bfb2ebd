"""``mixtura compare``."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import mixtura as mx

TWO = "compare table.csv --columns a,b --folds 3 --models lda,gaussian-nb"


def test_it_ranks_as_python_does(shell, table):
    found = shell.json(f"{TWO} --target grade --weights trials --seed 2")
    models = [mx.LinearDiscriminantAnalysis(), mx.GaussianNB()]
    expected = mx.compare(
        table[["a", "b"]],
        table["grade"],
        models,
        cv=3,
        sample_weight=table["trials"],
        random_state=2,
    )
    assert (found["best"], found["winner"]) == (expected.best, None)
    assert {line["model"]: line["accuracy"] for line in found["scores"]} == dict(
        expected["accuracy"]
    )


def test_a_number_gets_every_regressor_and_the_winner_is_saved(shell):
    text = shell("compare table.csv --columns a,b --target y --folds 2 --save m.mixtura").stdout
    assert all(name in text for name in ("BayesianRidge", "BaggingRegressor", "baseline"))
    best = text.split(" has the best")[0].splitlines()[-1]
    assert shell.json("show m.mixtura")["model"] == best.split()[0]


def test_the_threshold_is_saved_with_the_winner(shell):
    winner = shell.json(f"{TWO} --target flag --positive 0 --max-fpr 0.1 --save m.mixtura")[
        "winner"
    ]
    assert (winner["model"], winner["positive"]) == ("ThresholdedClassifier", 0)
    assert winner["fpr"] <= 0.1 < winner["tpr"]
    found = shell.table("predict m.mixtura table.csv")
    odds = mx.load("m.mixtura").log_odds(found[["a", "b"]])
    assert_array_equal(found["prediction"] == 0, odds >= winner["threshold"])


def test_a_warning_from_a_fold_names_the_line_of_the_file(shell, table):
    table.assign(a=table["a"].mask(table.index == 60, 9999)).to_csv("wild.csv", index=False)
    line = "compare wild.csv --target y --columns a --models ridge --folds 2"
    assert "has 9999 in line 62" in "".join(
        score["warning"] for score in shell.json(line)["scores"]
    )


def test_an_identifier_that_is_left_out_still_keeps_its_rows_together(shell):
    rng, patient = np.random.default_rng(0), np.repeat(np.arange(60), 5)
    table = pd.DataFrame(rng.normal(size=(60, 4))[patient] + rng.normal(0, 0.01, (300, 4)))
    table = table.add_prefix("x").assign(patient_id=patient, ill=rng.integers(2, size=60)[patient])
    table.to_csv("visits.csv", index=False)
    found = shell.json("compare visits.csv --target ill --models bagging --folds 3")
    assert max(score["auc"] for score in found["scores"]) < 0.7
    assert "'patient_id' looks like an identifier" in found["diagnostics"][0]
    for flags in ("", "--groups patient_id"):
        shell(
            f"fit visits.csv --target ill --model tree --set ccp_alpha=cv --save m.mixtura {flags}"
        )
        assert mx.load("m.mixtura").cv_results_["cv_error"].min() > 0.3
        assert len(shell.table("predict m.mixtura visits.csv")) == 300


def test_a_positive_class_alone_asks_for_the_fewest_errors(shell):
    text = shell(f"{TWO} --target answer --positive no").stdout
    assert "A row is called 'no'" in text
    assert "at 1 a false positive and 1 a miss" in text


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--target answer --positive yess", "Did you mean 'yes'?"),
        ("--target answer --max-fpr 0.1 --costs 1 2", "not both"),
        ("--target answer --costs 1 0", "costs must be"),
        ("--target answer --strict", "--max-fpr"),
        ("--target answer --rank-by rmse", "rank_by must be"),
        ("--target grade --max-fpr 0.1", "3 classes"),
        ("--target y --max-fpr 0.1", "two classes"),
        ("--target y", "not among the models"),
    ],
)
def test_a_mistake_is_one_message(shell, flags, message):
    assert message in shell.error(f"{TWO} {flags}")


def test_advice_says_which_flags_are_those_of_fit(shell):
    X, y, *_ = mx.datasets.crossing_lines(300, slopes=(-4, 0, 4), random_state=0)
    pd.DataFrame({"x": X[:, 0], "y": y}).to_csv("t.csv", index=False)
    told = shell.json("compare t.csv --target y --models regression --folds 2 --save m.mixtura")
    assert any("-k (in 'mixtura fit')" in finding for finding in told["diagnostics"])
