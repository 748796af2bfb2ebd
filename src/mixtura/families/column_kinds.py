"""What a column holds, which decides the family that it gets by default."""

import numpy as np

from mixtura.data.block import Block
from mixtura.data.dataset import Dataset
from mixtura.families.categorical import distinct_values

FEW_VALUES = 10
LOW_COUNT, MEAN_COUNT = 5, 25


def column_kinds(data: Dataset) -> list[str]:
    """Call each column "binary", "categorical", "count" or "measured", by its type and values.

    Whole numbers are counts only where they come near 0 and are small. Others, such as ages and
    prices, vary far more than a Poisson allows, and would split into groups that are not there.
    """
    moments, fractions = data.totals.x, data.reduce(_fractions)
    kinds = []
    for j, values in enumerate(distinct_values(data, FEW_VALUES + 1)):
        whole = fractions[j] == 0
        few = len(values) <= FEW_VALUES and 5 * len(values) <= max(
            data.totals.n_rows, data.totals.weight
        )
        if data.schema.levels[j] is not None:
            kinds.append("categorical")
        elif not moments.varies[j]:
            kinds.append("measured")  # a Gaussian leaves it out, and says so
        elif set(values) == {0, 1}:
            kinds.append("binary")
        elif len(values) == 2 or (few and not (whole and values[0] == 0)):
            kinds.append("categorical")
        elif whole and 0 <= values[0] <= LOW_COUNT and moments.mean[j] <= MEAN_COUNT:
            kinds.append("count")
        else:
            kinds.append("measured")
    return kinds


def _fractions(block: Block) -> np.ndarray:
    return (block.x > np.floor(block.x)).sum(axis=1)
