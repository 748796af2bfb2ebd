"""Classes with no spread, which would rule out every row that differs from them at all.

Such a class is given one more row's worth of the spread that the classes have on average. That is
free of units, and it leaves every class that can be fitted exactly as it was.
"""

from collections.abc import Sequence

import numpy as np

from mixtura._text import counted, listing, sentence
from mixtura.families import Family, Gaussian, Poisson
from mixtura.families.base import Params
from mixtura.families.counts import FLOOR, PoissonParams
from mixtura.families.covariances import SD_FLOOR, GaussianParams
from mixtura.families.linalg import diagonal

NO_VARIANCE = (10 * SD_FLOOR) ** 2
MOST_FINDINGS = 8


def guard(
    family: Family, params: Params, weight: np.ndarray, rows: np.ndarray, names: Sequence[str]
) -> tuple[Params, list[str]]:
    """Parameters that are safe to classify with, and a finding for each component that was not.

    `weight`, `rows` and `names` are by component.
    """
    if isinstance(family, Poisson):
        borrowed = family.moments_.mean / (weight[:, None] + 1)
        empty = (params.rates <= FLOOR) & family.moments_.varies
        return PoissonParams(np.where(empty, borrowed, params.rates)), []
    if not isinstance(family, Gaussian) or not len(family.design_):
        return params, []
    if family.covariance_type != "tied":
        params, findings = _widen(family, params, weight, rows, names)
        if len(findings) > MOST_FINDINGS:
            rest = counted(len(findings) - MOST_FINDINGS, "more finding")
            findings[MOST_FINDINGS:] = [f"There are {rest} of too little spread or too few rows."]
        return params, findings
    shared = params._replace(whitener=params.whitener[:1])
    shared, findings = _widen(
        family, shared, weight.sum(keepdims=True), np.full(1, np.inf), ["each class"]
    )
    return params._replace(whitener=shared.whitener.repeat(len(params.whitener), axis=0)), findings


def _widen(
    family: Gaussian,
    params: GaussianParams,
    weight: np.ndarray,
    rows: np.ndarray,
    names: Sequence[str],
) -> tuple[GaussianParams, list[str]]:
    shape, d = family.shape, len(family.design_)
    least_rows, exact_rows = shape.rows_needed(d)
    narrow = family.spread(params).at_floor
    if shape.correlated:
        narrow |= (rows < exact_rows)[:, None] & (family.reg_covar == 0)
    singular = narrow.any(axis=1)
    size = np.maximum(rows, weight)
    findings = [
        f"{sentence(names[k])} has only {counted(size[k], 'row')} for {counted(d, 'column')}, so "
        "its spread is a rough guess. LinearDiscriminantAnalysis needs fewer."
        for k in np.flatnonzero(~singular & (weight > 0) & (size <= least_rows)).tolist()
    ]
    if not singular.any():
        return params, findings

    covariances = shape.covariances(params.whitener)
    variances = diagonal(covariances) if shape.correlated else covariances
    typical = weight @ variances / weight.sum()
    typical = np.where(typical > NO_VARIANCE, typical, 1.0)  # or else that of the whole column
    borrowed = typical / (weight[:, None] + 1)
    extra = borrowed[..., None] * np.eye(d) if shape.correlated else borrowed * narrow
    whitener = params.whitener.copy()
    whitener[singular] = shape.whiten((covariances + extra)[singular])

    for k in np.flatnonzero(singular & (weight > 0)).tolist():
        flat = np.flatnonzero(variances[k] <= NO_VARIANCE)
        where = listing(map(family.design_.label, flat), most=4)
        if rows[k] < exact_rows:
            cause = f"{names[k]} has only {counted(rows[k], 'row')} for {counted(d, 'column')}"
        elif len(flat):
            cause = f"there is no variance within {names[k]} in {where}"
        else:
            follows = listing(map(family.design_.label, np.flatnonzero(narrow[k])), most=4)
            cause = f"within {names[k]}, the earlier columns determine {follows}"
        findings.append(
            f"{sentence(cause)}, so some spread is borrowed from the table. Probabilities that "
            "rest on it are rough."
        )
    return params._replace(whitener=whitener), findings
