"""Classes with no spread, which would rule out every row that differs from them at all.

Such a class is given one more row's worth of the spread that the classes have on average. That is
free of units, and it leaves every class that can be fitted exactly as it was.
"""

from collections.abc import Sequence

import numpy as np

from mixtura._text import counted, listing, sentence
from mixtura.bayes.shrink import NO_VARIANCE
from mixtura.families import Family
from mixtura.families.base import Params
from mixtura.families.linalg import diagonal
from mixtura.findings import Finding, Setting, Text

MOST_FINDINGS = 8
LDA = Setting("model", "LinearDiscriminantAnalysis", python="LinearDiscriminantAnalysis")


def guard(
    family: Family,
    params: Params,
    weight: np.ndarray,
    rows: np.ndarray,
    names: Sequence[str],
    shrunk: np.ndarray,
) -> tuple[Params, list[Finding]]:
    """Parameters that are safe to classify with, and a finding for each component that was not.

    `weight`, `rows`, `names` and whether it was `shrunk` are by component.
    """
    params = family.for_classes(params, weight)
    if (scatter := family.scatter(params)) is None or not scatter.size:
        return params, []
    matrices = scatter.ndim == 3
    spread, shape, d = family.spread(params), scatter.shape, scatter.shape[1]
    narrow = np.zeros(shape[:2], bool) if spread is None else spread.at_floor
    size, (least_rows, exact_rows) = np.maximum(rows, weight), family.rows_needed()
    if family.pooled:
        scatter, narrow, shrunk, names = scatter[:1], narrow[:1], shrunk[:1], ["each class"]
        exact_rows = (d + np.count_nonzero(weight)) * matrices
        weight, rows, size = (each.sum(keepdims=True) for each in (weight, rows, size))
    variances = diagonal(scatter) if matrices else scatter
    starved = (rows < exact_rows) & matrices & family.monotone  # not with reg_covar
    singular = narrow.any(axis=1) | (starved & ~shrunk)

    def where(terms: np.ndarray) -> str:
        return listing(map(family.schema_.label, family.columns_[terms]), most=4)

    findings = []
    for k in np.flatnonzero(
        (weight > 0) & (singular | starved | (size <= least_rows) & ~shrunk)
    ).tolist():
        whose = "the fit" if family.pooled else names[k]
        cause = f"{whose} has only {counted(size[k], 'row')} for {counted(d, 'column')}"
        if not (singular[k] or starved[k]):
            said = f"{sentence(cause)}, so its spread is a rough guess."
            findings.append(Finding("few_rows", said, Text(LDA, " needs fewer.")))
            continue
        if rows[k] >= exact_rows:
            cause = f"within {names[k]}, the earlier columns determine {where(narrow[k])}"
            if (flat := variances[k] <= NO_VARIANCE).any():
                cause = f"there is no variance within {names[k]} in {where(flat)}"
        said = (
            f"{sentence(cause)}, so some spread is borrowed from the table. Probabilities that "
            "rest on it are rough."
        )
        findings.append(Finding("borrowed_spread", said))
    if len(findings) > MOST_FINDINGS:
        rest = counted(len(findings) - MOST_FINDINGS, "more finding")
        said = f"There are {rest} of too little spread or too few rows."
        findings[MOST_FINDINGS:] = [Finding("borrowed_spread", said)]
    if not singular.any():
        return params, findings

    typical = weight @ variances / weight.sum()
    typical = np.where(typical > NO_VARIANCE, typical, 1.0)  # or else that of the whole column
    borrowed = singular[:, None] * typical / (weight[:, None] + 1)
    extra = borrowed[..., None] * np.eye(d) if matrices else borrowed * narrow
    return family.with_scatter(params, np.broadcast_to(scatter + extra, shape).copy()), findings
