"""Classes with no spread, which would rule out every row that differs from them at all.

Such a class is given one more row's worth of the spread that the classes have on average. That is
free of units, and it leaves every class that can be fitted exactly as it was.
"""

from collections.abc import Sequence

import numpy as np

from mixtura._text import counted, listing, sentence
from mixtura.families import Family
from mixtura.families.base import Params
from mixtura.families.covariances import SD_FLOOR
from mixtura.families.linalg import diagonal
from mixtura.findings import Finding, Setting, Text

NO_VARIANCE = (10 * SD_FLOOR) ** 2
MOST_FINDINGS = 8
LDA = Setting("model", "LinearDiscriminantAnalysis", python="LinearDiscriminantAnalysis")


def guard(
    family: Family, params: Params, weight: np.ndarray, rows: np.ndarray, names: Sequence[str]
) -> tuple[Params, list[Finding]]:
    """Parameters that are safe to classify with, and a finding for each component that was not.

    `weight`, `rows` and `names` are by component.
    """
    params = family.for_classes(params, weight)
    if (scatter := family.scatter(params)) is None or not scatter.size:
        return params, []
    spread, shape, d = family.spread(params), scatter.shape, scatter.shape[1]
    narrow = np.zeros(shape[:2], bool) if spread is None else spread.at_floor
    if family.pooled:
        scatter, narrow, names = scatter[:1], narrow[:1], ["each class"]
        weight, rows = weight.sum(keepdims=True), np.full(1, np.inf)
    least_rows, exact_rows = family.rows_needed()
    variances = diagonal(scatter) if family.correlated else scatter
    singular, size = narrow.any(axis=1), np.maximum(rows, weight)
    singular |= (rows < exact_rows) & family.correlated & family.monotone  # not with reg_covar

    def where(terms: np.ndarray) -> str:
        return listing(map(family.schema_.label, family.columns_[terms]), most=4)

    findings = []
    for k in np.flatnonzero((weight > 0) & (singular | (size <= least_rows))).tolist():
        cause = f"{names[k]} has only {counted(size[k], 'row')} for {counted(d, 'column')}"
        if not singular[k]:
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
    extra = borrowed[..., None] * np.eye(d) if family.correlated else borrowed * narrow
    return family.with_scatter(params, np.broadcast_to(scatter + extra, shape).copy()), findings
