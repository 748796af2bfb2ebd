"""What the fitted rows leave uncertain or unexplained in components with linear predictors."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from mixtura._text import listing
from mixtura.data.block import Block
from mixtura.families.base import Params, Stats
from mixtura.families.experts import Experts, Newton, Uncertainty
from mixtura.families.linalg import TINY, diagonal, symmetric, whiten
from mixtura.families.responses import RESPONSES, Response
from mixtura.findings import Finding, Setting, Text

UNSEEN = 0.05  # of a row
# Overdispersion is named where chance is unlikely to give it, and it widens intervals by a tenth.
CHANCE, NOTABLE = 0.005, 1.2


class Seen(NamedTuple):
    """Sums over the rows."""

    stats: Newton
    rows: np.ndarray  # (K,)
    n_rows: int
    levels: tuple[np.ndarray, ...]  # (K, levels) for each of `_categories`

    @classmethod
    def of(
        cls, experts: Experts, params: Params, block: Block, resp: np.ndarray, stats: Stats = None
    ) -> "Seen":
        def by_level(j: int) -> np.ndarray:
            size = len(experts.schema_.levels[j] or ())
            codes = np.nan_to_num(block.x[j], nan=size).astype(np.intp)
            return np.array([np.bincount(codes, own, size + 1)[:size] for own in resp])

        stats = stats or experts.statistics(params, experts.prepare(block), resp)
        levels = tuple(map(by_level, _categories(experts) if len(resp) > 1 else ()))
        return cls(stats, resp.sum(axis=1), len(block), levels)


def _categories(experts: Experts) -> list[int]:
    return [j for j in experts.columns_.tolist() if experts.schema_.levels[j] is not None]


def undetermined(
    experts: Experts, params: Params, seen: Seen
) -> tuple[list[Finding], np.ndarray, Uncertainty]:
    """The levels that a component never sees, coefficients to hold for them, and all the doubt."""
    curvature = symmetric(seen.stats.curvature)
    least = UNSEEN * min(1, seen.rows.sum() / seen.n_rows)
    findings, suspect = [], np.zeros(params.coef.shape, dtype=bool)
    for j, weight in zip(_categories(experts), seen.levels, strict=False):
        reading = np.tile(np.r_[False, experts.linear_.reading([j])], experts.n_predictors)
        absent = (weight < least) & (weight.sum(axis=0) >= least) & (seen.rows[:, None] >= least)
        if (own := reading & ~experts.is_shared_).any():
            for k in np.flatnonzero(absent.any(axis=1)).tolist():
                suspect[k] |= own
                findings.append(_never_seen(experts, k, j, absent[k]))

    held = unknown = suspect
    if findings:
        # Each level that is missing leaves one term that the earlier ones determine.
        floor = least * curvature[:, :1, 0] / (seen.rows[:, None] + TINY)
        whitener, floored = whiten(curvature, np.where(suspect, floor, TINY))
        held = suspect & floored
        involved = np.abs(whitener / diagonal(whitener)[..., None]) > 0.1
        unknown = (involved & held[..., None]).any(axis=1) & ~experts.is_shared_
    # Predictions take such a coefficient to be uncertain by one unit of the predictor.
    prior = experts.ridge(params) + held[:, None] * np.eye(held.shape[1])
    root = experts.covariance_root(np.nan_to_num(curvature + prior))
    return findings, held, Uncertainty(root, seen.rows, unknown)


def _never_seen(experts: Experts, k: int, j: int, absent: np.ndarray) -> Finding:
    schema = experts.schema_
    levels = [repr(level) for level, out in zip(schema.levels[j] or (), absent, strict=True) if out]
    several, name = len(levels) > 1, schema.names[j]
    which = "their coefficients" if several else "its coefficient"
    if absent[0]:
        which = "its intercept and its coefficients for that column, measured from the first level,"
    statement = (
        f"Component {k} has no rows with the level{'s' * several} {listing(levels, most=4)} of "
        f"{schema.label(j)}, so {which} there cannot be estimated."
    )
    remedy = Text("Merge levels, or let the components share them with ", Setting("shared", [name]))
    return Finding("undetermined", statement, Text(remedy, "."), component=k, column=name)


def squares(block: Block, rate: np.ndarray, resp: np.ndarray) -> np.ndarray:
    """(3, K): the squared residuals of counts, what is expected of them, and their variance.

    The `rate` (K, n) is their mean, or with trials that of one. A single trial tells nothing.
    """
    mean = variance = rate
    if block.trials is not None:
        mean, resp = rate * block.trials, resp * (block.trials > 1)
        variance = mean * (1 - rate)
    sums = ((block.y - mean) ** 2, variance, variance * (2 * variance + 1))
    return np.array([np.einsum("ki,ki->k", resp, each) for each in sums])


@np.errstate(all="ignore")
def overdispersion(response: Response, label: str, sums: np.ndarray) -> Iterator[Finding]:
    """The score test for a random intercept, from the `squares` of each component and of all."""
    found, expected, variance = np.column_stack([sums, sums.sum(axis=1)])
    ratio, df = found / expected, 2 * expected**2 / variance
    over = (ratio > NOTABLE) & (chdtrc(df, ratio * df) < CHANCE)
    if not over.any():
        return
    worst = int(np.where(over, ratio, 0).argmax())
    k = worst if over[:-1].sum() == 1 and len(over) > 2 and worst < len(over) - 1 else None
    times = ratio[-1] if k is None and over[-1] else ratio[worst]
    where = "" if k is None else f" in component {k}"
    statement = (
        f"The counts of {label} are overdispersed{where}: they have {times:.1f} times the variance "
        f"that a {response.title} response allows. Standard errors and intervals are too narrow, "
        "and components may stand in for the spread."
    )
    wider = [name for name, each in RESPONSES.items() if each.widens is type(response)]
    remedy = Text("Use ", Setting("family", wider[0]), ".") if wider else ""
    yield Finding("overdispersed", statement, remedy, component=k)
