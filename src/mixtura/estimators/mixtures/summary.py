"""A fitted mixture in words and tables."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, logit, stdtrit

from mixtura._text import counted, listing
from mixtura.em.fit import Fit
from mixtura.em.model import Model, Pair
from mixtura.estimators.summary import Summary
from mixtura.families.allowance import Allowance
from mixtura.families.base import Term
from mixtura.families.gaps.inputs import gaps_sentence
from mixtura.findings import Finding, Text

MOST_TOLD = 6  # terms in a sentence
MOST_LINES = 150  # that a summary prints; `parameters` has them all
MISFIT = ["g_squared", "chi_squared", "residual_df"]


def summarise(
    fit: Fit, title: str, components: Sequence[str], criterion: str, level: float
) -> Summary:
    parameters = _parameters(fit, level)
    sentences = [
        *_choice(fit, criterion),
        *components,
        *_gate(fit),
        *_baselines(fit.model),
        *_gaps(fit),
        *fit.model.family.schema_.notes,
        *_search(fit),
    ]
    shown = parameters.head(MOST_LINES)
    if fit.withheld:
        which = "Standard errors" if fit.errors is None else "Some standard errors"
        sentences.append(Text(f"{which} are withheld.", *(Text(" ", why) for why in fit.withheld)))
    heading = f"Estimates, with {100 * level:g}% intervals"
    if fit.errors is None:
        heading, shown = "Estimates", shown[["component", "term", "estimate"]]
    if len(shown) < len(parameters):
        heading += f" (the first {len(shown)} of {len(parameters):,})"
    tables = {heading: shown}
    if len(fit.selection) > 1:
        tables["Candidates"] = _candidates(fit.selection.drop(columns=MISFIT, errors="ignore"))
    if "g_squared" in fit.selection:
        tables["Fit to the table of answers"] = fit.selection[["n_components", *MISFIT]]
    return Summary(title, sentences, fit.findings, tables, parameters)


def of_component(k: int, share: float, words: str) -> Finding:
    return Finding("component", f"Component {k} ({share:.1%}): {words}.", component=k)


def most_telling(terms: list[Term], shares: np.ndarray, k: int) -> list[Term]:
    """The terms that place component k. Of many, first those where it stands out from the rest."""
    sd = {term.column: shares @ term.values for term in terms if term.quantity in ("sd", "scale")}
    places = [term for term in terms if term.locates]

    def distance(term: Term) -> float:
        """In about the standard deviations of one row."""
        mean = shares @ term.values
        variance = {"unit": mean * (1 - mean), "positive": mean}.get(term.support, np.inf)
        spread = sd.get(term.column, np.sqrt(max(variance, 1e-12)))
        return abs(term.values[k] - mean) / spread

    return places if len(places) <= MOST_TOLD else sorted(places, key=distance, reverse=True)


def estimates(
    model: Model, params: Pair, shares: np.ndarray, errors: np.ndarray | None = None
) -> pd.DataFrame:
    """A row for each component and term. `errors` is (terms, K), with the gate's terms first."""
    gate, family = model.terms(params)
    gated, kept = gate[0].quantity != "weight", 1 - model.family.noise_weight(params.components)
    terms = [*gate, *family] + [Term("weight", kept * shares, "unit")] * gated
    missing = np.full(len(shares), np.nan)
    lines: list[Any] = list(zip_longest(terms, () if errors is None else errors, fillvalue=missing))
    end = len(gate) + len(family)
    lines = lines[len(gate) : end] + lines[: len(gate)] + lines[end:]
    reference = range(len(family), len(family) + len(gate) * gated)  # its gate is 0 by definition
    return pd.DataFrame(
        [
            (k, term.name, term.values[k], error[k], term.support)
            for k in range(len(shares))
            for line, (term, error) in enumerate(lines)
            if k or line not in reference
        ],
        columns=["component", "term", "estimate", "std_error", "support"],
    )


@np.errstate(all="ignore")
def _parameters(fit: Fit, level: float) -> pd.DataFrame:
    """With Wald's intervals on the scale where a term has no bounds, widened in a small sample."""
    family, params = fit.model.family, fit.params.components
    table = estimates(fit.model, fit.params, fit.shares, fit.errors)
    line = table.groupby("component").cumcount().to_numpy()  # the family's terms come first
    shape = len(family.terms(params)), len(fit.shares)
    allowance = family.allowance(params, fit.shares * fit.weight, fit.uncertainty)
    df, stretch, shift = (
        np.vstack([np.broadcast_to(own, shape), np.full(shape[1], plain)])[
            np.minimum(line, shape[0]), table["component"]
        ]
        for own, plain in zip(allowance, Allowance(), strict=True)
    )
    value, support = table["estimate"].to_numpy(), table["support"].to_numpy()
    error = table["std_error"].mask(np.isnan(stretch))
    reach = np.array([[-1], [1]]) * stdtrit(df, (1 + level) / 2) * stretch * error.to_numpy()
    positive = value * shift * np.exp(reach / value)
    unit = expit(logit(value) + reach / (value * (1 - value)))
    low, high = np.select(
        [support == "positive", support == "unit"], [positive, unit], value + reach
    )
    return table.drop(columns="support").assign(std_error=error, low=low, high=high)


def _choice(fit: Fit, criterion: str) -> list[str]:
    table = fit.selection
    chosen = table[table["chosen"]].iloc[0]
    rows = counted(fit.n_rows, "row") + (
        "" if fit.weight == fit.n_rows else f" of total weight {fit.weight:,.10g}"
    )
    components, sizes = counted(chosen["n_components"], "component"), table["n_components"].unique()
    if len(table) == 1:
        sentences = [f"Fitted {components} to {rows}."]
    else:
        tried = (
            f"{sizes[0]} to {sizes[-1]}"
            if len(sizes) == sizes[-1] - sizes[0] + 1 > 2
            else listing(sizes)
        )
        sentences = [f"{criterion.upper()} chose {components} for {rows}, out of {tried}."]
        if left_out := int((table["collapsed"] & ~table["chosen"]).sum()):
            sentences.append(
                f"The choice leaves out {counted(left_out, 'candidate')} in which a component "
                "collapsed."
            )
    if fit.n_empty:
        sentences.append(
            f"The count leaves out {counted(fit.n_empty, 'row')} with nothing but gaps."
        )
    sentences.append(
        f"Log-likelihood {chosen['log_likelihood']:.3f} with "
        f"{counted(chosen['n_parameters'], 'parameter')}, {criterion.upper()} "
        f"{chosen[criterion]:.3f}."
    )
    return sentences


def _gate(fit: Fit) -> list[str]:
    if len(fit.shares) == 1 or not (terms := fit.model.gate.input_names):
        return []
    return [
        f"A row's component depends on {listing(terms)}, through a gate whose reference is "
        "component 0."
    ]


def _baselines(model: Model) -> list[str]:
    """The level of each category that has no coefficient, since the others are measured from it."""
    schema = model.family.schema_
    linear = [part for part in (model.gate, model.family) if part.covariates() is not None]
    firsts = [
        f"{schema.names[j]}={levels[0]}"
        for j in sorted({j for part in linear for j in part.columns_})
        if (levels := schema.levels[j]) is not None
    ]
    return [f"Levels are compared with {listing(firsts)}."] if firsts else []


def _gaps(fit: Fit) -> list[str]:
    if (covariates := fit.model.covariates) is None:
        return []
    return gaps_sentence(covariates.inputs.design.schema, covariates.inputs.n_gaps)


def _search(fit: Fit) -> list[str]:
    if fit.n_starts < 2:
        return []
    starts = fit.maxima["starts"]
    return [
        f"Of {fit.n_starts} starts, {starts.sum()} were followed to the end, and {starts.iloc[0]} "
        "of those reached this maximum."
    ]


def _candidates(selection: pd.DataFrame) -> pd.DataFrame:
    dropped = selection.get("dropped", False)
    flags = [selection["chosen"], selection["collapsed"], dropped, ~selection["converged"]]
    note = np.select(flags, ["chosen", "collapsed", "dropped early", "not converged"], "")
    return selection.drop(columns=selection.select_dtypes(bool).columns).assign(note=note)
