"""The opening sentences, for a reader who has never heard of the model."""

import numpy as np
from sklearn.base import is_classifier
from sklearn.metrics import r2_score

from mixtura._text import listing
from mixtura.estimators.finder.figures import percent
from mixtura.estimators.protocols import AnyMixture, Regressions, supports
from mixtura.estimators.summary import number
from mixtura.plot.rows import Shown

SURE = 0.9
FLATTERED = "Those are the rows that it was fitted to, so expect less on new ones."


def overview(shown: Shown) -> list[str]:
    model = shown.model
    if supports(model, AnyMixture):
        return _groups(model, shown) + (_accuracy(shown) if is_classifier(model) else [])
    return _accuracy(shown) if is_classifier(model) else _error(shown)


def _groups(model: AnyMixture, shown: Shown) -> list[str]:
    size, tried = model.n_components_, model.selection_
    searched, larger = tried["n_components"].nunique() > 1, tried[tried["n_components"] > size]
    if size == 1 and searched and larger["collapsed"].all():
        return ["Hidden groups could not be looked for: every fit with more than one collapsed."]
    if size == 1:
        return [
            "No hidden groups were found: a single one describes the rows best."
            if searched
            else "The rows were modelled as a single group, as asked."
        ]
    shares = shown.responsibilities()
    sizes = listing(map(percent, model.weights_))
    units = "subjects" if model.n_subjects_ else "rows"
    how = (
        f"The {units} fall into {size} groups"
        if searched
        else f"As asked, the {units} were split into {size} groups"
    )
    sentences = [f"{how}, which hold {sizes} of them."]
    has_rival = larger.empty or any(each.kind == "passed_over" for each in model.diagnostics_)
    if searched and larger["collapsed"].all() and has_rival:
        why = "no more were tried" if larger.empty else "every fit with more collapsed"
        sentences.append(f"There may be more, since {why}.")
    if supports(model, Regressions):
        sentences.append(f"Each has its own regression for {shown.target}.")
    elif len(shown.varying()) > 2:
        names = (shown.schema.names[j] for j in shown.choose(None, 2, shown.separation(shares)))
        sentences.append(f"They differ most in {listing(names)}.")
    sure = np.average(shares.max(axis=1) >= SURE, weights=shown.weights)
    sentences.append(
        f"For {percent(sure)} of the rows, one group has a probability of at least "
        f"{SURE:.0%}. Below, the groups are called components, and are numbered from 0."
    )
    return sentences


def _accuracy(shown: Shown) -> list[str]:
    actual = shown.classes()
    right = np.average(shown.ask(shown.model.predict) == shown.y, weights=shown.weights)
    commonest = np.bincount(actual + 1, shown.counts).max() / shown.counts.sum()
    return [
        f"The model gets {shown.target} right in {percent(right)} of the rows, against "
        f"{percent(commonest)} for always naming the commonest class.",
        FLATTERED,
    ]


def _error(shown: Shown) -> list[str]:
    observed, predicted = shown.observed, shown.ask(shown.model.predict)
    error = np.sqrt(np.average((observed - predicted) ** 2, weights=shown.weights))
    if not np.ptp(observed):
        return [f"Every row has the same {shown.target}."]
    share = max(0.0, r2_score(observed, predicted, sample_weight=shown.weights))
    return [
        f"The model accounts for {percent(share)} of the variance of {shown.target}, and its "
        f"root mean squared error is {number(error)}.",
        FLATTERED,
    ]
