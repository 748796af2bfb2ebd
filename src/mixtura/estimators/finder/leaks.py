"""Columns that only restate the target, and would hide all that moves it."""

import numpy as np
import pandas as pd

from mixtura.data.quirks import MOST_LEVELS

FEWEST_ROWS = 20  # outside the commonest class: fewer may agree with a column by chance
ROWS_PER_LEVEL = 10
ROUNDING = 1e-5  # the share of a copy's variance that its rounding may leave


def restating_columns(frame: pd.DataFrame, target: pd.Series) -> dict[str, str]:
    """Each with the reason to leave it out, unless they are all that there is."""
    frame, target = frame[target.notna()], target.dropna()
    classes = pd.factorize(target)[0]
    sizes = np.bincount(classes)
    if len(classes) - sizes.max(initial=0) < FEWEST_ROWS:
        return {}
    if len(sizes) <= MOST_LEVELS:
        found = [name for name, column in frame.items() if _tells(column, classes)]
    elif target.dtype.kind in "iuf":
        y, numbers = target.to_numpy(float), frame.select_dtypes("number").astype(float).items()
        found = [n for n, x in numbers if _is_log(x.to_numpy(), y) or _is_log(y, x.to_numpy())]
    else:
        return {}
    return (
        dict.fromkeys(map(str, found), "it gives the target away")
        if len(found) < frame.shape[1]
        else {}
    )


def _tells(column: pd.Series, classes: np.ndarray) -> bool:
    """Whether its few values tell the class without exception, as "alive" does "survived". A gap
    is a value too: a reason for leaving is known only of those who left."""
    codes, values = pd.factorize(column, use_na_sentinel=False)
    most = MOST_LEVELS if column.dtype.kind in "iuf" else len(codes) / ROWS_PER_LEVEL
    return len(values) <= most and len(np.unique(codes + len(values) * classes)) == len(values)


@np.errstate(all="ignore")
def _is_log(logs: np.ndarray, amounts: np.ndarray) -> bool:
    """In any base and units, and of the amounts as they are or with 1 added."""
    seen = np.isfinite(logs) & np.isfinite(amounts)
    logs, amounts = logs[seen], amounts[seen]
    if seen.sum() < FEWEST_ROWS or amounts.min() < 0:
        return False
    misfits = (1 - np.corrcoef(logs, np.log(amounts + added))[0, 1] ** 2 for added in (0, 1))
    return any(misfit < ROUNDING for misfit in misfits)
