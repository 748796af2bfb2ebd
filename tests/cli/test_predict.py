"""``mixtura predict``."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import mixtura as mx

QUICK = "-k 2 --set n_init=2 --save m.mixtura"
MEMBERSHIPS = ["membership_0", "membership_1"]


def test_columns_are_matched_by_name_and_rows_keep_their_order(shell, table):
    shell(f"fit table.csv --target y --columns a,colour --gate b {QUICK}")
    new = table[["y", "colour", "hits", "b", "a"]][::-1].reset_index(drop=True)
    new.loc[2, "y"] = np.nan
    new.to_csv("new.csv", index=False)
    found = shell.table("predict m.mixtura new.csv --level 0.8")
    model, X, known = mx.load("m.mixtura"), new[["a", "colour", "b"]], new["y"].notna()
    pd.testing.assert_frame_equal(found.iloc[:, :5], new)
    assert_allclose(found["prediction"], model.predict(X))
    assert_allclose(found[["low", "high"]], model.predict_interval(X, 0.8))
    assert_allclose(found[["mean_0", "mean_1"]], model.predict_components(X))
    assert_allclose(found[["gate_0", "gate_1"]], model.gate_proba(X))
    shares = model.responsibilities(X[known], new["y"][known])
    assert_allclose(found.loc[known, MEMBERSHIPS], shares)
    assert_allclose(found.loc[known, "component"], shares.argmax(axis=1))
    assert found.loc[2, ["component", *MEMBERSHIPS]].isna().all()

    X.to_csv("new.csv", index=False)
    assert "component" not in shell.table("predict m.mixtura new.csv")


def test_trials_offset_and_groups_are_remembered(shell, table):
    table = table.assign(pair=np.arange(80) // 2, w=np.arange(80) % 3)
    table.to_csv("table.csv", index=False)
    roles = "--trials trials --offset offset --groups pair --weights w"
    shell(f"fit table.csv --target hits --columns a {roles} {QUICK}")
    model, X = mx.load("m.mixtura"), table[["a"]]
    vectors = {"trials": table["trials"], "offset": table["offset"], "groups": table["pair"]}
    found, counted = shell.table("predict m.mixtura table.csv"), table["w"] > 0
    assert_allclose(found["prediction"], model.predict(X, **vectors))
    shares = model.responsibilities(X, table["hits"], sample_weight=table["w"], **vectors)
    assert_allclose(found.loc[counted, MEMBERSHIPS], shares[counted])

    table.rename(columns={"offset": "o", "trials": "n"}).to_csv("new.csv", index=False)
    assert "offset in column 'offset', which new.csv lacks" in shell.error(
        "predict m.mixtura new.csv"
    )
    renamed = shell.table("predict m.mixtura new.csv --offset o --trials n")
    assert_allclose(renamed["prediction"], found["prediction"])
    assert "are probabilities" in shell("predict m.mixtura new.csv --offset o").stderr


@pytest.mark.parametrize("flags", ["--columns hits", "--columns a --target hits"])
def test_fixed_trials_are_remembered(shell, table, flags):
    shell(f"fit table.csv {flags} --n-trials 10 {QUICK}")
    model = mx.load("m.mixtura")
    shares = model.responsibilities(table[list(model.schema_.names)], table["hits"], trials=10)
    assert_allclose(shell.table("predict m.mixtura table.csv")[MEMBERSHIPS], shares)


def test_clusters_get_memberships_and_missing_marks_are_remembered(shell, table):
    table[["a", "gaps"]].fillna(-999).to_csv("t.csv", index=False)
    shell(f"fit t.csv --missing -999 {QUICK}")
    found, model = shell.table("predict m.mixtura t.csv"), mx.load("m.mixtura")
    assert_allclose(found[MEMBERSHIPS], model.predict_proba(table[["a", "gaps"]]))
    assert_allclose(found["tail_probability"], model.tail_probability(table[["a", "gaps"]]))
    assert_allclose(found["log_density"], model.score_samples(table[["a", "gaps"]]))


def test_levels_and_cells_stay_as_they_are_written(shell):
    lines = [
        f"{code};{x},50;{label}" for x in range(6) for code, label in [("1", "=1+1"), ("A", "no")]
    ]
    Path("t.csv").write_text("\n".join(["code;x;label", *lines]))
    shell("fit t.csv --text code --target label --model tree --save m.mixtura")
    Path("new.csv").write_text("id;x;code;prediction\n007;2,10;1;old\n")
    shell("predict m.mixtura new.csv -o out.csv")
    assert Path("out.csv").read_text().splitlines() == [
        "id;x;code;prediction;new_prediction;new_probability_=1+1;new_probability_no",
        "007;2,10;1;old;'=1+1;1,0;0,0",
    ]


def test_parquet_keeps_types(shell, table):
    pytest.importorskip("pyarrow")
    shell("fit table.csv --target y --columns a --model ridge --save m.mixtura")
    assert shell("predict m.mixtura table.csv -o out.parquet").stdout == ""
    found = pd.read_parquet("out.parquet")
    assert_allclose(found["a"], table["a"])
    assert_allclose(found["prediction"], mx.load("m.mixtura").predict(table[["a"]]))


def test_a_model_without_names_takes_columns_by_position(shell, table):
    X = table[["b", "a"]].to_numpy()
    model = mx.GaussianNB().fit(X, table["answer"])
    mx.save(model, "m.mixtura")
    np.savetxt("bare.txt", X)
    for line in ("bare.txt", "table.csv --columns b,a"):
        found = shell.table(f"predict m.mixtura {line}")
        assert_allclose(found["probability_yes"], model.predict_proba(X)[:, 1])
    assert "has 2 columns" in shell.error("predict m.mixtura table.csv")


def test_columns_that_the_model_never_reads_may_be_absent(shell, table):
    model = mx.MixtureRegressor(columns=["a"]).fit(table[["colour", "a"]], table["y"])
    mx.save(model, "m.mixtura")
    table[["a", "y"]].to_csv("new.csv", index=False)
    found = shell.table("predict m.mixtura new.csv")
    assert_allclose(found["prediction"], model.predict(table[["colour", "a"]]))
    assert (found["component"] == 0).all()


def test_a_new_class_in_the_target_costs_no_prediction(shell):
    shell(f"fit table.csv --target answer --columns a,colour {QUICK}")
    Path("new.csv").write_text("a,colour,answer\n1.5,red,maybe\n2.5,pink,no\n,red,yes\n")
    found = shell.table("predict m.mixtura new.csv")
    assert found["prediction"].notna().all()
    assert found["component"].isna().tolist() == [True, False, False]
    [warning] = shell("predict m.mixtura new.csv").stderr.splitlines()
    assert "'pink'" in warning
    assert "1 row without memberships" in warning


def test_a_new_level_is_placed_in_the_file(shell):
    Path("new.csv").write_text("a,colour\n1.5,red\n\n2.5,pink\n")
    for model in ("tree", "ridge", "naive-bayes"):
        shell(f"fit table.csv --target flag --columns a,colour --model {model} --save m.mixtura")
        [warning] = shell("predict m.mixtura new.csv").stderr.splitlines()
        assert "column 'colour' ('pink')" in warning
        assert warning.endswith("The first is in line 4.")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("new.csv", "lacks 'visits', which the model needs. Did you mean 'visit'?"),
        ("table.csv -o table.csv", "would overwrite"),
        ("table.csv -o m.mixtura", "would overwrite"),
        ("table.csv -o out.xls", ".csv, .tsv, .xlsx or .parquet"),
        ("table.csv --level 0.9", "--level does not apply"),
        ("table.csv --offset offset", "--offset does not apply"),
        ("table.csv --columns a,colour -o out.csv", "'colour'"),
    ],
)
def test_a_mistake_is_one_message_and_writes_nothing(shell, line, message):
    shell("fit table.csv --target answer --columns a,visits --model lda --save m.mixtura")
    Path("new.csv").write_text("a,visit\n1,2\n")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert message in shell.error(f"predict m.mixtura {line}")
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize("flags", ["--model gmm --columns a,y -k 2", "--model ridge --target y"])
def test_a_plain_fit_writes_what_predict_would_though_its_table_was_piped(shell, flags):
    shell(f"fit - {flags} --save m.mixtura -o out.csv", input=Path("table.csv").read_bytes())
    assert Path("out.csv").read_text("utf-8") == shell("predict m.mixtura table.csv").stdout
