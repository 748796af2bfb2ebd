"""``mixtura fit`` without a model: the group finder."""

import html
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from reference import ROOT

import mixtura as mx


@pytest.fixture
def customers(shell):
    """Two groups, a stray in line 7, an identifier, money, and text that looks like a formula."""
    rng = np.random.default_rng(0)
    loyal = np.arange(150) % 3 == 0
    table = pd.DataFrame(
        {
            "id": [f"{number:05}" for number in range(150)],
            "=spend": [f"${value:.2f}" for value in rng.normal(50 + 40 * loyal, 4)],
            "months": rng.normal(20 + 30 * loyal, 3).round(1),
            "left": np.where(rng.random(150) < np.where(loyal, 0.1, 0.6), "Yes", "No"),
        }
    )
    table.loc[5, "months"] = 9999
    table.to_csv("t.csv", index=False)
    return table


def test_the_command_and_python_agree(shell, customers):
    text = shell("fit t.csv --describe left --save m -o out.csv").stdout
    found = mx.find_groups("t.csv", describe=["left"])
    assert found.n_groups_ == 2
    in_python = repr(found.summary())
    assert text.split() == in_python.replace("row 5", "line 7").split()
    assert "$" in text

    written = pd.read_csv("out.csv", dtype={"id": str})
    assert written["id"].tolist() == customers["id"].tolist()
    assert written.columns[4:].tolist() == ["group", "group_probability"]
    assert written["group"].tolist() == found.labels_.tolist()
    predicted = shell.table("predict m t.csv")
    pd.testing.assert_frame_equal(predicted.iloc[:, 4:6], written.iloc[:, 4:])
    assert {"component", "membership_0", "log_density"} <= {*predicted}
    assert shell("show m").stdout.split("\n\n")[:3] == text.split("\n\n")[:3]
    shell("fit t.csv -o out.csv")  # our own file is replaced


def test_json_has_the_groups_and_the_mixture_beneath(shell, customers):
    told = shell.json("fit t.csv --describe left --save m")
    found = mx.load("m")
    assert (told["n_groups"], told["verdict"], told["n_strays"]) == (2, "distinct", 1)
    assert [group["n_rows"] for group in told["groups"]] == [99, 50]
    assert (told["n_rows"], list(told["columns_left_out"])) == (150, ["id"])
    assert told["log_likelihood"] == found.mixture_.log_likelihood_
    assert len(told["weights"]) == told["n_components"] == found.mixture_.n_components_
    assert shell.json("show m")["groups"] == told["groups"]
    assert shell.json("fit t.csv -k 3")["n_groups"] == 3


def test_a_workbook_has_the_profile_on_its_second_sheet(shell, customers):
    shell("fit t.csv --describe left -o out.xlsx")
    rows, profile = (
        mx.read_table("out.xlsx", sheet=1),
        pd.read_excel("out.xlsx", 1, engine="calamine"),
    )
    profile = profile.set_index(["column", "measure"])
    assert profile.loc[("(group)", "rows")].tolist() == [99, 50, 150]
    left = (rows["left"] == "Yes").groupby(rows["group"]).mean()
    assert_allclose(profile.loc[("left", "Yes")].iloc[:2].astype(float), left[[0, 1]], rtol=1e-5)
    assert "=spend" in profile.index


def test_new_rows_with_gaps_and_levels_are_all_scored(shell, customers):
    shell("fit t.csv --save m")
    Path("new.csv").write_text("months,left,=spend\n50,Maybe,$90\n,Yes,$50\n20,,\n")
    assert shell.table("predict m new.csv")["group"].tolist() == [1, 0, 0]
    assert shell("predict m new.csv").stderr.count("Warning") == 1


def test_one_population_is_told_how_to_get_segments(shell):
    np.savetxt("one.txt", np.random.default_rng(0).normal(size=(200, 2)))
    assert "-k 4" in shell("fit one.txt --report r.html").stdout
    page = html.unescape(Path("r.html").read_text("utf-8"))
    assert "No groups" in page
    assert "-k 4" in page


def test_the_tone_data_have_two_laws(shell):
    shutil.copy(ROOT / "examples" / "tone.csv", ".")
    told = shell.json("fit tone.csv --target tuned --report r.html")
    assert (told["n_groups"], told["target"], told["model"]) == (2, "tuned", "MixtureRegressor")
    assert told["columns"] == ["stretchratio"]
    page = html.unescape(Path("r.html").read_text("utf-8"))
    assert all(group["law"] in page for group in told["groups"])
    assert "could not be drawn" not in page


def test_a_law_on_a_log_scale_predicts_in_the_target_s_units(shell):
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 4, 200)
    pd.DataFrame({"x": x, "y": rng.lognormal(1 + x, 0.3)}).to_csv("t.csv", index=False)
    shell("fit t.csv --target y --save m")
    assert mx.load("m").mixture_.target_name_ == "log(y)"
    Path("new.csv").write_text("x,y\n3,0\n3,\n3,55\n")
    found = shell.table("predict m new.csv")
    assert_allclose(found["prediction"], np.exp(4 + 0.3**2 / 2), rtol=0.1)
    assert_allclose(found[["low", "high"]].iloc[0], np.exp([4 - 0.59, 4 + 0.59]), rtol=0.15)
    assert_allclose(found["mean_0"], np.exp(4), rtol=0.1)
    assert found["group"].tolist() == [-1, 0, 0]


def test_a_target_that_no_column_explains_gets_a_whole_page(shell):
    rng = np.random.default_rng(0)
    y = rng.normal(np.repeat([0, 9], 100))
    pd.DataFrame({"noise": rng.normal(size=200), "y": y}).to_csv("t.csv", index=False)
    assert shell.json("fit t.csv --target y --report r.html --save m")["n_groups"] == 2
    assert "could not be drawn" not in Path("r.html").read_text("utf-8")
    assert shell.table("predict m t.csv")["prediction"].notna().all()
