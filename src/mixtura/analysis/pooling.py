"""One answer from the analyses of several imputed tables."""

from collections.abc import Sequence
from numbers import Real

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import stdtr, stdtrit

from mixtura.data.checks import check_level


def pool_estimates(
    estimates: Sequence[ArrayLike] | ArrayLike,
    std_errors: Sequence[ArrayLike] | ArrayLike,
    *,
    df: float = np.inf,
    level: float = 0.95,
) -> pd.DataFrame:
    """Rubin's rules, with Barnard and Rubin's degrees of freedom.

    Parameters
    ----------
    estimates, std_errors : sequence
        For each imputed table a number, an array or a Series, such as a regression's coefficients.
    df : float, optional
        The residual degrees of freedom of the analysis of one table. They matter in small ones.
    level : float, default=0.95

    Returns
    -------
    DataFrame
        A row for each quantity: ``estimate``, ``std_error``, ``low``, ``high``, ``p_value``
        against 0, ``df``, and ``missing_information``, the share of the variance due to the gaps.
    """
    check_level(level)
    if not (isinstance(df, Real) and float(df) > 0):
        raise ValueError(f"df must be a positive number, not {df!r}.")
    values, errors = _by_table(estimates, "estimates"), _by_table(std_errors, "std_errors")
    if values.shape != errors.shape:
        raise ValueError(
            f"Each estimate needs a standard error, but their shapes are {values.shape} and "
            f"{errors.shape}."
        )
    if {*values.columns} == {*errors.columns}:
        errors = errors[values.columns]
    if (errors < 0).any(axis=None):
        raise ValueError("std_errors cannot be negative.")
    count, mean = len(values), values.mean()
    between = (1 + 1 / count) * values.var(ddof=1)
    variance = between + (errors.to_numpy() ** 2).mean(axis=0)
    missing = (between / variance).fillna(0)
    observed = (df + 1) / (df + 3) * df * (1 - missing) if np.isfinite(df) else np.inf
    left = 1 / (missing**2 / (count - 1) + 1 / observed)
    error = np.sqrt(variance)
    reach = stdtrit(left, (1 + level) / 2) * error
    return pd.DataFrame(
        {
            "estimate": mean,
            "std_error": error,
            "low": mean - reach,
            "high": mean + reach,
            "p_value": 2 * stdtr(left, -np.abs(mean / error)),
            "df": left,
            "missing_information": missing,
        }
    )


def _by_table(given: Sequence[ArrayLike] | ArrayLike, name: str) -> pd.DataFrame:
    table = pd.DataFrame(given if np.iterable(given) else [given]).astype(float)
    if len(table) < 2:
        raise ValueError(f"Pooling needs {name} from at least 2 imputed tables.")
    if len(bad := np.argwhere(~np.isfinite(table.to_numpy()))):
        draw, place = bad[0]
        raise ValueError(
            f"{name} has no finite value for {table.columns[place]!r} from table {draw}. Every "
            "table must give the same quantities."
        )
    return table.reset_index(drop=True)
