"""The finder with a target. benchmarks/suites/laws.py measures it on many more tables."""

import re
import warnings
from dataclasses import replace

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import ROOT, outside
from scipy import stats
from scipy.integrate import trapezoid
from scipy.special import expit
from sklearn.metrics import adjusted_rand_score

import mixtura as mx
from mixtura.groups.growth import Growth
from mixtura.groups.laws import attempt, cuts

pytestmark = pytest.mark.filterwarnings("ignore::mixtura.FitWarning")


def find(table, *args, **settings):
    return mx.find_groups(table, *args, target="y", n_jobs=1, **settings)


def costs(n=300, seed=0):
    """Two laws on a log scale, beside columns that mean nothing."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(n, 3)), columns=["x", "idle", "noise"])
    table["town"], truth = rng.choice(["Oslo", "Bern"], n), 1 * (rng.random(n) < 0.35)
    return table.assign(y=100 * np.exp(rng.normal(table["x"] / 2 + 1.6 * truth, 0.2))), truth


@pytest.fixture(scope="module")
def found():
    return find(costs()[0])


def test_the_tone_data_have_two_laws():
    found = mx.find_groups(ROOT / "examples/tone.csv", target="tuned", n_jobs=1)
    slopes = np.diff(found.predict_laws(pd.DataFrame({"stretchratio": [1.5, 2.5]})), axis=0)
    assert_allclose(np.sort(slopes[0]), [0.04, 1], atol=0.06)


@pytest.mark.parametrize(
    "law",
    [
        lambda rng, a, b: a**2 + rng.normal(0, 0.3, 300),
        lambda rng, a, b: np.abs(a - 0.3) + rng.normal(0, 0.02, 300),
        lambda rng, a, b: a * b + rng.normal(0, 0.3, 300),
        lambda rng, a, b: a + rng.exponential(size=300),
        lambda rng, a, b: a + np.exp(b / 1.5) * rng.normal(size=300),
        lambda rng, a, b: np.maximum(a + rng.normal(0, 0.5, 300), 0),
        lambda rng, a, b: rng.poisson(np.exp(2 + a / 2) * rng.gamma(2, 0.5, 300)),
    ],
    ids=["bent", "kinked", "product", "skewed", "widening", "floored", "overdispersed"],
)
def test_one_law_is_not_cut_up(law):
    rng = np.random.default_rng(1)
    a, b = rng.normal(size=(2, 300))
    assert find(pd.DataFrame({"a": a, "b": b, "y": law(rng, a, b)})).verdict_ == "one"


def test_two_laws_are_found_and_told(found):
    assert (found.verdict_, found.columns_) == ("distinct", ["x"])
    assert adjusted_rand_score(costs()[1], found.labels_) > 0.95
    law = r"For a typical row, y is about (.*), give .* it rises by (.*)% with each 1 more of x"
    told = [re.match(law, group.law).groups() for group in found.summary().groups]
    usual = 100 * np.exp(costs()[0]["x"].groupby(costs()[1]).median() / 2 + [0, 1.6])
    assert_allclose(np.array(told, float), np.c_[usual, [65, 65]], rtol=0.1)


def test_a_target_far_from_zero_is_told_to_the_digits_of_its_noise():
    x = np.linspace(-1, 1, 101)
    y = 1984.6 + x + np.random.default_rng(0).normal(0, 0.2, 101)
    assert (
        "y is about 1,984.6, give" in find(pd.DataFrame({"x": x, "y": y})).summary().groups[0].law
    )


def test_slopes_that_cancel_are_not_overlooked():
    rng = np.random.default_rng(2)
    table, sign = pd.DataFrame(rng.normal(size=(300, 12))).add_prefix("x"), rng.choice([-1, 1], 300)
    found = find(table.assign(y=rng.normal(sign * table["x7"], 0.2)))
    assert (found.n_groups_, found.columns_) == (2, ["x7"])


def test_answers_are_in_the_users_units(found):
    new, _ = costs(4000, seed=1)
    low, high = found.predict_interval(new.drop(columns="y"), 0.9).T
    assert new["y"].between(low, high).mean() == pytest.approx(0.9, abs=0.03)
    assert found.predict_target(new[["x"]]).mean() == pytest.approx(new["y"].mean(), rel=0.1)
    at_zero = found.predict_laws(pd.DataFrame({"x": [0.0]}))[0]
    assert_allclose(at_zero, 100 * np.exp([0.02, 1.62]), rtol=0.05)
    grid = pd.DataFrame({"x": 0.0, "y": np.linspace(1, 3000, 3000)})
    assert trapezoid(np.exp(found.score_samples(grid)), grid["y"]) == pytest.approx(1, abs=1e-3)


def test_a_law_on_a_log_scale_does_not_run_away(found):
    far, most = pd.DataFrame({"x": [500.0]}), costs()[0]["y"].max()
    for answer in (found.predict_target(far), found.predict_laws(far), found.predict_interval(far)):
        assert ((most < answer) & (answer < 2.1 * most)).all()


def test_a_row_without_its_target_has_only_its_inputs(found):
    table, _ = costs()
    some = table.assign(y=table["y"].mask(table.index < 5))
    blind = found.predict_proba(table.drop(columns="y"))
    assert_allclose(blind.mean(axis=0), [0.65, 0.35], atol=0.07)
    assert_allclose(
        found.predict_proba(some), np.r_[blind[:5], found.predict_proba(table)[5:]], atol=1e-6
    )
    assert adjusted_rand_score(find(some).labels_[5:], found.labels_[5:]) == 1


def test_a_wild_target_changes_only_its_own_row(found):
    table, _ = costs()
    table.loc[17, "y"] = 9_999_999
    spoiled = find(table)
    assert_array_equal(spoiled.labels_, np.where(table.index == 17, -1, found.labels_))
    assert spoiled.stray_rows(table)["column"].to_dict() == {17: "y"}
    expected = spoiled.predict_laws(table)[17]
    assert spoiled.stray_rows(table)["usual"][17] in expected
    assert "is usual for such a row" in spoiled.summary().stray_sentences[0]
    assert found.predict(table.assign(y=0.0)[:1]).tolist() == [-1]


def test_units_and_order_and_dask_change_nothing(found):
    table, _ = costs()
    other = table.assign(x=5 - 100 * table["x"], y=table["y"] / 1000).iloc[::-1, ::-1]
    assert_array_equal(find(other).labels_[::-1], found.labels_)
    lazy = find(frame := dd.from_pandas(table, 3))
    assert_array_equal(lazy.labels_, found.labels_)
    assert_allclose(np.asarray(lazy.predict_target(frame)), found.predict_target(table))
    assert_allclose(np.asarray(lazy.predict_interval(frame)), found.predict_interval(table))


def test_units_do_not_steer_a_search_where_no_few_laws_fit():
    rng = np.random.default_rng(5)
    sales, discount = rng.lognormal(4, 1.3, 300).round(2), rng.choice([0, 0.1, 0.2, 0.4, 0.7], 300)
    margin = rng.choice([0.05, 0.1, 0.26, 0.3, 0.47], 300) - discount
    table = pd.DataFrame({"sales": sales, "discount": discount, "y": (sales * margin).round(2)})
    other = table * [2.54, 100, 0.37]
    first, second = find(table), find(other)
    assert_array_equal(second.labels_, first.labels_)
    assert_allclose(second.predict_target(other) / 0.37, first.predict_target(table), atol=1e-3)


def test_laws_that_do_not_carry_over_to_the_users_units_start_from_their_rows(found, monkeypatch):
    monkeypatch.setattr(attempt, "CARRIED", 1.0)
    table, _ = costs()
    assert_allclose(find(table).predict_laws(table), found.predict_laws(table), rtol=1e-3)


def test_a_saved_finder_answers_alike(found, tmp_path):
    table, _ = costs()
    mx.save(found, tmp_path / "laws.mixtura")
    loaded = mx.load(tmp_path / "laws.mixtura")
    for method in ("predict_proba", "predict_target", "predict_interval", "score_samples"):
        assert_array_equal(getattr(loaded, method)(table), getattr(found, method)(table))
    assert loaded.summary().groups == found.summary().groups


@pytest.mark.parametrize("role", ["trials", "exposure"])
def test_counts_come_with_their_sizes(role):
    rng = np.random.default_rng(3)
    x, size, truth = rng.normal(size=300), rng.integers(30, 300, 300), rng.integers(2, size=300)
    table = pd.DataFrame(
        {"x": x, "size": size, "y": rng.binomial(size, expit(x / 3 + 2 * truth - 2.5))}
    )
    found = find(table, **{role: "size"})
    assert adjusted_rand_score(truth, found.labels_) > 0.9
    assert found.predict_target(table).sum() == pytest.approx(table["y"].sum(), rel=0.1)


@pytest.mark.parametrize(("levels", "n_groups"), [(stats.norm(0, 2), 1), (stats.randint(0, 2), 2)])
def test_subjects_that_differ_by_degrees_are_one_group(levels, n_groups):
    rng = np.random.default_rng(4)
    who, x = np.repeat(np.arange(80), 5), rng.normal(size=400)
    y = rng.normal(x + 2 * levels.rvs(80, random_state=rng)[who], 0.7)
    found = find(pd.DataFrame({"who": who, "x": x, "y": y}), groups="who")
    assert found.n_groups_ == n_groups
    assert (np.ptp(found.labels_.reshape(80, 5), axis=1) == 0).all()


@pytest.mark.parametrize("classes", [["no", "yes"], ["low", "mid", "top"]])
def test_classes_get_one_law_that_predicts_them(classes):
    rng = np.random.default_rng(5)
    table = pd.DataFrame({"x": rng.normal(size=300), "idle": rng.normal(size=300)})
    table["y"] = pd.qcut(table["x"] + rng.logistic(0, 0.15, 300), len(classes), classes).astype(str)
    found = find(table)
    assert (found.predict_target(table) == table["y"]).mean() > 0.8
    assert found.summary().groups[0].law
    assert "describe=['y']" in found.summary().trust
    assert find(table, 2).n_groups_ == 2


def test_segments_are_cut_on_request():
    table, truth = costs()
    found = find(table[truth == 0], 3)
    assert (found.verdict_, found.n_groups_) == ("one", 3)
    assert np.bincount(found.labels_ + 1)[1:].min() > 15
    assert find(table, 1).n_groups_ == 1


def test_segments_are_cut_at_a_size_that_the_search_skipped(monkeypatch):
    """As it does when terms that were chosen again start from three components."""

    def skipping(leader, count):
        leader.growth.grow(3, 3)
        leader.growth.trials = [each for each in leader.growth.trials if each.size != 2]
        return cuts.cut(leader, count)

    monkeypatch.setattr("mixtura.groups.laws.find.cut", skipping)
    table, truth = costs()
    found = find(table[truth == 0], 2)
    assert (found.verdict_, found.n_groups_) == ("one", 2)


def test_a_target_that_other_columns_give_away_is_named():
    table, _ = costs()
    found = find(table.assign(y=table["x"] - table["noise"]))
    [finding] = found.diagnostics_
    assert (found.n_groups_, finding.kind) == (1, "giveaway")
    assert sorted(re.findall("'(\\w+)'", finding.statement)) == ["noise", "x"]


def test_a_law_that_would_finish_as_a_spike_stays_where_the_search_left_it(monkeypatch):
    """Only the finish sees the table's own ties and weights, so only it may meet a spike."""
    resumed = Growth.resumed

    def spiked(growth, trial, *limits):
        return replace(resumed(growth, trial, *limits), sound=type(growth) is not Growth)

    monkeypatch.setattr(Growth, "resumed", spiked)
    table, truth = costs()
    assert adjusted_rand_score(truth, find(table).labels_) > 0.95


def test_a_few_values_that_line_up_in_one_law_give_nothing_away():
    block = np.repeat([1, 2], 60)
    noise = np.random.default_rng(0).choice([0, 0, 0, 0, -2, -1, 1, 2, 3], 120)
    found = find(pd.DataFrame({"block": block, "y": 6.5 * block + noise}), 2)
    assert "giveaway" not in [finding.kind for finding in found.diagnostics_]


def test_a_column_that_restates_the_target_is_left_out():
    table, truth = costs()
    assert find(table.assign(z=np.log10(table["y"]).round(4))).columns_ == ["x"]
    table = table.assign(y=truth, reason=np.where(truth, table["town"], None), spend=table["y"])
    assert find(table).left_out_["reason"] == "it gives the target away"
    assert find(table, columns=["reason", "town"]).left_out_.get("reason") is None


def test_a_tariff_is_one_law_and_a_hidden_surcharge_a_group():
    rng = np.random.default_rng(7)
    table = pd.DataFrame({"mass": rng.uniform(15, 45, 500), "weak": rng.normal(size=500)})
    table["smokes"], truth = rng.random(500) < 0.3, rng.random(500) < 0.15
    base = 20 * table["smokes"] * (table["mass"] > 30) + table["mass"] / 10 + table["weak"] / 5
    found = find(table.assign(y=rng.normal(base + 12 * truth, 0.1 + 2 * truth)))
    assert (adjusted_rand_score(truth, found.labels_), len(found.group_of_)) == (1, 2)
    assert "weak" in found.columns_
    assert "'mass' reaches 30, by an amount that depends on 'smokes'" in str(
        found.summary()
    ).replace("\n ", "")
    assert found.summary().groups[1].name.startswith("Higher y than expected")


@pytest.mark.parametrize("is_count", [True, False], ids=["counts", "amounts"])
def test_extra_zeros_are_no_group_and_hide_none(is_count):
    rng = np.random.default_rng(8)
    x, truth, is_seen = rng.normal(size=400), rng.integers(2, size=400), rng.random(400) < 0.6
    mean = np.exp(1.8 + x / 4 + 1.4 * truth)
    y = is_seen * (rng.poisson(mean) if is_count else mean * rng.lognormal(0, 0.2, 400))
    found = find(table := pd.DataFrame({"x": x, "y": y}))
    assert adjusted_rand_score(truth[is_seen], found.labels_[is_seen]) > 0.85
    assert found.predict_target(table).mean() == pytest.approx(y.mean(), rel=0.05)
    assert (found.n_groups_, find(table[truth == 1]).n_groups_) == (2, 1)
    assert bool(found.mixture_.zero_inflation) == is_count


def test_a_power_law_is_found_and_takes_any_new_value():
    rng = np.random.default_rng(9)
    size = rng.lognormal(size=300)
    found = find(pd.DataFrame({"size": size, "y": size**0.5 * rng.lognormal(0, 0.1, 300)}))
    expected = found.predict_target(pd.DataFrame({"size": [0.25, 1, 9, -5]}))
    assert_allclose(expected[:3], [0.5, 1, 3], rtol=0.05)
    assert 0 < expected[3] < 0.4


def test_laws_do_not_swap_rows_within_a_level():
    rng = np.random.default_rng(10)
    x, shop = rng.normal(size=300), rng.choice([*"abc"], 300)
    truth = rng.random(300) < np.where(shop == "a", 0.75, 0.25)
    table = pd.DataFrame(
        {"x": x, "shop": shop, "y": rng.normal(x + 5 * truth + (shop == "b"), 0.5)}
    )
    assert adjusted_rand_score(truth, find(table).labels_) == 1


def test_weights_are_repeats():
    table, truth = costs()
    times = 1 + 3 * truth + (table["x"] > 0)
    weighted, repeated = (
        find(table.assign(w=times), weights="w"),
        find(table.loc[table.index.repeat(times)]),
    )
    assert_array_equal(weighted.labels_.repeat(times), repeated.labels_)
    assert_allclose(weighted.predict_target(table), repeated.predict_target(table))
    assert weighted.summary().groups[0].share == pytest.approx(
        times[truth == 1].sum() / times.sum(), abs=0.01
    )


def test_a_large_table_is_searched_by_a_fair_sample():
    table, truth = costs(6000)
    assert adjusted_rand_score(truth, find(table).labels_) > 0.99


def test_a_target_alone_may_hold_groups():
    y = np.random.default_rng(6).normal(np.repeat([0, 7], 100))
    assert find(pd.DataFrame({"y": y})).n_groups_ == 2


def test_a_law_that_runs_off_beyond_its_rows_spoils_no_prediction():
    orders = mx.read_table(outside("office/superstore.csv"))
    with warnings.catch_warnings(action="ignore"):
        predicted = mx.find_groups(orders, target="Profit").predict_target(orders)
    assert ((predicted - orders["Profit"]) ** 2).mean() < 0.3 * orders["Profit"].var()
