"""The summary of a classifier: its classes, and whether they are as Gaussian as it assumes."""

import numpy as np
import pandas as pd

from mixtura._text import counted, listing
from mixtura.bayes.fit import ClassFit
from mixtura.data.dataset import ratio
from mixtura.data.profile import Profile
from mixtura.data.schema import Schema
from mixtura.em.candidate import criteria
from mixtura.estimators.summary import Summary, number
from mixtura.families.linalg import TINY, diagonal, outer, whiten

# A column is far from Gaussian past these, if that is also three standard errors.
SKEWED, HEAVY, LIGHT = 1.0, 2.0, -1.0
MOST_LINES = 40


def summarise(
    fit: ClassFit, title: str, schema: Schema, classes: np.ndarray, priors: np.ndarray
) -> Summary:
    profile, family, labels = fit.tally.profile, fit.family, classes.astype(object)
    table = pd.DataFrame({"class": labels, "rows": profile.n_rows.astype(int), "prior": priors})
    if (profile.weight != profile.n_rows).any():
        table.insert(2, "weight", profile.weight)
    if mixed := len(fit.owner) > len(classes):
        table["components"] = np.bincount(fit.owner)
    tables = {"Classes": table}
    sentences = [
        f"{len(classes):,} classes, fitted to {counted(profile.n_rows.sum(), 'row')} and "
        f"{counted(len(family.columns_), 'column' if family.schema_ == schema else 'term')}."
    ]
    sentences += schema.notes
    if fit.tally.n_missing:
        sentences.append(
            f"{counted(fit.tally.n_missing, 'cell')} had no value. Each row counts with what it "
            "has, assuming that gaps fall at random, given the class and the rest of the row."
        )
    if fit.shrinkage:
        sentences.append(
            f"Rows are few for the columns, so covariances are shrunk up to {fit.shrinkage:.0%} of "
            "the way towards simpler ones."
        )
    pieces = list(family.pieces(fit.params))
    if family.composite:
        uses = [f"{p.title} for {listing(p.schema_.names)}" for p, _, _ in pieces]
        sentences.append(f"Within a class: {'; '.join(uses)}.")
    measured = np.array(
        [j for p, own, at in pieces if p.scatter(own) is not None for j in at[p.columns_]], int
    )
    if family.schema_ != schema:  # no indicator is Gaussian
        numbers = [
            name for name, levels in zip(schema.names, schema.levels, strict=True) if not levels
        ]
        measured = measured[np.isin(np.take(family.schema_.names, measured), numbers)]
    if len(measured):
        shapes = _shapes(profile, measured, labels, family.schema_.names)
        sentences.append(_shape_sentence(shapes, mixed))
        if len(shapes) <= MOST_LINES:
            tables["Skew and tails"] = shapes
        else:
            order = np.argsort(
                -(shapes["skew"] ** 2 + shapes["excess_kurtosis"] ** 2 / 4).fillna(0)
            )
            tables["Skew and tails, farthest from Gaussian"] = shapes.iloc[order[:MOST_LINES]]
        if not mixed:
            verdict, comparison = _sharing(profile, measured)
            sentences.append(verdict)
            if comparison is not None:
                tables["Shared against separate covariance"] = comparison
    return Summary(title, sentences, fit.findings, tables, _parameters(fit, labels))


def _parameters(fit: ClassFit, labels: np.ndarray) -> pd.DataFrame:
    terms = fit.family.terms(fit.params)
    within = np.arange(len(fit.owner)) - np.searchsorted(fit.owner, fit.owner)
    return pd.DataFrame(
        {
            "class": np.repeat(labels[fit.owner], len(terms)),
            "component": np.repeat(within, len(terms)),
            "term": [term.name for term in terms] * len(within),
            "estimate": np.array([np.broadcast_to(t.values, len(within)) for t in terms]).T.ravel(),
        }
    )


def _shapes(
    profile: Profile, columns: np.ndarray, labels: np.ndarray, names: tuple[str, ...]
) -> pd.DataFrame:
    """A line for each column and class."""
    moments = profile.by_class[:, columns]
    varies, error = moments.varies, np.sqrt(6 / np.maximum(moments.weight, TINY))
    skew = np.where(varies, profile.skew[:, columns], np.nan)
    excess = np.where(varies, profile.kurtosis[:, columns] - 3, np.nan)
    verdicts = {
        "no values": moments.weight == 0,
        "constant": ~varies,
        "skewed": np.abs(skew) > np.maximum(SKEWED, 3 * error),
        "heavy tails": excess > np.maximum(HEAVY, 6 * error),
        "flat or two-humped": excess < np.minimum(LIGHT, -6 * error),
    }
    by_class = {
        "mean": np.where(moments.weight > 0, moments.mean, np.nan),
        "sd": np.where(moments.weight > 0, np.sqrt(ratio(moments.scatter, moments.weight)), np.nan),
        "skew": skew,
        "excess_kurtosis": excess,
        "note": np.select(list(verdicts.values()), list(verdicts), ""),
    }
    return pd.DataFrame(
        {
            "column": np.repeat([names[j] for j in columns], len(labels)),
            "class": np.tile(labels, len(columns)),
            **{name: values.T.ravel() for name, values in by_class.items()},
        }
    )


def _shape_sentence(shapes: pd.DataFrame, mixed: bool) -> str:
    far = shapes.loc[~shapes["note"].isin(["", "no values"]), "column"].unique()
    if not len(far):
        return "By its skew and tails, no column is plainly far from Gaussian in any class."
    advice = (
        "A mixture in each class can follow that."
        if mixed
        else "A logarithm may mend skew; or try HistogramNB, or several components in each class."
    )
    return (
        f"Far from Gaussian in some class: {len(far)} of "
        f"{counted(shapes['column'].nunique(), 'column')} ({listing(far, most=6)}). {advice}"
    )


def _sharing(profile: Profile, columns: np.ndarray) -> tuple[str, pd.DataFrame | None]:
    """Compare one covariance for all classes with one for each, by BIC.

    Where the profile has no usable matrices, it compares the columns' variances.
    """
    seen = np.flatnonzero(profile.weight)
    moments, scale = profile.moments[seen[:, None], columns], profile.totals().x.scale[columns]
    if profile.products is None or len(profile.products) == 1 or profile.has_gaps:
        # Each column is then a matrix of its own, of size 1.
        what, weight = "variances", moments.weight
        scatter = (moments.scatter / scale**2)[..., None, None]
    else:
        what, weight = "covariance matrices", profile.weight[seen, None]
        scatter = profile.products[np.ix_(seen, columns, columns)] / outer(scale, scale)
        scatter = scatter[:, None]
    n_matrices, size = scatter.shape[1:3]
    lines = []
    for name, sums, n in (
        ("shared", scatter.sum(axis=0, keepdims=True), weight.sum(axis=0, keepdims=True)),
        ("separate", scatter, weight),
    ):
        whitener, floored = whiten(sums / np.maximum(n, TINY)[..., None, None], 1e-18)
        if floored.any() or len(seen) < 2:
            return (
                f"Shared and separate {what} cannot be compared: a class has too little spread.",
                None,
            )
        by_row = np.log(diagonal(whitener)).reshape(len(n), -1) - np.log(scale)
        log_likelihood = float((n * (by_row - 0.5 * (np.log(2 * np.pi) + 1))).sum())
        count = len(seen) * len(columns) + len(n) * n_matrices * size * (size + 1) // 2
        bic = criteria(log_likelihood, count, profile.weight.sum(), 0)["bic"]
        lines.append((name, log_likelihood, count, bic))
    table = pd.DataFrame(lines, columns=["covariance", "log_likelihood", "n_parameters", "bic"])
    gap = table["bic"][0] - table["bic"][1]
    choice, model = ("separate", "Quadratic") if gap > 0 else ("shared", "Linear")
    suits = f", as {model}DiscriminantAnalysis assumes" * (what != "variances")
    return (
        f"BIC favours {choice} {what} by {number(abs(gap))}{suits}. That judges the fit to the "
        "columns; only held-out rows tell which model classifies better.",
        table,
    )
