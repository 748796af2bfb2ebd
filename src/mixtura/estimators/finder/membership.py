"""From a mixture's components to groups and strays, for each row."""

from dataclasses import dataclass, replace

import numpy as np

from mixtura import _nested
from mixtura.data.block import Block
from mixtura.em.fit import Fit
from mixtura.em.outliers import tail_probabilities
from mixtura.groups.grouping import STRAY

# How many strays a table of the fitted size may have by chance, if its model is right.
FALSE_STRAYS = 1e-3
SUSPECTS = 3  # cells of a stray row


@dataclass(frozen=True)
class Membership:
    """Its methods take a block of the mixture's rows."""

    fit: Fit
    group_of: np.ndarray  # (K,)

    def probabilities(self, block: Block) -> np.ndarray:
        """(n, groups), given that the row is no stray."""
        shares = self._by_group(self._responsibilities(block))
        return (shares / shares.sum(axis=0)).T

    def labels(self, block: Block) -> np.ndarray:
        resp = self._responsibilities(block)
        shares = self._by_group(resp)
        is_stray = (1 - shares.sum(axis=0) > shares.max(axis=0)) | self._is_remote(block, resp)
        return np.where(is_stray, STRAY, shares.argmax(axis=0))

    def nearest(self, block: Block) -> np.ndarray:
        """Each row's group, were it no stray."""
        return self._by_group(self._responsibilities(block)).argmax(axis=0)

    def tails(self, block: Block) -> np.ndarray:
        """The chance (n,) of so odd a row in its group, or for a stray in the nearest group."""
        resp = self._responsibilities(block) + np.finfo(float).tiny
        resp[self.group_of == STRAY] = 0
        return self._tails(block, resp / resp.sum(axis=0))

    def oddities(self, block: Block) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each row's tail, the column that is to blame, and the row's group without that cell.

        Where two cells disagree, dropping either mends the row, so the odder by itself is blamed.
        """
        family, rows = self.fit.model.family, np.arange(len(block))
        columns = np.arange(len(block.x))[:, None]
        mended = np.full(block.x.shape, -np.inf)
        for j in family.columns_:
            mended[j] = self._log_tails(block, columns != j)
        mended[np.isnan(block.x)] = -np.inf
        distances = np.abs(block.x.T - family.moments_.mean) / family.moments_.scale
        suspects = np.lexsort((np.nan_to_num(distances), mended.T)).T[: -SUSPECTS - 1 : -1]
        guilt = [mended[j, rows] - self._log_tails(block, columns == j) for j in suspects]
        blamed = suspects[np.argmax(guilt, axis=0), rows]
        nearest = self.nearest(_only(block, columns != blamed))
        return self.tails(block), blamed, nearest

    def _log_tails(self, block: Block, kept: np.ndarray) -> np.ndarray:
        return np.log(self.tails(_only(block, kept)) + np.finfo(float).tiny)

    def _responsibilities(self, block: Block) -> np.ndarray:
        """(K, n). They fall short of 1 by the chance of noise."""
        model = self.fit.model
        resp = model.posterior(self.fit.params, model.prepare(block))[1]
        return resp if block.groups is None else block.groups.spread(resp)

    def _by_group(self, resp: np.ndarray) -> np.ndarray:
        """Where every group is out of the question, their sizes are left to decide."""
        members = (self.group_of == np.arange(self.group_of.max() + 1)[:, None]).astype(float)
        return members @ resp + 1e-290 * (members @ self.fit.shares)[:, None]

    def _tails(self, block: Block, resp: np.ndarray) -> np.ndarray:
        return tail_probabilities(self.fit.model, self.fit.params, block, resp)

    def _is_remote(self, block: Block, resp: np.ndarray) -> np.ndarray:
        """Tails are dear, so only a row that is remote in its own component meets the others."""
        limit, is_remote = FALSE_STRAYS / self.fit.n_rows, np.zeros(len(block), bool)
        block, own = replace(block, group=None), resp.argmax(axis=0)
        for k in np.flatnonzero(np.bincount(own)):
            members = block.take(rows := np.flatnonzero(own == k))
            members = replace(members, x=np.ascontiguousarray(members.x))  # read column by column
            params, alone = _nested.take(self.fit.params, [k]), np.ones((1, len(rows)))
            is_remote[rows] = tail_probabilities(self.fit.model, params, members, alone) < limit
        if len(rows := np.flatnonzero(is_remote)):
            is_remote[rows] = self._tails(block.take(rows), resp[:, rows]) < limit
        return is_remote


def group_sizes(n_groups: int, labels: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """With the strays last. Unlike `bincount`, it makes no wider copy of millions of labels."""
    sizes = np.zeros(n_groups + 1, int if weights is None else float)
    np.add.at(sizes, labels, 1 if weights is None else weights)
    return sizes


def _only(block: Block, kept: np.ndarray) -> Block:
    """With gaps in place of the other cells."""
    return replace(block, x=np.where(kept, block.x, np.nan))
