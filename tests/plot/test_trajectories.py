import numpy as np
import pytest
from matplotlib.colors import to_hex
from numpy.testing import assert_allclose
from reference import table

import mixtura as mx
from mixtura import plot
from mixtura.report import write_report

CHICKS = table("models/chickweight.csv").sample(frac=1, random_state=0)
X, Y, WHO = CHICKS[["Diet", "Time"]], CHICKS["weight"], CHICKS["Chick"]


@pytest.fixture(scope="module")
def model():
    asked = mx.MixtureRegressor(2, random_effects=["Time"], n_init=4, random_state=0)
    return asked.fit(X, Y, groups=WHO)


def test_each_subject_is_a_path_in_time_under_its_classs_curve(model):
    ax = plot.trajectories(model, X, Y.mask(X["Time"] == 4), groups=WHO)
    paths, rows = ax.collections[0], CHICKS[CHICKS["Time"] != 4]
    members = model.responsibilities(rows[list(X)], rows["weight"], groups=rows["Chick"]).argmax(1)
    expected = {
        (*own.sort_values("Time")["weight"], plot.color(own["k"].iloc[0]).lower())
        for _, own in rows.assign(k=members).groupby("Chick")
    }
    pairs = zip(paths.get_segments(), paths.get_colors(), strict=True)
    assert {(*path[:, 1], to_hex(color)) for path, color in pairs} == expected
    assert ax.get_xlabel() == "Time"
    for k, curve in enumerate(ax.lines):
        assert_allclose(np.polyfit(*curve.get_data(), 1)[0], model.coef_[k, 1])


def test_trajectories_need_subjects_that_change(model):
    with pytest.raises(ValueError, match="whose each row is in groups"):
        plot.trajectories(model, X, Y)
    with pytest.raises(ValueError, match="change within a subject"):
        plot.trajectories(model, X, Y, groups=np.arange(len(X)))


def test_the_report_opens_with_the_trajectories(model, tmp_path):
    write_report(tmp_path / "page.html", model, X, Y, groups=WHO)
    page = (tmp_path / "page.html").read_text("utf-8")
    assert 0 < page.index("The trajectories") < page.index("The regressions")
    assert "could not be drawn" not in page
