"""What a column holds, which decides the family that it gets by default."""

from functools import partial

import numpy as np

from mixtura.data.block import Block
from mixtura.data.dataset import Dataset
from mixtura.families.categorical import distinct_values

FEW_VALUES = 11  # as on a scale from 0 to 10
LOW_COUNT, MEAN_COUNT = 5, 25
THIN_TAIL = 0.015  # the share of rows on a column's largest value, up to which that is no ceiling


def column_kinds(data: Dataset) -> list[str]:
    """Call each column "binary", "categorical", "count" or "measured", by its type and values.

    Whole numbers are counts only where they come near 0 and are small. Others, such as ages and
    prices, vary far more than a Poisson allows, and would split into groups that are not there.
    A few values are the levels of a scale wherever it starts, unless they tail off as counts do.
    """
    moments, rows = data.totals.x, max(data.totals.n_rows, data.totals.weight)
    fractions, at_top = data.reduce(partial(_fractions_and_tops, moments.high))
    has_ceiling = at_top > moments.weight * max(THIN_TAIL, 2.5 / rows)
    tops_of_scales = moments.high[has_ceiling & (moments.low == 0)]
    tails_off = (moments.low == 0) & (moments.high >= 5) & ~np.isin(moments.high, tops_of_scales)
    kinds = []
    for j, values in enumerate(distinct_values(data, FEW_VALUES + 1)):
        whole = fractions[j] == 0
        is_short = whole and moments.high[j] - moments.low[j] < FEW_VALUES
        few = len(values) < FEW_VALUES + is_short and (3 if is_short else 5) * len(values) <= rows
        if data.schema.levels[j] is not None:
            kinds.append("categorical")
        elif not moments.varies[j]:
            kinds.append("measured")  # a Gaussian leaves it out, and says so
        elif set(values) == {0, 1}:
            kinds.append("binary")
        elif len(values) == 2 or (few and not (whole and tails_off[j])):
            kinds.append("categorical")
        elif whole and 0 <= values[0] <= LOW_COUNT and moments.mean[j] <= MEAN_COUNT:
            kinds.append("count")
        else:
            kinds.append("measured")
    return kinds


def _fractions_and_tops(high: np.ndarray, block: Block) -> tuple[np.ndarray, np.ndarray]:
    return (block.x > np.floor(block.x)).sum(axis=1), (block.x == high[:, None]) @ block.weights
