"""The plain model that suits a table."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier

import mixtura
from mixtura._text import counted, listing
from mixtura._threads import Workers
from mixtura.data.checks import as_weights
from mixtura.data.dataset import Dataset
from mixtura.data.rows import Rows
from mixtura.data.schema import Schema
from mixtura.estimators.catalog import KINDS, Kind
from mixtura.estimators.protocols import Estimator
from mixtura.families import DENSITIES
from mixtura.families.column_kinds import column_kinds
from mixtura.families.responses import RESPONSES
from mixtura.families.responses.links import LOG
from mixtura.findings import Finding, Setting, Text

MOST_COMPONENTS = 6
UNITS_PER_COMPONENT = 5
MOST_CODES = 6
LEAST_LEAF = 5  # a tree with a leaf for each row is its table, and would be saved as that
# As many rows as a bootstrap holds, but no copies, with which one row could fill a leaf.
DISTINCT_ROWS: dict[str, Any] = {"bootstrap": False, "max_samples": 0.63}
MOST_CODED_CLASSES = 10  # whole numbers with more values than this are taken for a measurement
FAMILY_OF_COLUMNS = {"measured": "gaussian", "binary": "binomial", "count": "poisson"}


def holds_classes(y: pd.Series) -> bool:
    """Whether a target is categories, text, or a few whole numbers."""
    if isinstance(y.dtype, pd.CategoricalDtype):
        return True
    values = pd.Series(y.dropna().unique()).infer_objects()
    if values.dtype.kind in "mM":
        return False
    if values.dtype.kind not in "iuf":
        numbers = pd.to_numeric(values, errors="coerce").notna()
        # Measurements with a stray word: reading them as numbers will point at it.
        return not (len(values) > 2 * MOST_CODED_CLASSES and numbers.mean() > 0.8)
    few = len(values) <= max(2, min(MOST_CODED_CLASSES, len(y) / 2))
    return few and bool((values == values.round()).all())


def family_for(family: str | None, *, trials: bool, exposure: bool) -> str | None:
    """The family that was asked for, or else the plainest that has trials or an exposure."""
    family = family or ("binomial" if trials else "poisson" if exposure else None)
    if exposure and not (family in RESPONSES and RESPONSES[family].link is LOG):
        counts = Setting("family", "poisson")
        raise ValueError(Text("An exposure needs a family with a log link, such as ", counts, "."))
    return family


def kind_for(
    X: pd.DataFrame, y: pd.Series | None, family: str | None = None, sample_weight: Any = None
) -> Kind:
    """The mixture for these columns, or for this target."""
    if y is None:
        if family is None and len(held := _held(X, sample_weight) or {"measured"}) == 1:
            family = FAMILY_OF_COLUMNS.get(held.pop())
        made_for_it = (kind for kind in KINDS.values() if family and kind.family == family)
        return next(made_for_it, KINDS["mixture"])
    is_numeric = y.dtype.kind in "iuf"
    if y.nunique() == 2 and not (is_numeric and family):
        return KINDS["logistic"]
    return KINDS["bayes" if not is_numeric and holds_classes(y) else "regression"]


def new_model(kind: Kind, y: pd.Series | None) -> Estimator:
    """Unfitted, and of the class that suits the target."""
    for_numbers = len(kind.classes) > 1 and y is not None and not holds_classes(y)
    made = getattr(mixtura, kind.classes[for_numbers])
    if kind.member:
        member = KINDS[kind.member]
        for_numbers = not is_classifier(made())
        tree = new_model(member._replace(classes=(member.classes[for_numbers],)), y)
        return made(tree, **DISTINCT_ROWS)
    model = made(None) if kind.wraps else made()
    if "min_samples_leaf" in model.get_params():
        model.set_params(min_samples_leaf=LEAST_LEAF)
    return model


def family_setting(model: Estimator, family: str) -> Any:
    """A family's name as the model's ``family`` takes it, or None where it takes no such thing."""
    settings = model.get_params(deep=False)
    if isinstance(settings.get("family"), str):
        return family if family in RESPONSES else None
    if "family" not in settings or family not in DENSITIES:
        return None
    density = DENSITIES[family]()
    if is_classifier(model) and "alpha" in density.get_params():
        density.set_params(alpha=1.0)  # or one level would rule a class out
    return density


def sizes_for(n_rows: int, sample_weight: Any = None, groups: Any = None) -> tuple[list[int], str]:
    """The numbers of components to try, and a note if they are fewer than usual."""
    weights, n_units = as_weights(sample_weight, n_rows), n_rows
    if groups is not None:
        n_units = len(pd.unique(groups))
    elif weights is not None:
        n_units = int(max(np.count_nonzero(weights), weights.sum()))
    most = int(min(MOST_COMPONENTS, max(2, n_units / UNITS_PER_COMPONENT), n_units))
    units = counted(n_units, "row" if groups is None else "group")
    few = f"With only {units}, no more than {most} components are tried. "
    note = Text(few, Setting("n_components"), " tries more.") if most < MOST_COMPONENTS else ""
    return list(range(1, most + 1)), note


def doubt_about_counts(y: pd.Series) -> list[Finding]:
    """For a target that is about to be taken for a measurement."""
    if y.dtype.kind not in "iu" or y.min() != 0:
        return []
    remedy = Text("If it holds counts, add ", Setting("family", "poisson"), "; if codes of ")
    remedy = Text(remedy, "classes, choose a classifier with ", Setting("model"), ".")
    return [Finding("counts", f"The target {y.name!r} is taken for a measurement.", remedy)]


def doubt_about_codes(X: pd.DataFrame) -> list[Finding]:
    """In a regression, diets 1 to 4 get one slope, as if each were a step up from the last."""
    coded = [
        name
        for name, column in X.select_dtypes("integer").items()
        if column.min() == 1 and 3 <= column.max() <= MOST_CODES
    ]
    taken = f"The numbers 1, 2, 3 ... in {listing(map(repr, coded))} are taken for amounts."
    remedy = Text("For categories, add ", Setting("text", coded), ".")
    return [Finding("codes", taken, remedy)] if coded else []


def holds_answers(X: pd.DataFrame) -> bool:
    """Whether the columns are all categories, ratings or yes and no."""
    return _held(X, None) <= {"categorical", "binary"}


def _held(X: pd.DataFrame, sample_weight: Any) -> set[str]:
    """What the columns that vary hold: "measured", "count", "binary" or "categorical"."""
    schema, values = Schema.learn(X)
    blocks = Rows.of(values, sample_weight).source(Workers(), 1)
    data = Dataset.scan(schema, blocks, {}, allow_nan=True)
    return set(np.array(column_kinds(data))[data.totals.x.varies].tolist())
