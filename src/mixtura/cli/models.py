"""Choosing an estimator for a table, and giving it the flags."""

import ast
import shlex
from collections.abc import Iterable
from typing import Any

import pandas as pd
from sklearn.utils.validation import has_fit_parameter

import mixtura as mx
from mixtura._text import counted, listing, suggestion
from mixtura.cli import console
from mixtura.cli.inputs import Inputs
from mixtura.cli.names import OWN_FLAGS, classes_named
from mixtura.cli.options import Run, Wanted
from mixtura.estimators.mixtures.base import BaseMixture
from mixtura.estimators.mixtures.density import DensityMixture

MOST_COMPONENTS = 6
UNITS_PER_COMPONENT = 5

BY_FAMILY = {
    "gaussian": "GaussianMixture",
    "binomial": "BinomialMixture",
    "poisson": "PoissonMixture",
}
BY_KIND = {"measured": "gaussian", "binary": "binomial", "count": "poisson"}
MOST_CODES = 6
# Models are told apart by name here, since to touch a class is to import it.
THRESHOLDED = "ThresholdedClassifier"
LINEAR = ("MixtureRegressor", "MixtureClassifier", "BayesianRidge")
WORDS = {"true": True, "false": False, "none": None}


def build(wanted: Wanted, inputs: Inputs, run: Run) -> tuple[Any, dict[str, Any]]:
    """The estimator and the vectors for its `fit`. A flag that it has no use for is an error."""
    settings = _parse_settings(wanted.settings)
    has_trials = "trials" in inputs.vectors or bool(inputs.origin.n_trials)
    has_exposure = "exposure" in inputs.origin.roles
    family = wanted.family or ("binomial" if has_trials else "poisson" if has_exposure else None)
    if has_exposure and (family != "poisson" or inputs.y is None):
        raise ValueError("--exposure is for a --target of counts, with --family poisson.")
    implied = family or ("binomial" if "n_trials" in settings else None)
    model = _new(wanted.model or [_default_model(inputs, implied)], inputs.y)
    _check_target(model, inputs.y)

    flags = _list_settings(model, inputs)
    if (setting := _family_setting(model, family, inputs.origin.n_trials)) is not None:
        flags |= setting
    elif wanted.family:
        raise ValueError(f"--family {family} does not apply to {type(model).__name__}.")
    if isinstance(model, BaseMixture) or type(model).__name__ == "BayesClassifier":
        if wanted.sizes or "n_components" not in settings:
            flags["n_components"] = wanted.sizes or _default_sizes(inputs)
    elif wanted.sizes:
        raise _misplaced("-k", model, "mixtures and BayesClassifier")
    vectors = dict(inputs.vectors)
    if n_trials := inputs.origin.n_trials:
        if isinstance(model, mx.BinomialMixture):
            flags["n_trials"] = n_trials
        elif not isinstance(flags.get("family"), mx.families.Binomial):
            vectors["trials"] = n_trials
    _check_vectors(model, vectors, family, has_exposure)
    for name in flags.keys() & settings.keys():
        raise ValueError(f"--set {name} repeats what another flag says. Keep one.")
    model.set_params(**flags)
    _apply(model, settings, inputs.y)

    shared = {"random_state": run.seed, "n_jobs": run.jobs, "verbose": not run.quiet}
    own = model.estimator if type(model).__name__ == THRESHOLDED else model
    if own is None:
        raise ValueError("A threshold needs a classifier, such as --set estimator=lda.")
    own.set_params(**{name: shared[name] for name in shared.keys() & own.get_params().keys()})
    if type(model).__name__ in LINEAR:
        _note_codes(inputs.X)
    return model, vectors


def holds_labels(y: pd.Series) -> bool:
    from mixtura.analysis.compare_folds import holds_classes  # it loads the trees and the folds

    return isinstance(y.dtype, pd.CategoricalDtype) or holds_classes(y)


def _new(classes: list[str], y: pd.Series | None) -> Any:
    name = classes[0] if len(classes) == 1 or y is None or holds_labels(y) else classes[-1]
    return getattr(mx, name)(None) if name == THRESHOLDED else getattr(mx, name)()


def _default_model(inputs: Inputs, family: str | None) -> str:
    """The mixture that suits the table."""
    y = inputs.y
    if y is None:
        if family is None and len(kinds := inputs.kinds() or {"measured"}) == 1:
            family = BY_KIND.get(kinds.pop())
        return BY_FAMILY.get(family or "", "Mixture")
    is_numeric = y.dtype.kind in "iuf"
    if y.nunique() == 2 and not (is_numeric and family):
        return "MixtureClassifier"
    if not is_numeric and holds_labels(y):
        return "BayesClassifier"
    if family is None and y.dtype.kind in "iu" and y.min() == 0:
        console.note(
            f"The target {y.name!r} is taken for a measurement. If it holds counts, add "
            "--family poisson; if codes of classes, choose a classifier with --model."
        )
    return "MixtureRegressor"


def _note_codes(X: pd.DataFrame) -> None:
    """Diets 1 to 4 get one slope, as if each were a step up from the last."""
    coded = [
        name
        for name, column in X.select_dtypes("integer").items()
        if column.min() == 1 and 3 <= column.max() <= MOST_CODES
    ]
    if coded:
        console.note(
            f"The numbers 1, 2, 3 ... in {listing(map(repr, coded))} are taken for amounts. "
            f"For categories, add {listing(f'--text {shlex.quote(name)}' for name in coded)}."
        )


def _default_sizes(inputs: Inputs) -> list[int]:
    n_units = inputs.n_units()
    most = int(min(MOST_COMPONENTS, max(2, n_units / UNITS_PER_COMPONENT), n_units))
    if most < MOST_COMPONENTS:
        units = counted(n_units, "group" if "groups" in inputs.vectors else "row")
        console.note(f"With only {units}, no more than {most} components are tried. -k tries more.")
    return list(range(1, most + 1))


def _check_target(model: Any, y: pd.Series | None) -> None:
    supervised = not isinstance(model, DensityMixture)
    if y is None and supervised:
        raise ValueError(f"{type(model).__name__} needs a column to explain. Name it in --target.")
    if y is not None and not supervised:
        raise ValueError(
            f"{type(model).__name__} takes no --target. To keep a column out of the clusters, "
            "use --exclude."
        )


def _family_setting(model: Any, family: str | None, n_trials: int | None) -> dict[str, Any] | None:
    """None where the model cannot have that family."""
    name = type(model).__name__
    if family is None or (family == "binomial" and name == "MixtureClassifier"):
        return {}
    if name == BY_FAMILY.get(family):
        return {}
    if name == "MixtureRegressor" and family in BY_FAMILY:
        return {"family": family}
    if name in ("Mixture", "BayesClassifier"):
        chosen = getattr(mx.families, family.title())()
        if name == "BayesClassifier" and "alpha" in chosen.get_params():
            chosen.set_params(alpha=1.0)  # or one level would rule a class out
        if family == "binomial":
            chosen.set_params(n_trials=n_trials or 1)
        return {"family": chosen}
    return None


def _list_settings(model: Any, inputs: Inputs) -> dict[str, Any]:
    if "gate" in model.get_params(deep=False):
        return dict(inputs.lists)
    for flag in inputs.lists.keys() - {"columns"}:
        raise _misplaced(f"--{flag}", model, "mixtures of regressions, which need --target")
    return {}


def _check_vectors(
    model: Any, vectors: dict[str, Any], family: str | None, has_exposure: bool
) -> None:
    takers = {
        "trials": "BinomialMixture and binomial regressions",
        "offset": "mixtures of regressions",
        "groups": "mixtures",
    }
    for flag, models in takers.items():
        if flag in vectors and not has_fit_parameter(model, flag):
            spelled = "--n-trials" if isinstance(vectors[flag], int) else f"--{flag}"
            spelled = "--exposure" if flag == "offset" and has_exposure else spelled
            raise _misplaced(spelled, model, models)
    if "trials" in vectors and family != "binomial":
        raise ValueError(f"Trials belong to --family binomial, not to {family}.")


def _misplaced(flag: str, model: Any, models: str) -> ValueError:
    return ValueError(f"{flag} does not apply to {type(model).__name__}. It is for {models}.")


def _parse_settings(texts: Iterable[str]) -> dict[str, Any]:
    settings = {}
    for text in texts:
        name, equals, value = (part.strip() for part in text.partition("="))
        if not (name and equals):
            raise ValueError(f"--set takes NAME=VALUE, such as max_iter=500, not {text!r}.")
        settings[name.replace("-", "_").replace(".", "__")] = _value(value)
    return settings


def _value(text: str) -> Any:
    """A Python literal; or else a word, or words with commas between."""
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError, RecursionError):
        words = [WORDS.get(word.strip().lower(), word.strip()) for word in text.split(",")]
        return words if len(words) > 1 else words[0]


def _apply(model: Any, settings: dict[str, Any], y: pd.Series | None) -> None:
    """A member comes before its own settings, as ``estimator`` before ``estimator__max_depth``."""
    for name in sorted(settings, key=lambda name: name.count("__")):
        value, known = settings[name], model.get_params()
        if name not in known:
            if name.startswith("estimator__") and known.get("estimator", True) is None:
                raise ValueError(f"--set {name} needs a member, such as --set estimator=tree.")
            free = [setting for setting in known if setting not in OWN_FLAGS]
            advice = suggestion(name, free)
            raise ValueError(f"{type(model).__name__} has no setting {name!r}. {advice}")
        if name in OWN_FLAGS:
            raise ValueError(f"Use {OWN_FLAGS[name]} in place of --set {name}.")
        if name.split("__")[-1] == "estimator" and value is not None:
            value = _new(classes_named(str(value)), y)
        model.set_params(**{name: value})
