"""What the group finder says of its groups, against pandas."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from customers import customers, found
from reference import ROOT

import mixtura as mx
from mixtura.estimators.finder import wording
from mixtura.estimators.finder.figures import amounts, percent, unit_of
from mixtura.estimators.finder.portraits import Portraits
from mixtura.estimators.finder.profile import GroupProfile, encoded
from mixtura.estimators.finder.rules import rules_for

pytestmark = pytest.mark.filterwarnings("ignore::mixtura.FitWarning")

TABLE, _ = customers()


def profile_of(frame, labels, weights=None):
    weights = np.ones(len(frame)) if weights is None else weights
    sizes = np.append(np.bincount(labels), 0)
    return GroupProfile.of(*encoded(frame, weights), labels, weights, sizes)


def test_the_profile_is_what_groupby_gives():
    profile, by_group = found().profile(), TABLE.groupby(found().labels_)
    assert list(profile.columns) == [0, 1, 2, "all"]
    for (column, measure), row in profile.iterrows():
        if measure in ("mean", "median"):
            expected = [*by_group[column].agg(measure), TABLE[column].agg(measure)]
        else:
            holds = TABLE[column] < 0 if measure == "below zero" else TABLE[column] == measure
            expected = [*holds.groupby(found().labels_).mean(), holds.mean()]
        assert row.tolist() == pytest.approx(expected)
    order = profile.index.unique("column").tolist()
    assert ({*order[:3]}, order[3:]) == ({"tenure", "spend", "profit"}, ["plan", "left", "country"])


def test_skew_gets_medians_zeros_a_share_and_weights_are_repeats(rng):
    labels, weights = np.repeat([0, 1], 500), rng.integers(0, 4, 1000)
    frame = pd.DataFrame(
        {
            "even": rng.normal(labels),
            "skewed": rng.lognormal(labels),
            "tip": rng.lognormal(size=1000) * (rng.random(1000) < 0.7),
        }
    )
    profile = profile_of(frame, labels, weights.astype(float)).frame()
    assert {("even", "mean"), ("skewed", "median"), ("tip", "zero")} <= {*profile.index}
    rows = np.repeat(np.arange(1000), weights)
    pd.testing.assert_frame_equal(profile, profile_of(frame.iloc[rows], labels[rows]).frame())


def test_a_group_that_makes_a_loss_and_leaves_is_said_to():
    group, own = found().summary().groups[2], TABLE[found().labels_ == 2]
    assert group.name.startswith("Negative profit")
    assert f"profit is negative: median profit {own['profit'].median():.1f}" in group.sentence
    in_money = Portraits(found().profile_, {"profit": "$"}, []).sentence(2)
    assert f"adds up to -${round(-own['profit'].sum(), -1):,.0f}" in in_money
    left, overall = ((rows["left"] == "yes").mean() for rows in (own, TABLE))
    assert f"{left:.0%} have left = yes ({overall:.0%} overall)" in group.sentence
    assert f"left = yes is highest in group 2 ({left:.0%})" in found().summary().highlights[0]
    assert "left" not in group.name
    assert all("negative" not in other.sentence for other in found().summary().groups[:2])


def test_groups_with_the_same_leading_traits_get_different_names(rng):
    labels = np.repeat([0, 1, 2], [800, 100, 100])
    frame = pd.DataFrame({name: rng.normal(9 * (labels > 0)) for name in "ab"})
    frame["side"] = np.where(rng.random(1000) < np.take([0.5, 0.8, 0.2], labels), "east", "west")
    names = Portraits(profile_of(frame, labels), {}, []).names()
    assert (names[1].split(", ")[-1], names[2].split(", ")[-1]) == ("east side", "west side")


def test_flags_name_groups_in_plain_words():
    labels = np.repeat([0, 1], 50)
    flags = [([False, True], "Not"), ([0, 1], "Not"), (["No", "Yes"], "No"), (["N", "Y"], "No")]
    for cells, lacking in flags:
        frame = pd.DataFrame({"insured": np.take(cells, labels)})
        names = Portraits(profile_of(frame, labels), {}, []).names()
        assert names == [f"{lacking} insured", "insured"]


def test_n_and_y_beside_other_letters_are_no_flags():
    labels = np.repeat([0, 1], 50)
    for column, cells in [("hemisphere", ["N", "S"]), ("chromosome", ["Y", "X"])]:
        names = Portraits(
            profile_of(pd.DataFrame({column: np.take(cells, labels)}), labels), {}, []
        )
        assert names.names()[0] == f"{column} {cells[0]}"


def test_a_column_that_a_group_leaves_empty_does_not_name_it(rng):
    labels = np.repeat([0, 1], 200)
    deck = np.where(labels == 0, "A", None)
    deck[-3:] = "F"
    frame = pd.DataFrame({"deck": deck, "fare": rng.normal(-labels)})
    assert "deck F" not in Portraits(profile_of(frame, labels), {}, []).names()[1]


def meets(frame, condition):
    """An independent reading of a rule's words."""
    name, words = condition.split(" is ", 1)
    column, bounds = frame[name], dict(re.findall(r"(over|at most) (-?[\d.,]+)", words))
    low, high = (float(bounds.get(end, sign + "inf").replace(",", "")) for end, sign in ENDS)
    if bounds:
        holds = (column > low) & (column <= high)
    else:
        holds = column.isin(re.split(", | or ", words.removeprefix("not "))) ^ (words[:4] == "not ")
    return holds.where(column.notna(), words.endswith("missing"))


ENDS = ("over", "-"), ("at most", "+")


def test_rules_are_as_right_as_they_say(rng):
    frame = pd.DataFrame({"x": rng.normal(5000, 900, 900), "kind": rng.choice([*"abcde"], 900)})
    labels = np.where(frame["kind"] < "c", 0, 1 + (frame["x"] + rng.normal(0, 200, 900) > 5432.1))
    frame.loc[::20, "x"] = np.nan
    rules = rules_for(*encoded(frame), labels, np.ones(900), {})
    assert [rule.group for rule in rules] == [0, 1, 2]
    for rule in rules:
        rows = np.all([meets(frame, condition) for condition in rule.conditions], axis=0)
        assert (rule.n_rows, rule.right) == (rows.sum(), (labels[rows] == rule.group).mean())
    assert re.search(r"x is over 5,\d\d0\b", " ".join(rules[2].conditions))


def test_typical_rows_lie_in_the_middle_of_their_groups():
    for (group, row), cells in found().summary().typical.iterrows():
        own = TABLE[found().labels_ == group]
        assert cells["spend"] == TABLE["spend"][row]
        assert 0.2 < own["spend"].rank(pct=True)[row] < 0.8


@pytest.mark.parametrize(
    ("values", "unit", "expected"),
    [
        ([1234.56, 98765.4, 7.123], "", ["1,230", "98,800", "7.12"]),
        ([18.37, 14.98], "mm", ["18.4 mm", "15.0 mm"]),
        ([-22.91, 8.5], "$", ["-$22.90", "$8.50"]),
        ([1968.8, 1975.2], unit_of("Year_Birth", {}), ["1969", "1975"]),
        ([1802.0], unit_of("price", {}), ["1,800"]),
        ([100_012.2, 100_047.9], "", ["100,010", "100,050"]),
        ([-1.21, 0.00031, 1.5], "", ["-1.21", "0.00", "1.50"]),
        ([12.34, np.nan], "%", ["12.3%", ""]),
        ([3.14159e-9], "", ["3.1e-09"]),
    ],
)
def test_figures_are_rounded_as_a_person_would(values, unit, expected):
    assert amounts(values, unit) == expected


def test_a_share_is_not_rounded_to_none_or_all():
    assert list(map(percent, [0, 0.001, 0.256, 0.999, 1])) == ["0%", "<1%", "26%", ">99%", "100%"]


def test_one_population_is_profiled_and_segments_are_called_cuts(rng):
    X = pd.DataFrame(rng.normal(size=(200, 2)), columns=["a", "b"])
    summary = mx.find_groups(X, n_jobs=1).summary()
    assert summary.verdict == "No groups: the 200 rows are one population."
    assert "n_groups=4" in summary.trust
    assert "-k 4" in summary.worded(lambda setting: f"-k {setting.value}").trust
    assert {line.label for line in summary.profile} >= {"middle half"}
    cut = mx.find_groups(X, 4, n_jobs=1)
    assert (cut.verdict_, cut.n_groups_, {*cut.labels_}) == ("one", 4, {0, 1, 2, 3})
    assert "cuts, not natural groups" in cut.summary().trust


def test_an_unstable_group_is_called_so():
    grouping = replace(found().grouping_, stability=np.array([0.99, 0.8, 0.799]))
    model = mx.GroupFinder()
    vars(model).update(vars(found()), grouping_=grouping)
    model._publish()
    assert [finding.kind for finding in model.diagnostics_] == ["unstable"]
    assert "Group 2 is unstable" in model.summary().trust
    assert "unstable: stability 0.79" in str(model.summary())
    assert not wording.instability(found().stability_)


def test_users_text_stays_text_and_many_groups_fit_a_terminal(rng):
    name, level = "<b>\x1b[31m$x$", "<script>\x1b[2J"
    group = np.arange(360) % 12
    table = pd.DataFrame({name: rng.normal(1000 * group), "y": rng.normal(group % 3 * 1e5)})
    table["kind"] = np.where(group < 6, level, "plain")
    summary = mx.find_groups(table, 12, describe="kind", n_jobs=1).summary()
    assert "\x1b" not in str(summary)
    assert max(map(len, str(summary).splitlines())) <= 100
    assert all(f"Group {g}:" in "".join(str(summary).splitlines()[:24]) for g in range(12))
    assert "group 11" in str(summary)
    html = summary._repr_html_()
    assert "<script>" not in html
    assert "&lt;script&gt;" in html


def test_laws_are_named_by_their_slopes_and_get_no_rules_that_would_mislead():
    summary = mx.find_groups(ROOT / "examples" / "tone.csv", target="tuned", n_jobs=1).summary()
    assert {group.name.split(",")[0] for group in summary.groups} == {
        "tuned hardly moves with stretchratio",
        "tuned rises with stretchratio",
    }
    assert not summary.rules
    assert all(line.fitted for line in summary.profile)
