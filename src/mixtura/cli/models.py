"""Giving an estimator the flags."""

import ast
from collections.abc import Iterable
from typing import Any

import pandas as pd
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from mixtura._text import suggestion
from mixtura.cli import console
from mixtura.cli.inputs import ModelInputs
from mixtura.cli.options import ModelFlags, RunFlags
from mixtura.cli.wording import flag_of
from mixtura.estimators import choice
from mixtura.estimators.catalog import KINDS, kind_named
from mixtura.estimators.protocols import Estimator, HiddenClasses, Searches, supports

WORDS = {"true": True, "false": False, "none": None}
# By a flag, or by --set.
EITHER_WAY = "n_components", "n_trials", "positive", "random_effects", "bootstrap_test"


def build(
    flags: ModelFlags, inputs: ModelInputs, run: RunFlags
) -> tuple[Estimator, dict[str, Any]]:
    """The estimator and the vectors for its `fit`. A flag that it has no use for is an error."""
    settings, vectors, y = _parse_settings(flags.settings), dict(inputs.vectors), inputs.y
    n_trials, has_exposure = inputs.origin.n_trials, "exposure" in inputs.origin.roles
    has_trials = "trials" in vectors or n_trials or "n_trials" in settings
    family = choice.family_for(flags.family, trials=bool(has_trials), exposure=has_exposure)
    if has_exposure and y is None:
        raise ValueError("--exposure is for a --target of counts.")
    kind = flags.model or choice.kind_for(inputs.X, y, family, vectors.get("sample_weight"))
    if inputs.formula is not None and not flags.model and kind != KINDS["regression"]:
        kind = KINDS["logistic"]
    model = choice.new_model(kind, y)
    _check_target(model, y, supervised=kind.wraps or get_tags(model).target_tags.required)
    is_guessed = not (flags.model or family or inputs.formula)
    if is_guessed and y is not None and kind == KINDS["regression"]:
        console.note(*choice.doubt_about_counts(y))

    own: dict[str, Any] = dict(inputs.lists)
    if "random_effects" in own:
        own["random_effects"] = own["random_effects"] or True
    if flags.bootstrap_test:
        own["bootstrap_test"] = flags.bootstrap_test
    if inputs.formula is not None:
        own["formula"] = inputs.formula
    if "columns" not in model.get_params():
        own.pop("columns", None)  # the table holds no others
    if family and (chosen := choice.family_setting(model, family)) is not None:
        own["family"] = chosen
    elif flags.family not in (None, kind.family):
        raise _misplaced(f"--family {family}", model)
    if supports(model, Searches) and (flags.sizes or "n_components" not in settings):
        own["n_components"] = flags.sizes or _default_sizes(inputs)
    elif flags.sizes:
        raise _misplaced("-k", model)
    for name in own.keys() - model.get_params().keys():
        raise _misplaced(flag_of(name), model)
    known = model.set_params(**own).get_params()
    if n_trials and (key := _shallowest("n_trials", known)):
        own[key] = n_trials
    elif n_trials:
        vectors["trials"] = n_trials
    spelled = {"trials": n_trials and "--n-trials", "offset": has_exposure and "--exposure"}
    for name in vectors:
        if not has_fit_parameter(model, name):
            raise _misplaced(spelled.get(name) or flag_of(name), model)
    for name in own.keys() & settings.keys():
        raise ValueError(f"--set {name} repeats what another flag says. Keep one.")
    if inputs.outcomes and not supports(model, HiddenClasses):
        raise _misplaced("--outcome", model)
    if run.impute and y is not None:
        raise ValueError("--impute needs a model of all the columns. Leave out --target.")
    _apply(model.set_params(**own), settings, y)
    if kind.wraps and model.get_params()["estimator"] is None:
        raise ValueError("A threshold needs a classifier, such as --set estimator=lda.")
    set_for_run(model, random_state=run.seed, n_jobs=run.jobs, verbose=not run.quiet)
    return model, vectors


def set_for_run(model: Estimator, **settings: object) -> None:
    """Give each setting to the model, or else to the member that has it."""
    known = model.get_params()
    names = {name: _shallowest(name, known) for name in settings}
    model.set_params(**{key: settings[name] for name, key in names.items() if key})


def _shallowest(name: str, known: Iterable[str]) -> str | None:
    return min((key for key in known if key.split("__")[-1] == name), key=len, default=None)


def _default_sizes(inputs: ModelInputs) -> list[int]:
    weights, groups = map(inputs.vectors.get, ("sample_weight", "groups"))
    sizes, note = choice.sizes_for(len(inputs.X), weights, groups)
    console.note(note)
    return sizes


def _check_target(model: Estimator, y: pd.Series | None, *, supervised: bool) -> None:
    name = type(model).__name__
    if y is None and supervised:
        raise ValueError(f"{name} needs a column to explain. Name it in --target.")
    if y is not None and not supervised:
        raise ValueError(
            f"{name} takes no --target. To keep a column out of the clusters, use --exclude."
        )


def _misplaced(flag: object, model: Estimator) -> ValueError:
    return ValueError(f"{flag} does not apply to {type(model).__name__}.")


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


def _apply(model: Estimator, settings: dict[str, Any], y: pd.Series | None) -> None:
    """A member comes before its own settings, as ``estimator`` before ``estimator__max_depth``."""
    for name in sorted(settings, key=lambda name: name.count("__")):
        value, known = settings[name], model.get_params()
        if name not in known:
            if name.startswith("estimator__") and known.get("estimator", True) is None:
                raise ValueError(f"--set {name} needs a member, such as --set estimator=tree.")
            advice = suggestion(name, [setting for setting in known if not flag_of(setting)])
            raise ValueError(f"{type(model).__name__} has no setting {name!r}. {advice}")
        if name not in EITHER_WAY and (flag := flag_of(name)):
            raise ValueError(f"Use {flag} in place of --set {name}.")
        if name.split("__")[-1] == "estimator" and value is not None:
            value = choice.new_model(kind_named(str(value)), y)
        model.set_params(**{name: value})
