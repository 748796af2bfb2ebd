"""What is drawn is read back from the axes, and checked against answers found another way."""

import io

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.colors import to_hex
from numpy.testing import assert_allclose
from reference import expected, table
from scipy.stats import binom, chi2
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import mixtura as mx
from mixtura import plot

QUICK = {"n_init": 2, "random_state": 0}
IRIS, SPECIES = table("iris.csv"), np.repeat(["a", "b", "c"], 50)
FOUR = table("four_clusters.csv")


def words(ax):
    """All the text of a figure, as it is rendered."""
    file = io.StringIO()
    with mpl.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(file, format="svg")
    parts = file.getvalue().split("</text>")[:-1]
    return " ".join(part.rpartition(">")[2] for part in parts)


def drawn(ax, gid):
    [lines] = [each for each in ax.collections if each.get_gid() == gid]
    return np.array(lines.get_segments())


@pytest.mark.parametrize("shape", ["full", "tied", "diag", "spherical"])
def test_ellipses_hold_their_share_of_each_component(shape):
    model = mx.GaussianMixture(2, shape, **QUICK).fit(IRIS)
    ax = plot.clusters(model, IRIS, ["Petal_Width", "Sepal_Length"])
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("Petal_Width", "Sepal_Length")
    for k in range(2):
        own = model.covariances_ if shape == "tied" else model.covariances_[k]
        own = (own if np.ndim(own) == 2 else own * np.eye(4))[np.ix_([3, 0], [3, 0])]
        for line, share in zip(ax.lines[2 * k :], (0.5, 0.95), strict=False):
            d = line.get_xydata() - model.means_[k, [3, 0]]
            assert_allclose((d @ np.linalg.inv(own) * d).sum(axis=1), chi2.ppf(share, 2))
            assert line.get_color() == plot.color(k)
        rows = IRIS.to_numpy()[model.predict(IRIS) == k]
        assert_allclose(ax.collections[k].get_offsets(), rows[:, [3, 0]])
        assert to_hex(ax.collections[k].get_facecolor()[0]) == plot.color(k).lower()


def test_projected_ellipses_sit_on_their_points():
    X = mx.datasets.gaussian_mixture(4000, 9 * np.eye(3, 5), random_state=0).X * [1, 50, 1, 1, 1e-3]
    ax = plot.projection(mx.GaussianMixture(3, **QUICK).fit(X), X)
    for cloud, ring in zip(ax.collections, ax.lines[1::2], strict=True):
        assert 0.93 < ring.get_path().contains_points(cloud.get_offsets()).mean() < 0.97


def test_one_column_shows_the_fitted_distribution():
    X = table("galaxies.csv")
    model = mx.GaussianMixture(3, **QUICK).fit(X)
    at, total = plot.clusters(model, X).lines[-1].get_data()
    assert_allclose(total, np.exp(model.score_samples(pd.DataFrame({"velocity": at}))))

    heads = table("coin_heads.csv")[["setting_3"]]
    model = mx.BinomialMixture(2, 10, **QUICK).fit(heads)
    at, shares = plot.clusters(model, heads).lines[-1].get_data()
    assert_allclose(shares, model.weights_ @ binom.pmf(at, 10, model.probabilities_))


def test_rows_are_moved_onto_the_slice_that_the_lines_show():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=300), "z": rng.normal(size=300)})
    X["site"] = rng.choice(["p", "q"], 300)
    y = np.tile([3, -3], 150) * X.x + X.z + (X.site == "q") + rng.normal(0, 0.01, 300)
    ax = plot.lines(mx.MixtureRegressor(2, random_state=0).fit(X, y), X, y)
    assert ax.get_xlabel() == "x"
    assert "typical values of z and site" in words(ax)
    for cloud, line in zip(ax.collections, ax.lines, strict=True):
        x, moved = cloud.get_offsets().T
        assert np.abs(moved - np.interp(x, *line.get_data())).max() < 0.05


def test_intervals_report_their_coverage():
    rows = table("tone.csv")
    X, y = rows[["stretchratio"]], rows.tuned
    model = mx.BayesianRidge().fit(X, y)
    inside = y.between(*model.predict_interval(X, 0.8).T)
    ax = plot.intervals(model, X, y, 0.8)
    assert f"inside: {inside.mean():.1%}" in words(ax)
    assert_allclose(ax.lines[-1].get_ydata(), y[~inside])
    assert "tuned" in words(plot.predictive_density(model, X, y))


def test_boosting_round_has_the_exact_boundary_and_the_reference_weights():
    rows = table("boosting_points.csv")
    X, t = rows[["x1", "x2"]], rows.t
    model = mx.AdaBoostClassifier(n_estimators=150).fit(X, t)
    ax = plot.boosting_round(model, X, t, 3)
    weights = np.array(expected("adaboost")["weights_used_in_round_3"])
    radius = np.maximum(9 * weights / weights.max(), 1.3)
    assert_allclose(ax.collections[0].get_sizes(), (2 * radius) ** 2)
    assert_allclose(drawn(ax, "member")[..., 1], -1.72)
    assert_allclose(drawn(plot.boosting_round(model, X, t, 2), "committee")[..., 0], 0.59)

    sides = drawn(plot.boosting_round(model, X, t), "committee")
    middles, step = sides.mean(axis=1), 1e-9 * (sides[:, 0] == sides[:, 1])
    one, other = (pd.DataFrame(middles + s * step, columns=X.columns) for s in (1, -1))
    assert len(sides) > 20
    assert (model.predict(one) != model.predict(other)).all()


def test_a_boosted_boundary_has_the_colour_of_no_class():
    X, y = np.c_[np.arange(30), np.arange(30) % 2], np.arange(30) // 10
    ax = plot.boosting_round(mx.AdaBoostClassifier(n_estimators=5).fit(X, y), X, y)
    [boundary] = [each for each in ax.collections if each.get_gid() == "committee"]
    assert to_hex(boundary.get_color()[0]) not in [to_hex(plot.color(k)) for k in range(3)]


def test_a_tree_as_regions_and_as_a_diagram():
    X = pd.DataFrame({"a": [0, 0, 1, 1.0], "b": [0, 4, 0, 4.0]})
    model = mx.DecisionTreeClassifier().fit(X, ["low", "low", "mid", "top"])
    ax = plot.partition(model, X, limits=((0, 1), (0, 4)))
    places = {text.get_text(): text.get_position() for text in ax.texts}
    assert places == {"low": (0.25, 2), "mid": (0.75, 1), "top": (0.75, 3)}
    places = {text.get_text().split()[0]: text.get_position() for text in plot.tree(model).texts}
    assert places["low"][0] < places["a"][0] < places["mid"][0] < places["b"][0] < places["top"][0]
    assert "split further" in words(plot.tree(model, max_depth=1))


def test_roc_curves_add_up_and_take_any_classifier():
    X, y = FOUR[["x1", "x2"]], FOUR.t.map({0: "no", 1: "yes"})
    weights = np.random.default_rng(0).integers(4, size=len(y))
    models = mx.GaussianNB().fit(X, y), LogisticRegression().fit(X, y)
    ax = plot.roc(models[0], X, y, sample_weight=weights)
    plot.roc({"_theirs": models[1]}, X, y, positive="no", sample_weight=weights, ax=ax)
    for name, model in zip(["GaussianNB", "_theirs"], models, strict=True):
        area = roc_auc_score(y, model.decision_function(X), sample_weight=weights)
        assert f"{name} (AUC {area:.3f})" in words(ax)
    assert plot.probability_surface(models[1], X, y).get_xlabel() == "x1"


def test_roc_marks_the_rates_that_the_threshold_gives():
    X, y = FOUR[["x1", "x2"]], FOUR.t
    model = mx.choose_threshold(mx.GaussianNB(), X, y, max_fpr=0.02, positive=0, cv=3)
    flagged = model.predict(X) == 0
    rates = flagged[y == 1].mean(), flagged[y == 0].mean()
    assert_allclose(plot.roc(model, X, y).lines[-1].get_xydata(), [rates])
    choice = model.choice_["fpr"], model.choice_["tpr"]
    assert_allclose(plot.roc(model).lines[-1].get_xydata(), [choice])


def test_confusion_counts_weighted_rows():
    model = mx.LinearDiscriminantAnalysis().fit(IRIS, SPECIES)
    wrong = np.sum((SPECIES == "b") & (model.predict(IRIS) == "c"))
    cell = plot.confusion(model, IRIS, SPECIES, sample_weight=np.full(150, 3)).texts[5]
    assert cell.get_text() == f"{wrong / 50:.1%}\n({3 * wrong})"


def test_names_stay_text_and_no_setting_changes():
    before = dict(mpl.rcParams)
    X = IRIS.iloc[:, 2:].set_axis(["$x$", r"_a$\oops{$"], axis=1)
    y = pd.Series(np.repeat(["_hidden", "$^$", "=1+1"], 50), name="$y$")
    model, mixture = mx.DecisionTreeClassifier().fit(X, y), mx.GaussianMixture(2, **QUICK).fit(X)
    for ax in (plot.partition(model, X, y), plot.probability_surface(model, X, y)):
        assert all(name in words(ax) for name in [*X, *y.unique(), "$y$"])
    for ax in (plot.importances(model), plot.profiles(mixture, X), plot.pairs(mixture, X)[0, 0]):
        assert all(name in words(ax) for name in X)
    assert "$x$ ≤" in words(plot.tree(model))
    assert dict(mpl.rcParams) == before


def test_many_rows_are_thinned_and_gaps_are_counted():
    X = mx.datasets.gaussian_mixture(1000, random_state=0).X
    model = mx.GaussianMixture(3, **QUICK).fit(X)
    ax = plot.clusters(model, np.tile(X, (1000, 1)))
    assert sum(len(cloud.get_offsets()) for cloud in ax.collections) == 5000
    assert "5,000 of 1,000,000 rows" in words(ax)
    X[:7, 0] = np.nan
    assert "missing value: 5 rows" in words(
        plot.clusters(model, X, sample_weight=np.arange(1000) > 1)
    )


def test_thinning_leaves_a_group_its_whole_say():
    X = np.random.default_rng(0).normal(np.repeat([0, 0.2], 10_000))[:, None]
    groups = np.arange(20_000) // 1000
    model = mx.GaussianMixture(2, **QUICK).fit(X, groups=groups)
    vectors = {"groups": groups, "sample_weight": np.full(20_000, 0.1)}
    bars = plot.memberships(model, X, column=0, **vectors).collections[0].get_segments()
    exact = dict(zip(X[:, 0], model.responsibilities(X, **vectors)[:, 0], strict=True))
    assert_allclose([top for _, (_, top) in bars], [exact[x] for (x, _), _ in bars])


def test_wide_tables_show_the_columns_that_matter():
    X = np.random.default_rng(0).normal(size=(400, 300))
    X[:200, [17, 250]] += 12
    model = mx.GaussianMixture(2, "diag", init={"means": X.reshape(2, 200, -1).mean(axis=1)}).fit(X)
    ax = plot.clusters(model, X)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("x17", "x250")
    assert set(plot.projection(model, X).get_xlabel().split()) == {"mostly", "x17", "and", "x250"}
    assert "Only the 18" in words(plot.profiles(model, X))


def test_many_components_differ_and_the_legend_stays_short():
    X = mx.datasets.gaussian_mixture(2000, 9 * np.mgrid[:5, :4].reshape(2, -1).T, random_state=0)
    ax = plot.clusters(mx.GaussianMixture(20, init=X.truth).fit(X.X), X.X)
    looks = {(*c.get_facecolor()[0], c.get_paths()[0].vertices.tobytes()) for c in ax.collections}
    assert len(looks) == 20
    assert "and 8 more" in words(ax)


def test_given_axes_are_used_and_returned():
    X = pl.from_pandas(IRIS)
    model, (figure, grid) = mx.GaussianMixture((1, 2), **QUICK).fit(X), plt.subplots(2, 2)
    assert (plot.pairs(model, X, [0, 1], ax=grid) == grid).all()
    ax = grid[0, 1]
    assert plot.criterion(model, ax=ax) is ax
    assert_allclose(ax.lines[0].get_ydata(), model.selection_["bic"])
    assert plt.get_fignums() == [figure.number]


def test_losses_are_the_reference_values():
    known = expected("adaboost")["loss_table"]
    names = "exponential", "cross_entropy", "hinge", "misclassification"
    for line, name in zip(plot.losses().lines, names, strict=True):
        assert_allclose(np.interp(known["z"], *line.get_data()), known[name], atol=1e-6)


def test_mistakes_are_named():
    model = mx.GaussianMixture(2, **QUICK).fit(IRIS)
    with pytest.raises(ValueError, match="Did you mean 'Petal_Width'"):
        plot.clusters(model, IRIS, "petal_widht")
    with pytest.raises(ValueError, match="at most 2 columns"):
        plot.clusters(model, IRIS, [0, 1, 2])
    with pytest.raises(TypeError, match="fitted with gate="):
        plot.gate(model, IRIS)
    with pytest.raises(TypeError, match="no argument named 'colour'"):
        plot.clusters(model, IRIS, colour="red")
    with pytest.raises(ValueError, match="not fitted"):
        plot.tree(mx.DecisionTreeClassifier())


def test_items_are_lines_or_else_bars_of_their_probabilities():
    rng = np.random.default_rng(0)
    chance = np.where(np.arange(200) < 120, 0.2, 0.8)
    X = pd.DataFrame(
        {"$a$": rng.binomial(1, chance), "b": np.array(["no", "yes"])[rng.binomial(1, chance)]}
    )
    X["c"] = rng.binomial(1, chance)
    model = mx.Mixture(None, 2, **QUICK).fit(X)
    ax = plot.items(model)
    yes = model.item_probabilities()["estimate"].drop("no", level="level")
    assert_allclose([line.get_ydata() for line in ax.lines], yes.unstack(sort=False).T)
    assert "$a$" in words(ax)
    assert "b=yes" in words(ax)
    model.fit(X.assign(d=np.array([*"xyz"])[rng.binomial(2, chance)]))
    widths = [bar.get_width() for bar in plot.items(model).patches]
    assert sum(widths) == pytest.approx(4 * 2)
    assert_allclose(widths[-3:], model.item_probabilities()["estimate"]["d"].xs(1, level=1))
