"""The group finder as an estimator: the tables that it takes, its labels, and its file."""

import io
import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from customers import SETTINGS, customers, found
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import adjusted_rand_score
from sklearn.utils.estimator_checks import parametrize_with_checks

import mixtura as mx
from mixtura.estimators.finder import table as tables

pytestmark = pytest.mark.filterwarnings("ignore::mixtura.FitWarning")

TABLE, TRUTH = customers()


def reloaded(model):
    file = io.BytesIO()
    mx.save(model, file)
    return mx.load(file)


@parametrize_with_checks([mx.GroupFinder(n_jobs=1)])
def test_conventions(estimator, check):
    check(estimator)


def test_it_finds_the_planted_groups_largest_first():
    assert (found().n_groups_, found().verdict_, found().n_rows_) == (3, "distinct", len(TABLE))
    assert (found().labels_ == TRUTH).mean() > 0.99
    assert (found().predict(TABLE) == found().labels_).all()


def test_identifiers_dates_and_text_are_left_out_with_their_reasons():
    left_out = found().left_out_
    assert left_out["customer_id"] == "it looks like an identifier"
    assert left_out["joined"] == "it holds dates or times"
    assert left_out["remark"] == "it is free text"
    assert left_out["country"] == "it is constant"
    assert not {*found().columns_} & {*left_out, "left"}


def test_new_rows_need_only_the_columns_that_were_used_in_any_order():
    new = TABLE[found().columns_[::-1]].assign(extra="anything")
    assert (found().predict_proba(new) == found().predict_proba(TABLE)).all()
    with pytest.raises(ValueError, match="lacks 'spend'"):
        found().predict(TABLE.drop(columns="spend"))


def test_gaps_and_new_levels_are_taken_at_prediction():
    new = TABLE.head(30).assign(plan="never seen")
    with pytest.warns(mx.FitWarning, match="never seen"):
        unseen = found().predict_proba(new)
    assert unseen == pytest.approx(found().predict_proba(new.assign(plan=None)))
    empty = new.assign(**dict.fromkeys(found().columns_, np.nan))
    assert found().predict_proba(empty)[0] == pytest.approx(found().profile_.shares, abs=0.01)


def test_the_mixture_beneath_takes_the_table_as_it_is():
    mixture = found().mixture_
    assert isinstance(mixture, mx.Mixture)
    resp = mixture.responsibilities(TABLE)
    by_group = [resp[:, found().group_of_ == g].sum(axis=1) for g in range(3)]
    shares = np.transpose(by_group / np.sum(by_group, axis=0))
    assert found().predict_proba(TABLE) == pytest.approx(shares)
    assert np.isfinite(mixture.score(TABLE))


@pytest.mark.parametrize(
    "convert", [pl.from_pandas, pa.Table.from_pandas, lambda t: dd.from_pandas(t, npartitions=3)]
)
def test_every_kind_of_frame_gives_the_same_answer(convert):
    other = mx.find_groups(convert(TABLE), **SETTINGS)
    assert (other.labels_ == found().labels_).all()
    assert other.left_out_ == found().left_out_
    pd.testing.assert_frame_equal(other.profile(), found().profile())
    assert (np.asarray(found().predict(convert(TABLE))) == found().labels_).all()


def test_a_path_is_read_with_its_units(tmp_path):
    TABLE.assign(spend=TABLE["spend"].map("${:.2f}".format)).to_csv(tmp_path / "t.csv", index=False)
    other = mx.find_groups(tmp_path / "t.csv", **SETTINGS)
    assert (other.predict(str(tmp_path / "t.csv")) == found().labels_).all()
    assert all(cell.startswith("$") for cell in line_of(other, "spend").cells)


def line_of(model, column):
    return next(line for line in model.summary().profile if line.column == column)


def test_numbers_that_a_blank_cell_left_as_text_are_numbers():
    as_text = TABLE.assign(spend=TABLE["spend"].astype(str).mask(TABLE.index == 3, " "))
    other = mx.find_groups(as_text, **SETTINGS)
    assert "spend" in other.columns_
    assert adjusted_rand_score(other.labels_, TRUTH) > 0.97
    gap = TABLE.assign(spend=TABLE["spend"].mask(TABLE.index == 3))
    assert other.mixture_.score(as_text) == other.mixture_.score(gap)
    with pytest.raises(mx.RowError, match="'spend' has the text 'lots' in row 3"):
        other.predict(as_text.replace({"spend": {" ": "lots"}}))


def test_an_array_has_its_columns_by_position():
    X = TABLE[["tenure", "left", "spend"]].replace({"left": {"no": 0, "yes": 1}}).to_numpy(float)
    model = mx.find_groups(X, describe=[1], n_jobs=1)
    assert model.columns_ == ["x0", "x2"]
    assert adjusted_rand_score(model.predict(X), TRUTH) > 0.95
    assert len(model.mixture_.predict(X)) == len(X)


def test_one_wild_cell_changes_only_its_own_row():
    table = TABLE.assign(tenure=TABLE["tenure"].mask(TABLE.index == 7, 999))
    other = mx.find_groups(table, **SETTINGS)
    assert np.flatnonzero(other.labels_ != found().labels_).tolist() == [7]
    assert other.labels_[7] == -1
    [(row, column, value, usual, nearest)] = other.stray_rows(table).itertuples()
    assert (row, column, value, nearest) == (7, "tenure", 999, TRUTH[7])
    assert usual == pytest.approx(TABLE["tenure"][nearest == TRUTH].median(), rel=0.05)
    assert "In row 7, tenure is 999" in str(other.summary())


def test_a_new_row_far_from_every_group_is_a_stray_and_still_has_probabilities():
    new = TABLE.head(2).assign(spend=[TABLE["spend"][0], 1e30])
    assert found().predict(new).tolist() == [TRUTH[0], -1]
    assert found().predict_proba(new).sum(axis=1) == pytest.approx(1)


def test_heavy_tails_are_no_strays(rng):
    model = mx.find_groups(rng.standard_t(5, (1000, 2)), n_jobs=1)
    assert model.n_groups_ == 1
    assert (model.labels_ == -1).sum() <= 1


def test_weights_count_in_the_shares_and_rows_of_a_subject_stay_together():
    weights = np.where(TRUTH == 2, 10, 1)
    subject = TRUTH * 1000 + TABLE.groupby(TRUTH).cumcount() // 2
    table = TABLE[["tenure", "spend"]].assign(w=weights, who=subject)
    model = mx.find_groups(table, weights="w", groups="who", n_jobs=1)
    assert model.profile_.shares[0] == pytest.approx(weights[TRUTH == 2].sum() / weights.sum())
    assert (pd.Series(model.labels_).groupby(subject).nunique() == 1).all()
    assert model.predict(table[["tenure", "spend"]]).shape == (len(table),)


def test_a_large_table_is_profiled_by_a_sample_but_counted_whole(monkeypatch):
    for name, value in {"WHOLE_CELLS": 0, "SAMPLED_CELLS": 0, "FEWEST_SAMPLED": 150}.items():
        monkeypatch.setattr(tables, name, value)
    table = TABLE[["tenure", "spend"]].assign(n0=np.arange(len(TABLE)))
    model = mx.find_groups(dd.from_pandas(table, npartitions=4), n_jobs=1)
    assert model.left_out_ == {"n0": "it only numbers the rows"}
    assert [group.n_rows for group in model.summary().groups] == np.bincount(model.labels_).tolist()
    assert "rest on 150 rows" in str(model.summary())


def test_a_file_holds_no_rows_and_gives_the_same_answers():
    loaded = reloaded(found())
    assert (loaded.predict_proba(TABLE) == found().predict_proba(TABLE)).all()
    pd.testing.assert_frame_equal(loaded.profile(), found().profile())
    assert loaded.summary().groups == found().summary().groups
    assert not hasattr(loaded, "labels_")
    assert loaded.summary().typical.empty
    pd.testing.assert_frame_equal(loaded.typical_rows(TABLE), found().summary().typical)


@pytest.mark.parametrize(
    ("part", "change"),
    [
        ("grouping_", {"group_of": np.array([5, 0, 1])}),
        ("grouping_", {"verdict": "sure"}),
        ("profile_", {"shares": np.ones(1)}),
        ("parts_", {"fitted": ["nothing"]}),
    ],
)
def test_a_file_whose_parts_disagree_is_refused(part, change):
    model = pickle.loads(pickle.dumps(found()))
    vars(getattr(model, part)).update(change)
    with pytest.raises(mx.ModelFileError):
        reloaded(model)


@pytest.mark.parametrize(
    ("table", "settings", "message"),
    [
        (TABLE.head(1), {}, "at least 2 rows"),
        (TABLE.head(0), {}, "empty"),
        (TABLE[["country"]], {}, "constant"),
        (TABLE[["remark", "joined"]], {}, "No column is left.*'remark', it is free text"),
        (TABLE, {"describe": "lfet"}, "Did you mean 'left'"),
        (TABLE, {"describe": "joined"}, "Dates.*'joined'"),
        (TABLE, {"columns": "spend", "exclude": "spend"}, "both columns and exclude"),
        (TABLE, {"weights": ["spend", "tenure"]}, "one column"),
        (TABLE, {"trials": "tenure"}, "goes with a target"),
        (TABLE, {"target": "remark"}, "'remark', has .* different values"),
        (TABLE, {"n_groups": 0}, "n_groups"),
        (TABLE.assign(spend=TABLE["spend"].mask(TABLE.index == 4, np.inf)), {}, "'spend'.*row 4"),
    ],
)
def test_what_cannot_be_done_is_refused_clearly(table, settings, message):
    model = clone(found()).set_params(**{"describe": None} | settings)
    with pytest.raises(ValueError, match=message):
        model.fit(table)
    with pytest.raises(NotFittedError):
        model.summary()


@pytest.mark.parametrize(
    "table",
    [
        TABLE[["tenure", "spend"]].head(2),
        TABLE[["tenure", "spend", "plan"]].head(5),
        TABLE[["plan"]],
        TABLE[["left"]] == "yes",
    ],
    ids=["two rows", "five rows", "one column of text", "one column of flags"],
)
def test_too_little_to_go_by_is_one_population(table):
    model = mx.find_groups(table, n_jobs=1)
    assert (model.verdict_, model.labels_.tolist()) == ("one", [0] * len(table))
    assert str(reloaded(model).summary()).startswith("No groups")
    assert ("So few rows" in model.summary().trust) == (len(table) < 10)
