from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

import mixtura as mx

MODELS = Path(__file__).parents[1] / "data" / "models"
pytestmark = pytest.mark.filterwarnings("ignore::mixtura.FitWarning")


def cohort(slopes, rng):
    """Subjects with these slopes and their own levels, in two arms, with an idle column."""
    n = len(slopes)
    who, t = np.arange(n).repeat(6), np.tile(np.arange(6.0), n)
    treated = (rng.random(n) < 0.5)[who]
    y = rng.normal(0, 1.5, n)[who] + slopes[who] * t + treated * (3 + t / 2)
    table = pd.DataFrame({"who": who, "t": t, "arm": np.where(treated, "B", "A")})
    return table.assign(idle=rng.normal(size=n)[who], y=y + rng.normal(0, 0.7, len(who)))


def find(table, target="y", groups="who"):
    return mx.find_groups(table, target=target, groups=groups, n_jobs=1)


def test_children_who_differ_in_level_are_one_population():
    found = find(pd.read_csv(MODELS / "orthodont.csv"), "distance", "Subject")
    assert found.n_groups_ == 1
    assert found.mixture_.random_terms_[0] == "intercept"
    assert "Each subject has its own level" in str(found.summary())


def test_skewed_slopes_are_no_classes_and_an_idle_column_no_cause():
    rng = np.random.default_rng(0)
    found = find(cohort(rng.gamma(2, 0.4, 80), rng))
    assert found.n_groups_ == 1
    assert found.mixture_.random_terms_ == ["intercept", "t"]
    assert sorted(found.columns_) == ["arm", "t"]


def test_classes_of_slopes_are_found_beneath_a_treatment_and_forecast(tmp_path):
    rng, classes = np.random.default_rng(1), np.arange(90) % 3
    table = cohort(1.5 * classes + rng.normal(0, 0.2, 90), rng)
    past = table.assign(y=table["y"].mask((table["t"] == 5) & (table["who"] % 2 == 0)))
    mx.save(found := find(past), tmp_path / "found.mixtura")
    assert adjusted_rand_score(classes.repeat(6), found.labels_) > 0.9

    ahead, is_empty = mx.load(tmp_path / "found.mixtura").forecast(past), past["y"].isna()
    assert (ahead["prediction"] - table["y"])[is_empty].std() < 1.1
    assert table["y"].between(ahead["low"], ahead["high"])[is_empty].mean() > 0.85
    apart = found.forecast(past[["t", "arm"]], past["y"], groups=past["who"])
    pd.testing.assert_frame_equal(apart, ahead)


def test_a_stray_visit_is_set_against_its_subjects_law_at_that_time():
    rng, classes = np.random.default_rng(3), np.arange(60) % 2
    table = cohort(np.where(classes, 4.0, 0.0) + rng.normal(0, 0.2, 60), rng)
    steep = table.assign(y=table["y"].mask(table.index == 11, -60))  # the last visit of subject 1
    found = find(table)
    stray = found.stray_rows(steep).loc[11]
    assert stray["column"] == "y"
    assert stray["nearest"] == found.predict_proba(steep)[6].argmax()
    assert stray["usual"] == pytest.approx(found.predict_laws(table)[11, stray["nearest"]])


def test_a_forecast_on_a_log_scale_comes_in_the_targets_units():
    rng = np.random.default_rng(2)
    table = cohort(rng.normal(1, 0.3, 50), rng).eval("y = exp(y / 4)")
    found = find(table)
    assert found.mixture_.target_name_ == "log(y)"
    ahead = found.forecast(table, table["y"].mask(is_last := table["t"] == 5))[is_last]
    assert (table["y"][is_last] / ahead["prediction"]).mean() == pytest.approx(1, abs=0.1)
    assert ((ahead["low"] < ahead["prediction"]) & (ahead["prediction"] < ahead["high"])).all()


def test_without_a_target_a_few_subjects_own_levels_are_no_groups():
    rng, who = np.random.default_rng(0), np.arange(25).repeat(8)
    table = pd.DataFrame(rng.normal(0, 2, (25, 3))[who] + rng.normal(0, 0.3, (200, 3)))
    assert find(table.add_prefix("x").assign(who=who), None).n_groups_ == 1


def test_a_finder_without_subjects_cannot_forecast():
    table = pd.read_csv(MODELS / "orthodont.csv")[["age", "distance"]]
    with pytest.raises(ValueError, match="fit it with groups"):
        find(table, "distance", None).forecast(table)
