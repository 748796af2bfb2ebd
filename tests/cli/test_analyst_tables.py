"""Tables as analysts keep them: counts with their exposures and rates, codes, dates and gaps."""

import io
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mixtura as mx


def test_an_exposure_gives_each_level_its_events_per_hour(shell, table):
    table["hours"] = 100 * table["trials"]
    table.to_csv("t.csv", index=False)
    flags = "--target visits --columns colour --exposure hours"
    shell(f"fit t.csv {flags} --family poisson -k 1 --save m --report r")
    sums = table.groupby("colour")[["visits", "hours"]].transform("sum")
    expected = (table["hours"] * sums["visits"] / sums["hours"]).to_numpy()
    assert shell.table("predict m t.csv")["prediction"].to_numpy() == pytest.approx(expected, 1e-4)

    table.rename(columns={"hours": "h"}).assign(log=np.log(table["hours"])).to_csv("u.csv")
    assert "Name the column in --exposure" in shell.error("predict m u.csv")
    for flags in ("u.csv --exposure h", "u.csv --offset log"):
        found = shell.table(f"predict m {flags}")["prediction"].to_numpy()
        assert found == pytest.approx(expected, 1e-4)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--exposure hours", "'log(hours)') has -inf in line 5"),
        ("--exposure colour", "needs numbers"),
        ("--exposure trials --offset offset", "not both"),
        ("--exposure trials --family gaussian", "--family poisson"),
        ("--exposure trials --model ridge", "--exposure does not apply"),
    ],
)
def test_a_bad_exposure_is_refused(shell, table, flags, words):
    table.assign(hours=np.where(table.index == 3, -1, 5)).to_csv("t.csv", index=False)
    assert words in shell.error(f"fit t.csv --target visits --columns a --set n_init=1 {flags}")


def test_failures_and_rates_do_not_explain_the_successes(shell, table):
    table = table[["a", "hits", "trials"]]
    rate = table["hits"] / table["trials"]
    leaks = {"misses": table["trials"] - table["hits"], "p": rate.round(3), "pc": 100 * rate}
    table.assign(**leaks).to_csv("t.csv", index=False)
    line = "fit t.csv --target hits --trials trials --model regression -k 1"
    fit = shell.json(line)
    assert fit["columns"] == ["a"]
    assert fit["columns_left_out"].keys() == leaks.keys()
    assert shell.json(f"{line} --columns misses")["columns"] == ["misses"]


def test_a_day_is_a_date_only_beside_a_month(shell, table):
    days = pd.date_range("2023-12-01", periods=len(table))
    table[["a"]].assign(Year=days.year, Month=days.month, Day=days.day).to_csv("t.csv", index=False)
    assert shell.json("fit t.csv --model gmm -k 1")["columns"] == ["a"]
    assert shell.json("fit t.csv --model gmm -k 1 --exclude Year,Month")["columns"] == ["a", "Day"]


def test_codes_are_pointed_out_with_a_flag_that_works(shell, table):
    table[["a", "y"]].assign(diet=table.index % 4 + 1).to_csv("t.csv", index=False)
    line = "fit t.csv --target y --model regression -k 1"
    result = shell(f"{line} {re.search('--text diet', shell(line).stderr)[0]}")
    assert "diet=4" in result.stdout
    assert "Levels are compared with diet=1." in result.stdout
    assert "--text" not in result.stderr


def test_a_flag_stands_in_the_finding_that_advises_it(shell, table):
    table.assign(high=table["a"] > table["a"].median()).to_csv("t.csv", index=False)
    text = " ".join(
        shell("fit t.csv --target high --columns a --model logistic -k 1").stdout.split()
    )
    assert "A larger --set penalty tames them." in text


def test_a_report_does_not_claim_more_than_the_search_showed(shell, monkeypatch):
    monkeypatch.setattr("mixtura.report.page.pictures", lambda *_: [])  # they take the time
    noise = np.random.default_rng(0).normal(size=90)
    pd.DataFrame({"v": noise + np.repeat([0, 20, 50], 30)}).to_csv("three.csv", index=False)
    pd.DataFrame({"v": [*noise, 1e4]}).to_csv("outlier.csv", index=False)

    def page(line):
        shell(f"fit {line} --model gmm --report r.html")
        return Path("r.html").read_text("utf-8")

    assert "There may be more, since no more were tried" in page("three.csv -k 1-2")
    assert "There may be more" not in page("three.csv -k 2-4")
    assert "Hidden groups could not be looked for" in page("outlier.csv -k 1-2")


@pytest.mark.parametrize("model", ["tree", "bagging"])
def test_a_saved_tree_holds_no_one_s_salary(shell, model):
    rng = np.random.default_rng(0)
    staff = pd.DataFrame({"age": rng.normal(45, 9, 120), "salary": rng.lognormal(11, 0.4, 120)})
    staff.to_csv("t.csv", index=False)
    shell(f"fit t.csv --target salary --model {model} --save m")
    saved = mx.load("m")
    for tree in saved.estimators_ if model == "bagging" else [saved]:
        assert not np.isclose(tree.tree_.value, staff["salary"].to_numpy(), rtol=1e-12).any()
        assert tree.tree_.n_node_samples.min() >= 5


def test_rare_levels_are_pooled_unless_the_model_is_named(shell, table):
    cities = np.where(table.index < 60, table["colour"], "town " + (table.index // 2).astype(str))
    table[["a", "y"]].assign(city=cities).to_csv("t.csv", index=False)
    line = "fit t.csv --target y --family gaussian -k 1"
    assert shell.json(f"{line} --model regression")["n_parameters"] == 15
    assert shell.json(f"{line} --save m")["n_parameters"] == 6
    result = shell("predict m t.csv")
    assert result.stderr == ""
    assert pd.read_csv(io.StringIO(result.stdout))["prediction"].notna().all()


def test_new_rows_are_read_as_the_ledger_was(shell):
    rows = [f'{"Yes" if i % 3 else "no"},{i * 7 % 23} kg,"${1000 + i * i:,}.50"' for i in range(40)]
    Path("ledger.csv").write_text("\n".join(["member,load,paid", *rows, "Source: us,,"]))
    shell("fit ledger.csv --target paid --model ridge --save m.mixtura")
    Path("new.csv").write_text("Member,Load\nYes,5\nYES ,5 kg\n")
    result = shell("predict m.mixtura new.csv -o out.xlsx")
    assert "Warning" not in result.stderr
    assert mx.read_table("out.xlsx")["prediction"].nunique() == 1
    Path("new.csv").write_text("member,load\nYes,5 lb\n")
    assert "'5 lb' in line 2, but earlier rows were in 'kg'" in shell.error(
        "predict m.mixtura new.csv"
    )
