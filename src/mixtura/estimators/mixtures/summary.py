"""A fitted mixture in words and tables."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, fdtrc, logit, stdtr, stdtrit

from mixtura._text import counted, listing
from mixtura.data.survey import SURVEY
from mixtura.em.fit import Fit
from mixtura.em.model import Model, Pair
from mixtura.estimators.summary import Summary, abridged
from mixtura.families.allowance import Allowance
from mixtura.families.base import Term
from mixtura.families.gaps.inputs import gaps_sentence
from mixtura.findings import Finding, Text

MOST_TOLD = 6  # terms in a sentence
MISFIT = ["g_squared", "chi_squared", "residual_df"]


@dataclass(frozen=True, repr=False, eq=False)
class MixtureSummary(Summary):
    """A `Summary` whose ``parameters`` have a ``p_value`` against 0, where 0 is no boundary.

    Attributes
    ----------
    differences : DataFrame
        For each ``term``, Wald's test that all the components have the same value.
    """

    differences: pd.DataFrame = field(default_factory=pd.DataFrame)


def summarise(
    fit: Fit, title: str, components: Sequence[str], criterion: str, level: float
) -> MixtureSummary:
    allowance = _allowance(fit)
    parameters, differences = _parameters(fit, allowance, level), _differences(fit, allowance)
    items = item_lines(fit, parameters)
    sentences = [
        *_choice(fit, criterion),
        *components,
        *_gate(fit),
        *_baselines(fit.model),
        *_gaps(fit),
        *fit.model.family.schema_.notes,
        *_search(fit),
    ]
    if fit.withheld:
        which = "Standard errors" if fit.errors is None else "Some standard errors"
        sentences.append(Text(f"{which} are withheld.", *(Text(" ", why) for why in fit.withheld)))
    tables: dict[str, pd.DataFrame] = {}
    others, tested = parameters, differences
    if len(items):
        heading = "Item probabilities" + " (standard errors)" * (fit.errors is not None)
        heading += ", with tests that the components differ" * bool(len(differences))
        tables |= abridged(heading, _side_by_side(items, differences))
        others, tested = (each[~each["term"].isin(items["term"])] for each in (others, tested))
    if fit.errors is None:
        tables |= abridged("Estimates", others[["component", "term", "estimate"]])
    else:
        intervals, is_gate = f"with {100 * level:g}% intervals", _of_gate(fit, others)
        others, gate = others[~is_gate], others[is_gate]
        others = others if others["p_value"].notna().any() else others.drop(columns="p_value")
        tables |= abridged(f"Estimates, {intervals}", others)
        if len(gate):
            gate = gate.assign(odds_ratio=np.exp(gate["estimate"].clip(upper=700)))
            tables |= abridged(
                f"Covariate effects: log-odds against component 0, {intervals}", gate
            )
    if len(tested):
        tables |= abridged("Tests that the components differ", tested)
    if len(fit.selection) > 1:
        tables["Candidates"] = _candidates(fit.selection.drop(columns=MISFIT, errors="ignore"))
    if "g_squared" in fit.selection:
        tables["Fit to the table of answers"] = fit.selection[["n_components", *MISFIT]]
    return MixtureSummary(title, sentences, fit.findings, tables, parameters, differences)


def _of_gate(fit: Fit, parameters: pd.DataFrame) -> pd.Series:
    terms = fit.model.gate.terms(fit.params.gate)
    return parameters["term"].isin([term.name for term in terms if term.quantity != "weight"])


def of_component(k: int, share: float, words: str) -> Finding:
    return Finding("component", f"Component {k} ({share:.1%}): {words}.", component=k)


def most_telling(terms: list[Term], shares: np.ndarray, k: int) -> list[Term]:
    """The terms that place component k. Of many, first those where it stands out from the rest."""
    sd = {term.column: shares @ term.values for term in terms if term.quantity in ("sd", "scale")}
    # Of two levels, the first says nothing that the second does not.
    answers = Counter(term.column for term in terms if term.level is not None)
    last = {term.column: term for term in terms}
    places = [t for t in terms if t.locates and (answers[t.column] != 2 or t is last[t.column])]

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


def _allowance(fit: Fit) -> Allowance:
    """Each part as (the family's terms + 1, K). The last line serves all the gate's."""
    family, params = fit.model.family, fit.params.components
    shape = len(family.terms(params)), len(fit.shares)
    allowance = family.allowance(params, fit.shares * fit.weight, fit.uncertainty)
    return allowance.padded(*shape, 1)


@np.errstate(all="ignore")
def _parameters(fit: Fit, allowance: Allowance, level: float) -> pd.DataFrame:
    """With Wald's intervals on the scale where a term has no bounds, widened in a small sample."""
    table = estimates(fit.model, fit.params, fit.shares, fit.errors)
    line = table.groupby("component").cumcount().to_numpy()  # the family's terms come first
    parts = np.array(allowance)
    df, stretch, shift = parts[:, np.minimum(line, parts.shape[1] - 1), table["component"]]
    value, support = table["estimate"].to_numpy(), table["support"].to_numpy()
    error = table["std_error"].mask(np.isnan(stretch))
    widened = stretch * error.to_numpy()
    low, high = interval(value * shift, shift * widened * stdtrit(df, (1 + level) / 2), support)
    p_value = np.where(support == "real", 2 * stdtr(df, -np.abs(value / widened)), np.nan)
    return table.drop(columns="support").assign(
        std_error=error, low=low, high=high, p_value=p_value
    )


@np.errstate(all="ignore")
def interval(value: np.ndarray, reach: np.ndarray, support: np.ndarray | str) -> np.ndarray:
    """The ends (2, n) of value ± reach, taken on the scale where the value has no bounds."""
    reach = np.array([[-1], [1]]) * reach
    positive = value * np.exp(reach / value)
    unit = expit(logit(value) + reach / (value * (1 - value)))
    correlation = np.tanh(np.arctanh(value) + reach / (1 - value**2))
    kinds = [np.equal(support, each) for each in ("positive", "unit", "correlation")]
    return np.select(kinds, [positive, unit, correlation], value + reach)


def f_test(statistic: Any, df: Any, df_left: Any) -> Any:
    """The p-value of Wald's χ², where its variance rests on `df_left` degrees of freedom."""
    return fdtrc(df, np.minimum(df_left, 1e9), statistic / df)


def _differences(fit: Fit, allowance: Allowance) -> pd.DataFrame:
    gate, family = fit.model.terms(fit.params)
    found = np.zeros((len(gate) + len(family), 2)) if fit.differences is None else fit.differences
    df, stretch, _ = map(np.asarray, allowance)
    lines = [(term, len(gate) + at, at) for at, term in enumerate(family)]
    lines += [(term, at, -1) for at, term in enumerate(gate) if term.quantity != "weight"]
    table = pd.DataFrame(
        [
            (term.name, found[at, 0] / np.mean(stretch[own] ** 2), found[at, 1], df[own].min())
            for term, at, own in lines
            if found[at, 1] and np.isfinite(stretch[own]).all()
        ],
        columns=["term", "statistic", "df", "df_left"],
    ).astype({"statistic": float, "df": int, "df_left": float})
    return table.assign(p_value=f_test(table["statistic"], table["df"], table.pop("df_left")))


def item_lines(fit: Fit, parameters: pd.DataFrame) -> pd.DataFrame:
    """The `parameters` that are probabilities of answers. A column of 0 and 1 has only its 1."""
    terms = fit.model.family.terms(fit.params.components)
    labels = pd.DataFrame(
        [
            (term.name, term.column, 1 if term.level is None else term.level)
            for term in terms
            if term.quantity == "p"
        ],
        columns=["term", "item", "level"],
        dtype=object,
    )
    return labels.merge(parameters.drop(columns="p_value").astype({"term": object}), on="term")


def _side_by_side(items: pd.DataFrame, differences: pd.DataFrame) -> pd.DataFrame:
    """As papers print them: a row for each answer, and the components across."""
    table = items.drop_duplicates("term").set_index("term")[["item", "level"]]
    for k, own in items.set_index("term").groupby("component"):
        errors = own["std_error"].map(lambda error: "" if np.isnan(error) else f" ({error:.3f})")
        table[f"component {k}"] = own["estimate"].map("{:.3f}".format) + errors
    if len(differences):
        table["p_value"] = differences.set_index("term")["p_value"]
    return table.reset_index(drop=True)


def _choice(fit: Fit, criterion: str) -> list[str]:
    table = fit.selection
    chosen = table[table["chosen"]].iloc[0]
    rows = counted(fit.n_rows, "row")
    if SURVEY in fit.vectors:
        rows += f" with sampling weights, worth {fit.weight:,.0f} equal ones"
    elif fit.weight != fit.n_rows:
        rows += f" of total weight {fit.weight:,.10g}"
    if fit.n_subjects:
        rows += f" from {counted(fit.n_subjects, 'subject')}"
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
    if SURVEY in fit.vectors:
        sentences.append(
            "The likelihood is scaled to that effective size, and standard errors are a sandwich's."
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
        f"A {'subject' if fit.n_subjects else 'row'}'s component depends on {listing(terms)}, "
        "through a gate whose reference is component 0."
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
