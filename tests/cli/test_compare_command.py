"""``mixtura compare``."""

import re
from pathlib import Path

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


def test_a_model_that_fails_names_the_line_of_the_file(shell):
    line = "compare table.csv --target y --columns gaps --models ridge,tree --folds 2"
    reasons = {score["model"]: score["reason"] for score in shell.json(line)["scores"]}
    number = int(re.search(r"has NaN in line (\d+)", reasons["BayesianRidge"])[1])
    assert Path("table.csv").read_text().splitlines()[number - 1].split(",")[4] == ""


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
        ("--target answer --columns colour", "No model could be scored"),
    ],
)
def test_a_mistake_is_one_message(shell, flags, message):
    assert message in shell.error(f"{TWO} {flags}")
