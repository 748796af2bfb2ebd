from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_allclose

import mixtura as mx

CHICKS = pd.read_csv(Path(__file__).parents[1] / "data" / "models" / "chickweight.csv")
IS_EMPTY = (CHICKS["Time"] > 14) & (CHICKS["Chick"] % 5 == 0)
FIT = "fit chicks.csv --target weight --columns Time --jobs 1 --save m.mixtura"


@pytest.fixture
def chicks(shell):
    table = CHICKS.assign(weight=CHICKS["weight"].mask(IS_EMPTY))
    table.to_csv("chicks.csv", index=False)
    return table


@pytest.mark.parametrize(
    ("flags", "terms"),
    [
        ("--random-effects", ["intercept"]),
        ("--random-effects Time", ["intercept", "Time"]),
        ("--set random_effects=Time", ["intercept", "Time"]),
    ],
)
def test_a_flag_asks_for_random_effects(shell, chicks, flags, terms):
    said = " ".join(shell(f"{FIT} {flags} --groups Chick -k 1").stdout.split())
    assert mx.load("m.mixtura").random_terms_ == terms
    assert "542 rows from 50 subjects" in said
    assert "Left out 36 rows with no value in 'weight'. 'mixtura predict' forecasts" in said


def test_random_effects_need_the_subjects(shell, chicks):
    assert "Say whose each row is in --groups" in shell.error(f"{FIT} --random-effects")


def test_predict_forecasts_the_empty_rows_and_leaves_the_filled_ones(shell, chicks):
    shell(f"{FIT} --groups Chick --random-effects Time -k 2 --set n_init=4")
    model, X = mx.load("m.mixtura"), chicks[["Time"]]
    found = shell.table("predict m.mixtura chicks.csv --level 0.8")
    expected = model.forecast(X, chicks["weight"], groups=chicks["Chick"], level=0.8)
    assert_allclose(found.loc[IS_EMPTY, list(expected)], expected[IS_EMPTY])
    assert_allclose(found["prediction"][~IS_EMPTY], model.predict(X)[~IS_EMPTY])
    assert (found.groupby("Chick")["component"].nunique(dropna=False) == 1).all()


def test_the_finder_forecasts_the_empty_rows_that_it_writes(shell, chicks):
    shell("fit chicks.csv --target weight --groups Chick --jobs 1 --save m.mixtura -o rows.csv")
    expected = mx.load("m.mixtura").forecast(chicks)[IS_EMPTY]
    for found in pd.read_csv("rows.csv"), shell.table("predict m.mixtura chicks.csv"):
        assert_allclose(found.loc[IS_EMPTY, list(expected)], expected)
