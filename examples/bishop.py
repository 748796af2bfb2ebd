"""Eight figures of chapter 14 of Bishop, Pattern Recognition and Machine Learning (2006)."""

import warnings

import numpy as np
import pandas as pd
from common import options, panels, save, table

import mixtura as mx

BLUE, RED, GREEN = map(mx.plot.color, range(3))
THETAS = {0.4: "θ₁", 0.3: "θ₂", 0.7: "θ₃", 0.8: "θ₄"}
START = {"intercept": [0.0434, -0.1427], "coef": [0.0136, 0.1023], "weights": [0.5, 0.5]}
WINDOW = {"xlim": (-1.1, 1.1), "ylim": (-1.6, 1.6), "xticks": [-1, 0, 1]}


def boosting():
    """AdaBoost after 1, 2, 3, 6, 10 and 150 rounds"""
    rows = table("boosting_points")
    X, t = rows[["x1", "x2"]], rows["t"]
    model = mx.AdaBoostClassifier(n_estimators=150).fit(X, t)
    for ax, m in zip(panels(2, 3, (3, 3)).flat, [1, 2, 3, 6, 10, 150], strict=True):
        mx.plot.boosting_round(model, X, t, m, limits=((-1.53, 2.6), (-2.82, 2.11)), ax=ax)
        ax.set(xticks=[-1, 0, 1, 2], yticks=[-2, 0, 2])
        ax.get_legend().set_visible(m == 3)


def classification_losses():
    """Four losses for classification"""
    losses("classification", [-2, -1, 0, 1, 2])


def regression_losses():
    """Squared and absolute error"""
    losses("regression", [-1, 0, 1])


def regions():
    """The five regions of a tree"""
    model, X = five_leaves()
    ax = mx.plot.partition(model, X, limits=((0, 1), (0, 1)), ax=panels(size=(4, 4)))
    ax.collections[-1].set(color=GREEN, linewidth=2)
    for axis, cuts in ((ax.xaxis, [0.4, 0.8]), (ax.yaxis, [0.3, 0.7])):
        axis.set_ticks(cuts, [THETAS[cut] for cut in cuts])
    arrows(ax)


def diagram():
    """The same tree as a diagram"""
    model, ax = five_leaves()[0], panels(size=(5.5, 3.6))
    tree, leaves = model.tree_, np.flatnonzero(model.tree_.is_leaf)

    def draw(node):
        """Draw a subtree. Returns where its root stands, and the places of its leaves."""
        if tree.is_leaf[node]:
            place = np.searchsorted(leaves, node)
            ax.text(place, -3.4, model.classes_[tree.value[node].argmax()], ha="center")
            return (place, -3), [place]
        (left, first), (right, rest) = draw(node + 1), draw(tree.children_right[node])
        here = np.mean(first + rest), -tree.depth[node]
        ax.plot(*np.transpose([left, here, right]), "o-", color=GREEN, markersize=12)
        above = here[0] >= 2 and tree.depth[node] < 2  # caption the branch with room beside it
        theta = THETAS[round(tree.threshold[node], 6)]
        caption = f"  x{tree.feature[node] + 1} {'>' if above else '≤'} {theta}  "
        middle = np.mean([here, right if above else left], axis=0)
        ax.text(*middle, caption, ha="left" if above else "right", va="bottom")
        return here, first + rest

    draw(0)
    ax.set(xlim=(-0.6, 4.6), ylim=(-3.6, 0.3))
    ax.set_axis_off()


def two_lines():
    """EM for a mixture of two lines, at iterations 0, 30 and 50"""
    rows, ends = table("two_lines"), np.array([-1, 1])
    for (top, bottom), updates in zip(panels(2, 3, (3, 2.7)).T, [0, 30, 50], strict=True):
        model = em(rows, updates)
        intercept, slope = model.intercept_, model.coef_[:, 0]
        red = model.responsibilities(rows[["x"]], rows["t"])[:, 1]
        top.scatter(rows["x"], rows["t"], facecolor="none", edgecolor=GREEN)
        for k in range(2):
            top.plot(ends, intercept[k] + slope[k] * ends, color=mx.plot.color(k))
        top.set(title=f"iteration {updates}", xlabel="x", ylabel="t", **WINDOW)
        bottom.vlines(rows["x"], 0, red, RED, linewidth=3)
        bottom.vlines(rows["x"], red, 1, BLUE, linewidth=3)
        bottom.plot(rows["x"], red, "k_")
        bottom.set(xlim=WINDOW["xlim"], xticks=[-1, 0, 1], xlabel="x", ylabel="responsibility")


def densities():
    """The predictive density of the two lines, and of one"""
    rows = table("two_lines")
    X, t = rows[["x"]], rows["t"]
    for ax, model in zip(
        panels(1, 2), [em(rows, 50), mx.MixtureRegressor().fit(X, t)], strict=True
    ):
        mx.plot.predictive_density(model, X, t, ax=ax).set(**WINDOW)
        ax.collections[-1].set(facecolor="none", edgecolor=GREEN, linewidth=1.2, sizes=[30])
        ax.lines[-1].set_color(RED)
        ax.set_title(f"log-likelihood {model.log_likelihood_:.1f}", loc="left", size="medium")


def logistic():
    """The truth, one logistic regression, and a mixture of two"""
    rows, side = table("four_clusters"), np.linspace(-3, 3, 200)
    X, t = rows[["x1", "x2"]], rows["t"]
    x1, x2 = np.meshgrid(side, side)
    grid = pd.DataFrame({"x1": x1.ravel(), "x2": x2.ravel()})
    upright = {"intercept": [1, 1], "coef": [[1, 0], [-1, 0]]}
    models = {
        "the truth": None,
        "one regression": mx.MixtureClassifier(1, penalty=0).fit(X, t),
        "a mixture of two": mx.MixtureClassifier(2, penalty=0, init=upright).fit(X, t),
    }
    for ax, (title, model) in zip(panels(1, 3, (3.2, 3.4)), models.items(), strict=True):
        if model is None:
            p = np.cosh(6 * x2) / (np.cosh(6 * x1) + np.cosh(6 * x2))
        else:
            p = model.predict_proba(grid)[:, 1].reshape(x1.shape)
            for own in model.predict_components(grid).T:
                ax.contour(x1, x2, own.reshape(x1.shape), [0.5], colors="black", linewidths=1)
        shade = np.dstack([1 - p / 2, np.full_like(p, 0.5), 0.5 + p / 2])
        ax.imshow(shade, extent=(-3, 3, -3, 3), origin="lower")
        ax.scatter(X["x1"], X["x2"], 8, facecolor="none", edgecolor=np.where(t, "blue", "darkred"))
        ax.set(title=title, xlabel="x1", ylabel="x2", xlim=(-3, 3), ylim=(-3, 3))


def losses(kind, ticks):
    ax = mx.plot.losses(kind, ax=panels())
    names = [text.get_text() for text in ax.get_legend().get_texts()]
    below = {"loc": "upper center", "bbox_to_anchor": (0.5, -0.16), "frameon": False}
    ax.legend(list(ax.lines), names, ncols=2, **below)
    ax.set(xlim=(-2.15, 2.15), xticks=ticks, yticks=[], xlabel=f"z = {ax.get_xlabel()}", ylabel="")
    ax.set_title("E(z)", size="medium")
    arrows(ax)


def arrows(ax):
    """Axes that cross at the origin, and end in arrows."""
    ax.spines[["left", "bottom"]].set(position="zero", color="black")
    ax.plot(1, 0, ">k", transform=ax.get_yaxis_transform(), clip_on=False)
    ax.plot(0, 1, "^k", transform=ax.get_xaxis_transform(), clip_on=False)


def five_leaves():
    """A tree that is grown on a grid of points, each labelled with its region."""
    x1, x2 = (np.mgrid[:20, :20].reshape(2, -1) + 0.5) / 20
    inside = [(x1 < 0.4) & (x2 < 0.3), x1 < 0.4, x2 > 0.7, x1 < 0.8]
    X = pd.DataFrame({"x1": x1, "x2": x2})
    return mx.DecisionTreeClassifier().fit(X, np.select(inside, list("ABEC"), "D")), X


def em(rows, updates):
    """Exactly so many plain updates, from the book's start."""
    start = START | {"sigma": rows["t"].std()}
    plain = {"init": start, "max_iter": updates, "tol": 0, "accelerate": False}
    with warnings.catch_warnings(action="ignore", category=mx.FitWarning):  # stopped on purpose
        return mx.MixtureRegressor(2, variance="shared", **plain).fit(rows[["x"]], rows["t"])


FIGURES = {
    "14.2": boosting,
    "14.3": classification_losses,
    "14.4": regression_losses,
    "14.5": regions,
    "14.6": diagram,
    "14.8": two_lines,
    "14.9": densities,
    "14.10": logistic,
}

if __name__ == "__main__":
    parser = options(__doc__)
    choices = [*FIGURES, "all", "list"]
    parser.add_argument("figure", nargs="?", default="all", choices=choices)
    arguments = parser.parse_args()
    for number, draw in FIGURES.items():
        if arguments.figure == "list":
            print(f"{number:6} {draw.__doc__}")
        elif arguments.figure in (number, "all"):
            draw()
            save(arguments.out, f"bishop-{number}")
