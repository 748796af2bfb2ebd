"""A fitted mixture in words and tables."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import expit, logit, ndtri

from mixtura._text import counted, listing
from mixtura.em.fit import Fit
from mixtura.estimators.summary import Summary, number
from mixtura.families.base import Term

MOST_LINES = 150  # that a summary prints; `parameters` has them all


def summarise(
    fit: Fit, title: str, components: Sequence[str], criterion: str, level: float
) -> Summary:
    parameters = parameter_table(fit, level)
    sentences = [*_choice(fit, criterion), *components, *_search(fit)]
    shown = parameters.head(MOST_LINES)
    if fit.withheld:
        which = "Standard errors" if fit.errors is None else "Some standard errors"
        sentences.append(" ".join([f"{which} are withheld.", *fit.withheld]))
    heading = f"Estimates, with {100 * level:g}% intervals"
    if fit.errors is None:
        heading, shown = "Estimates", shown[["component", "term", "estimate"]]
    if len(shown) < len(parameters):
        heading += f" (the first {len(shown)} of {len(parameters):,})"
    tables = {heading: shown}
    if len(fit.selection) > 1:
        tables["Candidates"] = _candidates(fit.selection)
    return Summary(title, sentences, fit.findings, tables, parameters)


def parameter_table(fit: Fit, level: float) -> pd.DataFrame:
    """A row for each component and term."""
    gate, family = fit.model.terms(fit.params)
    terms = [*gate, *family]
    errors = np.full((len(terms), len(fit.shares)), np.nan) if fit.errors is None else fit.errors
    lines = list(zip(terms, errors, strict=True))
    lines = lines[len(gate) :] + lines[: len(gate)]
    if gated := gate[0].name != "weight":
        lines.append((Term("weight", fit.shares, "unit"), np.full(len(fit.shares), np.nan)))
    columns = np.array(
        [[term.values, error, *_interval(term, error, level)] for term, error in lines]
    )
    table = pd.DataFrame(
        columns.transpose(2, 0, 1).reshape(-1, 4), columns=["estimate", "std_error", "low", "high"]
    )
    table.insert(0, "component", np.repeat(np.arange(len(fit.shares)), len(lines)))
    table.insert(1, "term", [term.name for term, _ in lines] * len(fit.shares))
    reference = range(len(family), len(terms) if gated else 0)  # its gate is 0 by definition
    return table.drop(index=reference).reset_index(drop=True)


@np.errstate(all="ignore")
def _interval(term: Term, error: np.ndarray, level: float) -> np.ndarray:
    """Wald's, on the scale where the term has no bounds."""
    values, reach = term.values, np.array([[-1], [1]]) * ndtri((1 + level) / 2) * error
    if term.support == "positive":
        return values * np.exp(reach / values)
    if term.support == "unit":
        return expit(logit(values) + reach / (values * (1 - values)))
    return values + reach


def _choice(fit: Fit, criterion: str) -> list[str]:
    table = fit.selection
    chosen = table[table["chosen"]].iloc[0]
    rows = counted(fit.n_rows, "row") + (
        "" if fit.weight == fit.n_rows else f" of total weight {number(fit.weight)}"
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
        if len(sizes) > 1 and chosen["n_components"] == sizes[-1]:
            sentences.append("That is the largest number tried, so more may fit better.")
        if left_out := int((table["collapsed"] & ~table["chosen"]).sum()):
            sentences.append(
                "Left out of the choice for a collapsed component: "
                f"{counted(left_out, 'candidate')}."
            )
    sentences.append(
        f"Log-likelihood {chosen['log_likelihood']:.3f} with "
        f"{counted(chosen['n_parameters'], 'parameter')}, {criterion.upper()} "
        f"{chosen[criterion]:.3f}."
    )
    return sentences


def _search(fit: Fit) -> list[str]:
    if fit.n_starts < 2:
        return []
    starts = fit.maxima["starts"]
    return [
        f"Of {fit.n_starts} starts, {starts.sum()} were followed to the end, and {starts.iloc[0]} "
        "of those reached this maximum."
    ]


def _candidates(selection: pd.DataFrame) -> pd.DataFrame:
    flags = [selection["chosen"], selection["collapsed"], ~selection["converged"]]
    note = np.select(flags, ["chosen", "collapsed", "not converged"], "")
    return selection.drop(columns=["chosen", "collapsed", "converged"]).assign(note=note)
