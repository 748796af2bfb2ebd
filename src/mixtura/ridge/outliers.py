"""Wild values, looked for only where a glance gives cause: a second pass would double the cost."""

from collections.abc import Mapping
from operator import methodcaller

import numpy as np

from mixtura.data.block import Block
from mixtura.data.dataset import Dataset
from mixtura.data.outliers import GAP, MOST_SHARE, wild_values
from mixtura.data.source import Source
from mixtura.families.design import Design
from mixtura.findings import Finding
from mixtura.ridge.scatter import RootScatter

GLANCE = 512  # rows
INFLATED = 1.2  # times the standard deviation of the first rows


def outliers(
    blocks: Source, design: Design, folds: list[RootScatter], labels: Mapping[str, str]
) -> list[Finding]:
    """In the columns and y. Those of later rows show in the scatter, or else do little harm."""
    firsts = np.unique(design.column, return_index=True)[1]
    squares = np.sum([(fold.root**2).sum(axis=0) for fold in folds], axis=0)[np.append(firsts, -1)]
    sd = np.sqrt(squares / sum(fold.weight for fold in folds))
    lopsided, glanced = blocks.head().reduce([_glance])[0][0]
    numeric = [levels is None for levels in design.schema.levels] + [True]
    if not (suspect := (lopsided | (sd > INFLATED * glanced)) & numeric).any():
        return []
    columns = np.flatnonzero(suspect[:-1]).tolist() or [0]
    chosen = blocks.view(methodcaller("select", columns))
    return wild_values(Dataset.scan(design.schema.select(columns), chosen, labels, allow_nan=True))


def _glance(block: Block) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each column and y: whether its ends lie far from its middle, and its spread."""
    assert block.y is not None
    lines = np.sort(np.vstack([block.x[:, :GLANCE], block.y[:GLANCE]]), axis=1)
    last = np.maximum((~np.isnan(lines)).sum(axis=1) - 1, 0)
    inset = np.minimum(MOST_SHARE * last + 1, last // 2).astype(int)
    low, inner_low, inner_high, high = (
        lines[np.arange(len(lines)), rank] for rank in (0, inset, last - inset, last)
    )
    lopsided = np.maximum(high - inner_high, inner_low - low) > GAP * (inner_high - inner_low)
    spread = np.where(np.isnan(lines), (inner_low / 2 + inner_high / 2)[:, None], lines).std(axis=1)
    return [(lopsided & ((low != 0) | (high != 1)), spread)]
