"""Which pictures a model gets, what is said under each, and their drawing."""

import io
import warnings
from base64 import b64encode
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import matplotlib.style
from matplotlib.figure import Figure
from sklearn.base import is_classifier

from mixtura import plot
from mixtura.analysis.compare import Comparison
from mixtura.estimators.protocols import (
    AnyMixture,
    AnyTree,
    Boosted,
    Classifier,
    Clusters,
    Estimator,
    Gated,
    Importances,
    Predictive,
    Probabilities,
    Regressions,
    Ridge,
    Thresholded,
    supports,
    unwrapped,
)
from mixtura.plot.rows import Shown
from mixtura.plot.subjects import times

SIZE = (5.4, 3.9)  # inches: small enough that its text can be read on a phone
# Text stays text, so the browser finds a font for any script. The salt makes the bytes repeat.
SETTINGS = {"svg.fonttype": "none", "svg.hashsalt": "mixtura"}
TRAINING = "These are the rows that the model was fitted to, which flatter it."
ROC_TITLE = "Catches against false alarms"
ROC = "Each threshold is a point on a curve, and nearer the top left is better."
ITEMS = "Each component's chance of each answer. Any whiskers are 95% intervals."
TRAJECTORIES = (
    "Each thin line is a subject. A thick one is what is expected of those of its colour."
)

Plan = Iterator[tuple[str, str, Callable[..., Any]]]  # a title, a caption, and what draws it


class Picture(NamedTuple):
    title: str
    caption: str
    svg: str | None  # in base 64


def pictures(
    shown: Shown, X: Any, y: Any, comparison: Comparison | None, vectors: dict[str, Any]
) -> list[Picture]:
    """The most telling first."""
    model = shown.model
    inner = unwrapped(model)

    def on_rows(function: Callable[..., Any], *outcome: Any) -> Callable[..., Any]:
        return partial(function, inner, X, *outcome, **vectors)

    plan = [
        *_comparison(comparison, model),
        *_groups(inner, shown, on_rows, y),
        *_trees(inner, on_rows, y),
        *(_classifier(model, X, y, comparison, vectors) if supports(model, Classifier) else ()),
        *(_regressor(inner, shown, on_rows, y) if y is not None else ()),
        *_search(inner),
    ]
    return [drawn(*each) for each in plan]


def drawn(
    title: str, caption: str, function: Callable[..., Any], size: tuple[float, float] = SIZE
) -> Picture:
    file = io.BytesIO()
    try:
        with matplotlib.style.context(["default", SETTINGS]), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not")
            figure = Figure(size, layout="constrained")
            function(ax=figure.subplots())
            figure.savefig(file, format="svg", dpi=200, metadata={"Date": None, "Creator": None})
    except ValueError as error:  # a picture that does not suit these rows must not cost the page
        return Picture(title, f"This could not be drawn. {error}", None)
    return Picture(title, caption, b64encode(file.getvalue()).decode())


def _comparison(comparison: Comparison | None, model: Estimator) -> Plan:
    if comparison is None:
        return
    yield (
        "The models, ranked",
        "A diamond is a model's mean score on rows that it had not seen, and the dots are the "
        "folds. The baseline ignores the inputs.",
        partial(plot.scores, comparison),
    )
    if comparison.classes is not None and len(comparison.classes) == 2:
        chosen = model if supports(model, Thresholded) and model.choice_ else None
        yield ROC_TITLE, ROC, partial(plot.roc, comparison, chosen=chosen)


def _groups(model: Estimator, shown: Shown, on_rows: Callable[..., Any], y: Any) -> Plan:
    if not supports(model, AnyMixture):
        return
    several, width = model.n_components_ > 1, len(shown.varying())
    if supports(model, Regressions):
        subjects = None if is_classifier(model) else shown.vectors.get("groups")
        if subjects is not None and times(shown, subjects).any():
            yield "The trajectories", TRAJECTORIES, on_rows(plot.trajectories, y)
        if not (is_classifier(model) and len(shown.labels) > 2):
            yield (
                "The regressions",
                "Each line is a component, and each row has the colour of its likeliest one.",
                on_rows(plot.lines, y),
            )
        if width > 1 and not is_classifier(model):
            yield (
                "The columns together",
                "Each row against the prediction of its likeliest component, from every column.",
                on_rows(plot.predictions, y),
            )
    else:
        if several and supports(model, Clusters) and _has_items(model):
            yield "The item probabilities", ITEMS, partial(plot.items, model)
        yield from _clusters(shown, on_rows, several, width)
    if several and supports(model, Gated):
        yield (
            "The gate",
            "Which component to expect from the gate's columns alone. Ticks mark the rows.",
            on_rows(plot.gate),
        )
    if several:
        yield (
            "How sure the memberships are",
            "Each row is a thin bar, shared out among the components. Solid blocks are rows that "
            "clearly belong, and slopes are rows in doubt.",
            on_rows(plot.memberships, y),
        )


def _has_items(model: Clusters) -> bool:
    with suppress(ValueError):
        return len(model.item_probabilities()) > model.n_components_
    return False


def _clusters(shown: Shown, on_rows: Callable[..., Any], several: bool, width: int) -> Plan:
    caption = (
        "The rows, and the distribution that was fitted to them."
        if width == 1
        else "Each row has the colour of its likeliest component. Any ellipses hold 50% and 95% "
        "of a component."
    )
    views = [("The groups" if several else "The rows", caption, on_rows(plot.clusters))]
    if several and width > 1:
        profile = (
            "What sets the groups apart",
            "Each component's average in each column, with the most telling first.",
            on_rows(plot.profiles),
        )
        # A scatter of two yes-or-no answers says little.
        coarse = all(
            shown.is_whole(j) and len(set(shown.values[:500, j])) < 8 for j in shown.varying()
        )
        views = [profile, *views] if coarse else [*views, profile][: width - 1]
    yield from views
    if several and width > 2:
        yield (
            "The columns together",
            "The rows, seen from the side on which the components lie farthest apart.",
            on_rows(plot.projection),
        )


def _trees(model: Estimator, on_rows: Callable[..., Any], y: Any) -> Plan:
    if supports(model, AnyTree):
        yield (
            "The tree",
            "Start at the top, and go left where the answer is yes.",
            partial(plot.tree, model),
        )
        yield (
            "Its regions",
            "How the tree cuts up the columns that matter most.",
            on_rows(plot.partition, y),
        )
        if model.tree_.n_leaves > 1 or model.cv_results_ is not None:
            yield (
                "Pruning",
                "The error of the best tree of each size.",
                partial(plot.pruning_path, model),
            )
    if supports(model, Importances) and len(model.schema_) > 1 and model.feature_importances_.any():
        yield (
            "The columns that matter",
            "How much the splits on each column improved the fit. That is no proof of a cause.",
            partial(plot.importances, model),
        )
    if supports(model, Boosted) and model.estimators_:
        yield (
            "Boosting",
            "Each round adds a member that attends to the rows that were still wrong.",
            partial(plot.boosting_history, model),
        )


def _classifier(
    model: Classifier, X: Any, y: Any, comparison: Comparison | None, vectors: dict[str, Any]
) -> Plan:
    if supports(model, Probabilities) and not supports(model, AnyTree):
        yield (
            "Where each class is likely",
            "The model's probabilities, in the columns that tell the classes apart best.",
            partial(plot.probability_surface, model, X, y, **vectors),
        )
    if comparison is None:
        if supports(model, Thresholded) and model.roc_ is not None:
            yield ROC_TITLE, ROC, partial(plot.roc, model)
        else:
            yield ROC_TITLE, f"{ROC} {TRAINING}", partial(plot.roc, model, X, y, **vectors)
    yield (
        "Right and wrong",
        f"The share of each class that gets each label. {TRAINING}",
        partial(plot.confusion, model, X, y, **vectors),
    )


def _regressor(model: Estimator, shown: Shown, on_rows: Callable[..., Any], y: Any) -> Plan:
    if is_classifier(model) or supports(model, Clusters):
        return
    if supports(model, Regressions):
        yield (
            "What to expect",
            f"The darker the shade, the likelier that value of {shown.target}.",
            on_rows(plot.predictive_density, y),
        )
    if supports(model, Predictive):
        yield (
            "Predictive intervals",
            f"About 95% of the rows should lie inside, or more for counts. {TRAINING}",
            on_rows(plot.intervals, y),
        )
    else:
        yield (
            "Predictions",
            f"A row on the line is predicted exactly. {TRAINING}",
            on_rows(plot.predictions, y),
        )
    if supports(model, Ridge):
        yield (
            "The coefficients",
            "With 95% intervals, the clearest first. Each is in the units of its own column.",
            partial(plot.coefficients, model),
        )


def _search(model: Estimator) -> Plan:
    if supports(model, Ridge):
        yield (
            "The evidence for each penalty",
            "A larger penalty pulls the coefficients toward 0. Higher evidence is better.",
            partial(plot.evidence, model),
        )
        if "cv_mse" in model.curves_:
            yield (
                "The error of each penalty",
                "On held-out rows, give or take a standard error.",
                partial(plot.cross_validation, model),
            )
    if not supports(model, AnyMixture):
        return
    if len(model.selection_) > 1:
        yield (
            "How many groups",
            f"{model.criterion.upper()} rewards a close fit and charges for each parameter.",
            partial(plot.criterion, model),
        )
    if model.n_components_ > 1:
        yield (
            "Convergence",
            "The fit improves step by step. A level end means that it reached a maximum.",
            partial(plot.convergence, model),
        )
