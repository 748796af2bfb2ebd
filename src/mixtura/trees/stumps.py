"""Stumps of least weighted error, one after another as boosting changes the weights."""

import numpy as np

from mixtura._kernels import stump
from mixtura._kernels.tree_sort import FEW_LEVELS, ROW_BITS, TIE, threshold_between, trust_in
from mixtura._threads import Workers
from mixtura.trees.boost import THREADED_CELLS, Reweighting
from mixtura.trees.sorted_rows import SortedRows
from mixtura.trees.tree import LEAF, Tree

# A cut near the end of a column is almost a constant, which is how stumps learn that one class is
# the commoner. Columns of few values have no such cut. So a constant is taken instead whenever it
# beats chance by this many times as much as the best cut does.
CONSTANT_LEAD = 4


class Stumps:
    """A learner for boosting. Its members are trees whose leaves each name one class."""

    def __init__(self, rows: SortedRows, workers: Workers) -> None:
        self.rows, self.labels = rows, rows.target.astype(np.int32)
        d, n = rows.entries.shape
        size = int(2 * np.sqrt(n))
        starts, of_row = [], np.empty((d, n), np.uint16)
        for column, n_levels, bins in zip(rows.entries, rows.n_levels, of_row, strict=True):
            start = np.empty(max(n_levels, 2 * n // size) + 3, np.int64)
            starts.append(start[: stump.divide(column, 0 if n_levels else size, start, bins)])
        first = np.cumsum([0, *map(len, starts)])
        weight = np.zeros((rows.n_classes, first[-1]))
        self.bins = stump.Bins(first, np.concatenate(starts), weight)
        narrow = np.promote_types(np.uint16, np.min_scalar_type(first[-1]))
        self.bin_of = np.add(of_row.T, first[:-1].astype(narrow), order="C")  # (n, d)
        self.workers = workers if n * d >= THREADED_CELLS else Workers(1)
        self.rows_by_class = [np.flatnonzero(self.labels == k) for k in range(rows.n_classes)]
        self.n_copies = rows.copies.sum()
        self.many_levels = np.flatnonzero(rows.n_levels > FEW_LEVELS).tolist()
        self.no_subsets = np.empty((0, 0), np.uint8)

    def __call__(self, weight: np.ndarray, change: Reweighting | None) -> tuple[Tree, np.ndarray]:
        rows, bins = self.rows, self.bins
        # Scale every bin as for a row that was right, then top up for the rows that were wrong.
        change = change or Reweighting(np.ones(len(weight), bool), 0.0, 1.0)
        bins.weight[:] *= change.right_factor
        extra = 1 - change.right_factor / change.wrong_factor
        addition = change.wrong, weight, extra, self.bin_of
        self.workers.map(
            lambda k: stump.add_to_bins(self.rows_by_class[k], *addition, bins.weight[k]),
            range(len(bins.weight)),
        )
        total = bins.weight[:, : bins.first[1]].sum(axis=1)
        work = np.empty((3, len(total)))
        columns = rows.entries, rows.n_levels, self._trust(weight, total)
        feature, cut, stop = stump.search(*columns, self.labels, weight, bins, total, work)
        if feature < 0:
            return self._constant(total)
        if rows.n_levels[feature]:
            return self._by_levels(feature, divmod(cut, len(total)), total)
        return self._by_threshold(feature, cut, stop, total, work[0])

    def _trust(self, weight: np.ndarray, total: np.ndarray) -> np.ndarray:
        """In each column. Levels explain their χ², shared out over the classes."""
        trust = np.ones(len(self.rows.entries))
        if not self.many_levels:
            return trust
        row_share = weight @ (weight if self.n_copies == len(weight) else weight / self.rows.copies)
        for j in self.many_levels:
            sums = self.bins.weight[total > 0, self.bins.first[j] : self.bins.first[j + 1]]
            sums = sums[:, sums.any(axis=0)]
            chi_squared = (sums / sums.sum(axis=0) * sums / total[total > 0, None]).sum() - 1
            trust[j] = trust_in(sums.shape[1], chi_squared / max(len(sums) - 1, 1), row_share)
        return trust

    def _by_threshold(
        self, feature: int, cut: int, stop: int, total: np.ndarray, right: np.ndarray
    ) -> tuple[Tree, np.ndarray]:
        scores = (total - right)[:, None] + right
        np.fill_diagonal(scores, -1.0)
        best, chance = scores.max(), 1 / len(total)
        if total.max() - chance > CONSTANT_LEAD * (best - chance) + TIE:
            return self._constant(total)
        classes = divmod(int(np.flatnonzero(scores >= best - TIE)[-1]), len(total))
        column = self.rows.entries[feature]
        predicted = np.full(len(column), classes[0], np.int32)
        stump.mark(column[cut:stop], classes[1], predicted)
        below, above = (column[cut - 1 : cut + 1] >> ROW_BITS).tolist()
        threshold = threshold_between(self.rows.values[feature], below, above)
        missing_left = stop < len(column) if self._has_missing(feature) else _heavier(total, right)
        rule = feature, threshold, missing_left, self.no_subsets
        return self._tree(*rule, classes, total, right, predicted), predicted

    def _by_levels(
        self, feature: int, classes: tuple[int, int], total: np.ndarray
    ) -> tuple[Tree, np.ndarray]:
        own = slice(*self.bins.first[feature : feature + 2])
        sums = self.bins.weight[:, own]
        goes_right = sums[classes[1]] > sums[classes[0]] + TIE
        filled = goes_right if self._has_missing(feature) else goes_right[:-1]
        if filled.all() or not filled.any():
            return self._constant(total)
        right = sums[:, goes_right].sum(axis=1)
        missing_left = not goes_right[-1] if self._has_missing(feature) else _heavier(total, right)
        left = np.full(self.rows.n_levels[feature], missing_left)
        left[self.rows.entries[feature, self.bins.start[own][:-1]] >> ROW_BITS] = ~goes_right[:-1]
        predicted = np.array(classes, np.int32)[goes_right * 1][self.bin_of[:, feature] - own.start]
        rule = feature, np.nan, missing_left, np.packbits([left], axis=1, bitorder="little")
        return self._tree(*rule, classes, total, right, predicted), predicted

    def _has_missing(self, feature: int) -> bool:
        return self.bins.start[self.bins.first[feature + 1] - 1] < len(self.labels)

    def _tree(
        self,
        feature: int,
        threshold: float,
        missing_left: bool,
        left_levels: np.ndarray,
        classes: tuple[int, int],
        total: np.ndarray,
        right: np.ndarray,
        predicted: np.ndarray,
    ) -> Tree:
        sums = np.maximum([total, total - right, right], np.finfo(float).tiny)
        weight, named = sums.sum(axis=1), (np.arange(3), np.array([total.argmax(), *classes]))
        value = np.zeros_like(sums)
        value[named] = 1.0
        on_right, single = predicted == classes[1], self.n_copies == len(predicted)
        n_right = np.count_nonzero(on_right) if single else self.rows.copies @ on_right
        return Tree(
            children_right=np.array([2, LEAF, LEAF], np.int32),
            feature=np.array([feature, LEAF, LEAF], np.int32),
            threshold=np.array([threshold, np.nan, np.nan]),
            missing_go_to_left=np.array([missing_left, False, False]),
            subset=np.array([len(left_levels) - 1, -1, -1], np.int32),
            left_levels=left_levels,
            value=value,
            impurity=1 - sums[named] / weight,
            n_node_samples=np.array([self.n_copies, self.n_copies - n_right, n_right], np.int64),
            weighted_n_node_samples=weight,
        )

    def _constant(self, total: np.ndarray) -> tuple[Tree, np.ndarray]:
        label = int(np.argmax(total >= total.max() - TIE))
        predicted = np.full(len(self.labels), label, np.int32)
        rule = 0, np.nan, False, self.no_subsets
        tree = self._tree(*rule, (label, label), total, total, predicted)
        tree.value[0] = tree.value[1]
        return tree.keeping(np.zeros(3, bool)), predicted


def _heavier(total: np.ndarray, right: np.ndarray) -> bool:
    """Whether the left side has at least half the weight."""
    return total.sum() >= 2 * right.sum() - TIE
