"""A fitted Bayesian ridge in words and tables."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from mixtura._text import counted, listing, sentence
from mixtura.estimators.mixtures.summary import MOST_LINES
from mixtura.estimators.summary import Summary, number
from mixtura.families.linalg import RESOLVABLE

FEW_SPARE_ROWS = 10  # with fewer, a normal 95% interval covers about 92% or less


def findings(model: Any) -> list[str]:
    """Anything suspect in a fit."""
    spectrum, design, found = model.spectrum_, model.design_, []
    if constant := np.unique(design.column[spectrum.gain == 0]).tolist():
        names = sentence(listing(map(model.schema_.label, constant)))
        rest = "is constant, so it is" if len(constant) == 1 else "are constant, so they are"
        found.append(f"{names} {rest} left out.")
    if spectrum.weight < model.n_rows_ / 2:
        found.append(
            f"Weights count rows, and these make {counted(model.n_rows_, 'row')} count as "
            f"{number(spectrum.weight)}. If they are only relative, scale them to a mean of 1."
        )
    if not spectrum.total:
        return [*found, "The target is constant, so there is nothing to explain."]
    if model.noise_variance is None:
        found += _noise_findings(model)
    if isinstance(model.penalty, str) and spectrum.rank:
        tried = model.curves_["penalty"]
        if model.penalties is not None and model.penalty_ in (tried.min(), tried.max()):
            found.append(
                f"The best penalty, {number(model.penalty_)}, is at an end of those given, so a "
                "better one may lie beyond them."
            )
        elif model.effective_terms_ < 0.02:
            found.append(
                "No linear effect of the columns stands out from the noise, so the coefficients "
                "and their intervals are shrunk to nearly 0."
            )
    return found


def _noise_findings(model: Any) -> list[str]:
    spectrum = model.spectrum_
    spare = spectrum.weight - spectrum.centred - model.effective_terms_
    exact = spectrum.residual <= RESOLVABLE * spectrum.total
    if exact and spectrum.rank - model.effective_terms_ < 0.5:
        return [
            "The fit passes through every row, so the noise is taken to be nearly 0 and intervals "
            "may be too narrow. Give noise_variance if you know it, and check that no column was "
            "made from the target."
        ]
    if spare < FEW_SPARE_ROWS:
        return [
            f"The noise is estimated from only {max(spare, 0):.1f} degrees of freedom, so "
            "intervals are too narrow. Add rows, or give noise_variance if you know it."
        ]
    return []


def summarise(model: Any, level: float) -> Summary:
    spectrum, curves = model.spectrum_, model.curves_
    errors = np.sqrt(model.noise_variance_) * spectrum.deviations(model.penalty_)
    parameters = pd.DataFrame(
        {
            "term": ["intercept", *model.terms_],
            "estimate": np.r_[model.intercept_, model.coef_],
            "std_error": np.r_[np.sqrt(model.intercept_variance_), errors],
        }
    )[np.r_[spectrum.centred, spectrum.gain > 0]].reset_index(drop=True)
    reach = ndtri((1 + level) / 2) * parameters["std_error"]
    parameters["low"], parameters["high"] = (parameters["estimate"] + s * reach for s in (-1, 1))

    how = {"evidence": "has the most evidence", "cv": "has the least cross-validated error"}
    weight = (
        "" if spectrum.weight == model.n_rows_ else f" of total weight {number(spectrum.weight)}"
    )
    sentences = [
        f"Fitted {counted(spectrum.n_terms, 'term')} to {counted(model.n_rows_, 'row')}{weight}.",
        f"The penalty {number(model.penalty_)} {how.get(model.penalty, 'was given')}, and leaves "
        f"{model.effective_terms_:.1f} effective terms.",
        f"The noise has sd {number(np.sqrt(model.noise_variance_))}, and the log evidence is "
        f"{model.log_evidence_:.3f}.",
    ]
    if "cv_mse" in curves:
        sentences.append(f"The cross-validated RMSE is {number(np.sqrt(curves['cv_mse'].min()))}.")
    heading = f"Posterior means, with {100 * level:g}% intervals"
    if len(parameters) > MOST_LINES:
        heading += f" (the first {MOST_LINES} of {len(parameters):,})"
    title = f"Bayesian ridge regression for {model.target_name_}"
    tables = {heading: parameters.head(MOST_LINES)}
    return Summary(title, sentences, model.diagnostics_, tables, parameters)
